import numpy as np
import pytest
import torch
from sklearn.datasets import load_breast_cancer, make_friedman1
from sklearn.preprocessing import QuantileTransformer

from benchmarks.official import official_logits, random_official, save_official
from tabbench import RetrievalClassifier, RetrievalRegressor
from tabbench.errors import InputError
from tabbench.retrieval.finetune import Trainer, _Stopping
from tabbench.retrieval.recipes import choose_recipe

X, Y = make_friedman1(500, 5, noise=0.5, random_state=0)


@pytest.mark.parametrize("backbone", ["histpfn", "tabpfn"])
def test_training_learns_and_one_seed_gives_one_result(tiny, backbone):
    def predictions(mode, seed):
        recipe = {"max_steps": 40, "learning_rate": 5e-3, "bins": [16]}
        model = RetrievalRegressor(mode, backbone=backbone, checkpoint=tiny[backbone], random_state=seed, recipe=recipe)
        return model.fit(X[:400], Y[:400]).predict(X[400:])

    state = torch.get_rng_state()
    tuned = predictions("finetune", 0)
    assert np.std(tuned - Y[400:]) < 0.8 * np.std(predictions("icl", 0) - Y[400:])
    np.testing.assert_array_equal(predictions("finetune", 0), tuned)
    assert not np.array_equal(predictions("finetune", 1), tuned)
    assert torch.equal(torch.get_rng_state(), state)


def test_scratch_learns_without_a_checkpoint():
    model = RetrievalClassifier("scratch", checkpoint="absent", recipe={"max_steps": 20, "bins": [16]})
    assert model.fit(X[:300], X[:300, 0] > 0.5).score(X[300:], X[300:, 0] > 0.5) > 0.9
    with pytest.raises(InputError, match="mode='icl'"):
        model.fit(X[:2], [0, 1])


def test_the_starting_weights_are_kept_when_training_does_not_help():
    x, y = load_breast_cancer(return_X_y=True)
    tuned, untouched = RetrievalClassifier().fit(x, y), RetrievalClassifier("icl").fit(x, y)
    assert tuned.best_step_ == 0
    assert tuned.curve_["step"].iloc[0] == 0 and tuned.curve_["step"].iloc[-1] > 0
    np.testing.assert_array_equal(tuned.predict_proba(x), untouched.predict_proba(x))


@pytest.mark.parametrize(("retrieval", "steps"), [(500, [(320, 80)]), (50, [(50, 50), (50, 30)])])
def test_the_paper_s_splits(tiny, calls, retrieval, steps):
    """At a twentieth of its size: 6400 support rows and 1600 queries, or 1000 with 1000 and then 600."""
    seen = calls(Trainer, "_step")
    model = RetrievalClassifier(
        retrieval=retrieval, backbone="tabpfn", checkpoint=tiny["tabpfn"], recipe={"max_splits": 3}
    )
    model.fit(X, np.arange(500) % 2)
    assert [(len(support), len(queries)) for *_, support, _, queries in seen] == steps * 3
    assert model.curve_["step"].tolist() == [len(steps) * split for split in (1, 2, 3)]
    assert model.best_step_ == model.curve_["step"][model.curve_["loss"].idxmin()]
    assert {optimiser.param_groups[0]["lr"] for _, optimiser, *_ in seen} == {1e-5}
    assert len({row.tobytes() for *_, pool, queries in seen for row in (*pool.x, *queries.x)}) == 400


def test_the_paper_s_stopping_on_a_tiny_target(tiny, calls):
    """Its absolute threshold ends training after 41 epochs."""
    seen = calls(Trainer, "_step")
    recipe = {"learning_rate": 1e-4, "half_precision": False}
    model = RetrievalRegressor(backbone="tabpfn", checkpoint=tiny["tabpfn"], recipe=recipe).fit(X[:100], Y[:100] * 1e-4)
    assert len(seen) == 41 and model.best_step_ > 1


def test_the_paper_s_prediction_matches_a_plain_script_on_the_official_network(tmp_path):
    official = random_official(width=32, layers=2)
    settings = {"mode": "icl", "backbone": "tabpfn", "checkpoint": save_official(official, tmp_path / "v1.cpkt")}
    z = QuantileTransformer(n_quantiles=400, output_distribution="normal").fit(X[:400]).transform(X)
    z = torch.tensor((z - z[:400].mean(0)) / z[:400].std(0), dtype=torch.float32)
    target = QuantileTransformer(n_quantiles=400, output_distribution="normal").fit(Y[:400, None])
    with torch.no_grad():
        probabilities = official_logits(official, z, torch.tensor(Y[:400] > 14).float())[:, :2].softmax(1)
        values = official_logits(official, z, torch.tensor(target.transform(Y[:400, None])[:, 0]).float())[:, :1]
    ours = RetrievalClassifier(**settings).fit(X[:400], Y[:400] > 14).predict_proba(X[400:])
    np.testing.assert_allclose(ours, probabilities, atol=1e-5)
    ours = RetrievalRegressor(**settings).fit(X[:400], Y[:400]).predict(X[400:])
    np.testing.assert_allclose(ours, target.inverse_transform(values)[:, 0], atol=1e-3)
    with pytest.raises(InputError, match="11 classes and tabpfn takes 10"):
        RetrievalClassifier(**settings).fit(X, np.arange(500) % 11)


@pytest.mark.parametrize("aspect", ["groups", "times"])
def test_related_or_later_rows_never_support_a_query(tiny, calls, aspect):
    steps, checks = calls(Trainer, "_step"), calls(_Stopping, "record")
    key = np.random.default_rng(0).integers(40, size=500)
    model = RetrievalRegressor(checkpoint=tiny["histpfn"], recipe={"max_steps": 8})
    model.fit(np.c_[key, X], Y, **{aspect: key})
    assert len(steps) == 8
    trained_on = set()
    for *_, support, _, queries in steps:
        supporting, asked = set(support.x[:, 0]), set(queries.x[:, 0])
        assert not supporting & asked and (aspect == "groups" or max(supporting) < min(asked))
        trained_on |= supporting | asked
    assert len(trained_on) <= 34 and len(checks[0][1]) >= 80


def test_a_lucky_check_does_not_replace_the_starting_weights():
    noise = torch.randn(400, generator=torch.Generator().manual_seed(0))
    noise -= noise.mean()
    stopping = _Stopping(choose_recipe("histpfn", "finetune"))
    assert stopping.record(0, torch.ones(400))
    assert not stopping.record(10, 0.99 + noise)
    assert not stopping.record(20, torch.full((400,), torch.nan))
    assert stopping.record(30, 0.7 + noise)
