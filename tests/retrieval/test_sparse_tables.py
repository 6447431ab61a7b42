"""One-hot encoded categories, and other columns that mostly hold one value."""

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


@pytest.mark.parametrize("usual", [0.0, 7.0, np.nan])
def test_many_sparse_columns_do_no_more_harm_than_dense_ones(usual):
    x, y = make_friedman1(800, 90, noise=1, random_state=0)
    sparse = np.c_[x[:, :5], np.where(x[:, 5:] < 0.04, 1.0 + np.isnan(usual) * x[:, 5:], usual)]
    score, cover = score_and_cover(sparse, y)
    assert score > score_and_cover(x, y)[0] - 0.02 and 0.72 < cover < 0.92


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
