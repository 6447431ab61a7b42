"""Targets that are mostly one value, with a long tail."""

import numpy as np
import pytest

from tabbench import RetrievalRegressor
from tabbench.retrieval import load
from tabbench.retrieval.level import Level


def claims():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1300, 4))
    return x, (rng.random(1300) < 0.08 / (1 + np.exp(-x[:, 0]))) * rng.gamma(2, 500, 1300)


@pytest.mark.parametrize(("edge", "side"), [(0, 1), (100, -1)])
def test_new_rows_get_the_mean_claim(tmp_path, edge, side):
    x, sizes = claims()
    model = RetrievalRegressor("icl").fit(x[:900], edge + side * sizes[:900])
    found = side * (model.predict(x[900:]) - edge)
    assert found.mean() == pytest.approx(sizes[:900].mean(), rel=0.1) and found.min() >= 0
    assert found[x[900:, 0] > 0].mean() > found[x[900:, 0] < 0].mean()
    model.save(tmp_path / "model")
    values, _ = load(tmp_path / "model").predict_with_quantiles(x[900:], [0.5])
    np.testing.assert_allclose(side * (values - edge), found, atol=1e-3)


def shift_from_zero(y):
    level = Level.fit(y[:, None], y, lambda rows: np.zeros(len(rows)), np.random.default_rng(0))
    return level and level.shift


def test_one_typing_error_does_not_set_the_level():
    counts = np.r_[np.zeros(1900), np.ones(99), 10_000]
    assert 0.05 < shift_from_zero(counts) < 0.06


@pytest.mark.parametrize("y", [np.ones(50), np.r_[0.0, 0, 1], np.arange(300) % 3 // 2.0, np.exp(np.arange(300) / 10)])
def test_other_targets_are_left_alone(y):
    assert shift_from_zero(y) is None
