"""One-hot encoded categories, and many columns that are alike."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.metrics import r2_score
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from tabbench import RetrievalRegressor
from tabbench.retrieval.one_hot import OneHot


def score_and_cover(x, y):
    values, bounds = RetrievalRegressor("icl").fit(x[:500], y[:500]).predict_with_quantiles(x[500:], (0.1, 0.9))
    return r2_score(y[500:], values), np.mean((bounds[:, 0] <= y[500:]) & (y[500:] <= bounds[:, 1]))


def test_dummies_do_as_well_as_their_categories():
    x, y = make_friedman1(800, 6, noise=1, random_state=0)
    frame = pd.DataFrame({f"x{n}": pd.qcut(cells, 25) if n > 1 else cells for n, cells in enumerate(x.T)})
    score, cover = score_and_cover(pd.get_dummies(frame), y)
    assert score > score_and_cover(frame, y)[0] - 0.01 and 0.72 < cover < 0.9


@pytest.fixture(scope="module")
def noisy():
    x, y = make_friedman1(800, 90, noise=1, random_state=0)
    return x[:, :5], x[:, 5:], y, score_and_cover(x, y)[0]


ALIKE = {
    "flags": lambda noise: np.where(noise < 0.04, 1.0, 7.0),
    "mostly missing": lambda noise: np.where(noise < 0.1, noise, np.nan),
    "missing together": lambda noise: np.where(noise[:, :1] < 0.5, noise, np.nan),
    "correlated": lambda noise: noise[:, :1] + 0.1 * noise,
}


@pytest.mark.parametrize(
    ("kind", "margin"), [("flags", 0.025), ("mostly missing", 0.025), ("missing together", 0.1), ("correlated", 0.06)]
)
def test_useless_columns_do_limited_harm_for_being_alike(noisy, kind, margin):
    """Without the balance, they cost 0.05, 0.08, 0.52 and 0.10 of R²."""
    telling, noise, y, unrelated = noisy
    score, cover = score_and_cover(np.c_[telling, ALIKE[kind](noise)], y)
    assert score > unrelated - margin and 0.72 < cover < 0.94


@pytest.mark.parametrize("half_precision", [False, True])
def test_training_passes_through_the_balance(tiny, noisy, monkeypatch, half_precision):
    monkeypatch.setattr("tabbench.retrieval.adapter.has_fast_bfloat16", lambda device: True)
    telling, noise, y, _ = noisy
    recipe = {"max_steps": 8, "learning_rate": 5e-3, "half_precision": half_precision, "members": 1}
    model = RetrievalRegressor(checkpoint=tiny["histpfn"], recipe=recipe)
    model.fit(np.c_[telling, ALIKE["flags"](noise[:, :30])][:200], y[:200])
    assert model.curve_["loss"].iloc[-1] < model.curve_["loss"].iloc[0]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("drop", [None, "first"])
def test_codes_come_back_from_scaled_dummies(seed, drop):
    rng = np.random.default_rng(seed)
    codes = rng.integers(rng.integers(5, 30, 3), size=(600, 3))
    dummies = OneHotEncoder(drop=drop, sparse_output=False).fit_transform(codes)
    x = StandardScaler().fit_transform(np.c_[rng.normal(size=600), dummies, rng.integers(2, size=600)])
    expected = codes if drop is None else np.where(codes, codes - 1, np.nan)
    np.testing.assert_array_equal(OneHot.find(x).read(x), np.c_[x[:, [0, -1]], expected])


def test_rare_flags_that_never_met_stay_apart():
    assert OneHot.find(np.eye(500, 20)) is None
