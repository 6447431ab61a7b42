import numpy as np
import pytest
import torch
from sklearn.datasets import make_friedman1

from tabbench import RetrievalClassifier, RetrievalRegressor
from tabbench.backbones.histpfn import HistPFN
from tabbench.backbones.weights import load_checkpoint, save_checkpoint
from tabbench.errors import InputError
from tabbench.retrieval import ensemble, model
from tabbench.retrieval.regions import Regions
from tabbench.retrieval.support import Rows, draw_supports

X, Y = make_friedman1(900, 6, noise=1, random_state=0)
REGIONS = {"region_rows": [200, 120]}


def fitted(checkpoint=None, **recipe):
    return RetrievalRegressor(mode="icl", checkpoint=checkpoint, recipe=REGIONS | recipe).fit(X[:600], Y[:600])


# The tolerances that docs/estimators.md states, in standard deviations of the target.
@pytest.mark.parametrize(("half_precision", "tolerance"), [(True, 0.02), (False, 1e-4)])
def test_a_row_is_predicted_alike_alone_in_any_batch_and_in_chunks(monkeypatch, half_precision, tolerance):
    estimator = fitted(half_precision=half_precision)
    together = estimator.predict(X[600:])
    np.testing.assert_array_equal(estimator.predict(X[600:]), together)
    alone = np.concatenate([estimator.predict(row[None]) for row in X[600:610]])
    among_others = estimator.predict(np.r_[50 * X[:99], X[600:][::-1]])[99:][::-1]
    monkeypatch.setattr(model, "CHUNK_ROWS", 70)
    for other in (alone, among_others, estimator.predict(X[600:])):
        np.testing.assert_allclose(other, together[: len(other)], atol=tolerance * Y.std(), rtol=0)


def test_half_precision_agrees_with_float32():
    halved, full = (fitted(half_precision=each).predict(X[600:]) for each in (True, False))
    assert np.std(halved - full) < 0.02 * Y.std()


def test_the_support_is_encoded_once(tiny, calls):
    encodings = calls(HistPFN, "encode")
    estimator = fitted(tiny["histpfn"])
    assert sum(x.shape[1] for x, *_ in encodings) == 2 * 600
    encodings.clear()
    estimator.predict(X)
    estimator.predict_quantiles(X)
    assert not encodings


def test_with_little_memory_contexts_are_encoded_on_demand(tiny, calls, monkeypatch):
    expected = fitted(tiny["histpfn"]).predict(X)
    monkeypatch.setattr(ensemble, "free_bytes", lambda device: 10**6)
    estimator = fitted(tiny["histpfn"])
    encodings = calls(HistPFN, "encode")
    np.testing.assert_array_equal(estimator.predict(X), expected)
    assert encodings
    monkeypatch.setattr(ensemble, "free_bytes", lambda device: 1000)
    with pytest.raises(InputError, match="Lower retrieval"):
        fitted(tiny["histpfn"])


def test_running_out_of_device_memory_shrinks_the_batches(tiny, monkeypatch):
    estimator = fitted(tiny["histpfn"], half_precision=False)
    expected, answer, limit = estimator.predict(X), HistPFN.answer, 64

    def limited(self, context, x):
        if x.shape[1] > limit:
            raise torch.OutOfMemoryError
        return answer(self, context, x)

    monkeypatch.setattr(HistPFN, "answer", limited)
    np.testing.assert_allclose(estimator.predict(X), expected, atol=1e-4)
    limit = 0
    with pytest.raises(torch.OutOfMemoryError):
        estimator.predict(X)


def test_an_overflow_is_an_error(tiny, tmp_path):
    network, _ = load_checkpoint(tiny["histpfn"], "histpfn")
    network.retrievals[0].v.weight.data *= 1e9  # infinite once it is stored in half precision
    save_checkpoint(network, tmp_path / "overflows", {})
    estimator = RetrievalClassifier(mode="icl", checkpoint=tmp_path / "overflows").fit(X, Y > 14)
    with pytest.raises(FloatingPointError, match="overflowed"):
        estimator.predict_proba(X)


@pytest.mark.parametrize(("n_rows", "size", "count"), [(100, 100, 1), (100, None, 1), (101, 100, 10), (2350, 100, 24)])
def test_draws_follow_the_paper_and_cover_every_row(n_rows, size, count):
    draws = draw_supports(Rows(np.zeros((n_rows, 1)), np.zeros(n_rows)), size, np.random.default_rng(0))
    assert [len(set(draw)) for draw in draws] == [size or n_rows] * count
    assert len(set(np.concatenate(draws))) == n_rows


@pytest.mark.parametrize("seed", range(10))
def test_every_draw_holds_every_class(seed):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.r_[np.zeros(rng.integers(30, 600), int), 1, 2, 2, 3])
    size = int(rng.integers(5, 30))
    draws = draw_supports(Rows(np.zeros((len(y), 1)), y), size, rng)
    assert all(set(y[draw]) == {0, 1, 2, 3} and len(set(draw)) == size for draw in draws)
    assert len(set(np.concatenate(draws))) == len(y)


@pytest.mark.parametrize("seed", range(5))
def test_regions_hold_each_row_once_and_first_cut_the_column_that_matters(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(3000, 5)).astype(np.float32)
    y = np.abs(x[:, seed]) + rng.normal(size=3000)
    x[rng.random(x.shape) < 0.2] = np.nan
    regions = Regions.fit(x, y if seed % 2 else (y > 1).astype(int), 400, rng, greedy=True)
    groups = list(regions.group(x).values())
    assert sorted(np.concatenate(groups)) == list(range(3000))
    assert max(map(len, groups)) <= 400 and min(map(len, groups)) > 60
    assert regions.column[0] == seed


def test_a_large_table_of_rare_flags_is_still_cut():
    rng = np.random.default_rng(0)
    x = np.eye(10, dtype=np.float32)[rng.integers(10, size=40_000)]
    regions = Regions.fit(x, rng.normal(size=len(x)), 6200, rng, greedy=True)
    assert max(map(len, regions.group(x).values())) <= 6200
