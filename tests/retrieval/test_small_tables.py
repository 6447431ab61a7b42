"""Tables with few rows, which get fewer bins."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from tabbench import RetrievalClassifier, RetrievalRegressor
from tabbench.retrieval.histpfn_adapter import HistPFNAdapter


def test_a_short_wide_table_does_as_well_as_a_linear_model():
    """With bin_rows=0, its log loss is worse than a guess's."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(520, 50))
    y = x[:, :4].sum(1) + rng.logistic(size=520) > 0
    ours, linear = (
        log_loss(y[120:], model.fit(x[:120], y[:120]).predict_proba(x[120:]))
        for model in (RetrievalClassifier("icl"), LogisticRegression(alpha=10))
    )
    assert ours < 1.05 * linear


@pytest.mark.parametrize(
    ("shape", "n_levels", "settings", "expected"),
    [
        ((1000, 64), 3, {}, {96, 128}),
        ((1000, 128), 3, {}, {48, 64}),
        ((500, 2), 3, {}, {48, 64}),
        ((1500, 2), 3, {"retrieval": 250}, {24, 32}),
        ((40, 2), 3, {}, {12}),
        ((250, 2), 28, {}, {30, 32}),
        ((250, 2), 70, {}, {24, 32}),
        ((250, 2), 28, {"recipe": {"bins": [8]}}, {8}),
        ((250, 2), 3, {"recipe": {"bin_rows": 0}}, {96, 128}),
        ((250, 2), 3, {"mode": "finetune", "recipe": {"max_steps": 4}}, {24, 32}),
        ((250, 2), 3, {"mode": "scratch", "recipe": {"max_steps": 1}}, {32}),
    ],
)
def test_bins_follow_the_draw_and_keep_levels_apart(tiny, calls, shape, n_levels, settings, expected):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=shape))
    x[0] = pd.Categorical(x.index % n_levels)
    encoded = calls(HistPFNAdapter, "encode")
    RetrievalRegressor(**{"mode": "icl", "checkpoint": tiny["histpfn"], **settings}).fit(x, rng.normal(size=len(x)))
    assert {view.bins for *_, view in encoded} == expected
