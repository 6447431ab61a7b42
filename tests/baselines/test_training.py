import numpy as np
import pytest
import skorch
import torch
from skorch.callbacks import Checkpoint, EarlyStopping, LRScheduler

from tabbench.baselines.scaling import Gaussianiser
from tabbench.baselines.training import Rows, train
from tabbench.devices import seeded
from tabbench.errors import InputError


def test_gaussianiser_is_the_quantile_transformer(paper_transformer):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.lognormal(size=3000), rng.integers(4, size=3000)])
    theirs = paper_transformer(x[:2000])
    ours, scores = Gaussianiser(x[:2000]), rng.normal(size=(100, 2))
    np.testing.assert_allclose(ours.transform(x), theirs.transform(x), atol=1e-8)
    np.testing.assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-8)


@pytest.mark.parametrize(("learning_rate", "patience", "stalls"), [(0.02, 40, False), (3.0, 60, True)])
def test_the_loop_is_skorchs_as_the_benchmark_set_it_up(default, tmp_path, learning_rate, patience, stalls):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, 2)), rng.integers(2, size=100)
    ours = default("mlp", "classification", layers=2, width=4, learning_rate=learning_rate, patience=patience)
    ours.set_params(device="cpu").fit(X, y)
    with seeded(0, torch.device("cpu")):
        start = ours._network(2, [], 2)
    # One batch holds every row, so the order of rows does not matter.
    theirs = skorch.NeuralNetClassifier(
        start,
        criterion=torch.nn.CrossEntropyLoss,
        optimizer=torch.optim.AdamW,
        lr=learning_rate,
        max_epochs=300,
        batch_size=512,
        verbose=0,
        callbacks=[
            EarlyStopping(patience=patience),
            Checkpoint(dirname=tmp_path, f_optimizer=None, f_criterion=None, f_history=None),
            LRScheduler(torch.optim.lr_scheduler.ReduceLROnPlateau, patience=30, min_lr=2e-5, factor=0.2),
        ],
    )
    numbers, codes = ours.inputs_.transform(X)
    inputs = {"numbers": numbers, "codes": codes}
    theirs.fit(inputs, y).load_params(f_params=tmp_path / "params.pt")
    assert (theirs.optimizer_.param_groups[0]["lr"] < learning_rate) == stalls
    np.testing.assert_allclose(ours.curve_, theirs.history[:, "valid_loss"], rtol=1e-3)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(inputs), atol=2e-3)


@pytest.mark.parametrize("name", ["resnet", "saint"])
def test_seeds_differ_and_the_process_is_left_as_it_was(quick, name, table):
    X, y = table[0], table[1]["regression"]
    torch_state, numpy_state = torch.get_rng_state(), np.random.get_state()[1:3]
    curves = [quick(name, "regression", random_state=seed, max_epochs=2).fit(X, y).curve_ for seed in (0, 1)]
    assert curves[0] != curves[1]
    assert torch.equal(torch.get_rng_state(), torch_state)
    np.testing.assert_equal(np.random.get_state()[1:3], numpy_state)
    assert torch.tensor(1e-30).mul(1e-10).item() > 0


@pytest.mark.parametrize(("name", "expected"), [("mlp", range(20)), ("saint", range(80, 100))])
def test_the_held_back_fifth_is_the_benchmarks(default, name, expected):
    y = np.random.default_rng(0).normal(size=100)
    rows = Rows(torch.tensor(y[:, None]).float(), torch.zeros(100, 0), torch.tensor(y))
    kept, held = default(name, "regression")._split(rows, y)
    assert np.flatnonzero(held).tolist() == list(expected)
    assert torch.equal(kept, ~held)


@pytest.mark.parametrize("name", ["mlp", "saint"])
def test_a_sorted_table_is_learned_whole(quick, name, table):
    X = table[0].sort_values("a")
    y = np.digitize(X.a, X.a.quantile([0.2, 0.8]))
    assert quick(name, "classification", max_epochs=25).fit(X, y).score(X, y) > 0.9
    predicted = quick(name, "regression", max_epochs=25).fit(X, y).predict(X)
    assert predicted[y == 0].mean() < 0.3
    assert predicted[y == 2].mean() > 1.7


def test_batch_normalisation_never_gets_a_lone_row(quick, table):
    X, y = table[0][:100], table[1]["regression"][:100]
    assert len(quick("resnet", "regression", batch_size=79, max_epochs=2).fit(X, y).curve_) == 2


def test_saint_narrows_on_a_wide_table(default):
    X = np.random.default_rng(0).normal(size=(10, 50))
    model = default("saint", "regression", max_epochs=1, layers=1).fit(X, X[:, 0])
    assert (len(model.network_.class_token), model.schedule_.batch_size) == (8, 64)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("saint", {"width": 100_000}, "GB.*Lower width"),
        ("mlp", {"layers": 0}, "layers must be a whole number"),
        ("mlp", {"learning_rate": 1e30}, "diverged"),
        ("resnet", {"normalization": "batch"}, "Did you mean 'batchnorm'"),
        ("ft_transformer", {"width": 1}, "too small"),
    ],
)
def test_impossible_settings_are_refused(quick, table, name, arguments, message):
    with pytest.raises(InputError, match=message):
        quick(name, "regression", **arguments).fit(table[0], table[1]["regression"])


def test_an_overflowing_held_back_loss_does_not_end_training(default):
    blow_ups = iter([1, np.nan, 1e30, 1, 1])

    class Unsteady(torch.nn.Linear):
        def forward(self, numbers, codes):
            return super().forward(numbers) * (1 if self.training else next(blow_ups))

    rows = Rows(torch.ones(8, 1), torch.zeros(8, 0), torch.full((8,), 5.0))
    curve = train(Unsteady(1, 1), rows, rows, default("mlp", "regression", max_epochs=5)._schedule(1))
    assert curve[1:3] == [np.inf, np.inf]
    assert curve[4] < curve[3] < curve[0]


def test_a_deep_resnet_stays_finite_on_an_outlying_row(default):
    network = default("resnet", "regression", layers=16, width=16)._network(2, [], 1).eval()
    assert network(torch.full((1, 2), 1e4), torch.zeros(1, 0, dtype=torch.int64)).isfinite().all()
