import numpy as np
import pytest
from scipy import stats

from tabbench import RetrievalRegressor
from tabbench.retrieval.quantiles import at_scores, corrected, measure_cover

LEVELS = np.array([0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975])
STANDARD = stats.norm.ppf(np.arange(1, 64) / 64)


@pytest.mark.parametrize("truth", [stats.norm(0, 0.3), stats.norm(0, 1), stats.norm(0, 1.5), stats.t(3, scale=0.5)])
def test_corrected_quantiles_are_those_of_the_true_distribution(truth):
    y = truth.rvs(40_000, random_state=0)
    cover = measure_cover(np.tile(STANDARD, (len(y), 1)), y)
    found = at_scores(STANDARD[None], corrected(stats.norm.ppf(LEVELS), cover))[0]
    np.testing.assert_allclose(truth.cdf(found), LEVELS, atol=0.008)


@pytest.mark.parametrize("y", [np.zeros(20), np.full(20, 99.0), np.zeros(16_000), np.full(16_000, 99.0)])
def test_corrected_scores_stay_ordered_and_finite(y):
    scores = corrected(np.linspace(-8, 8, 161), measure_cover(np.tile(STANDARD, (len(y), 1)), y))
    assert np.isfinite(scores).all() and (np.diff(scores) > 0).all()


def test_a_few_rows_hardly_move_an_interval():
    cover = measure_cover(np.tile(STANDARD, (20, 1)), np.zeros(20))
    assert corrected(np.array([1.28]), cover) == pytest.approx(1.28, abs=0.07)


def test_a_trained_model_covers_a_target_that_it_predicts_almost_exactly():
    x = np.random.default_rng(0).uniform(size=(4000, 2))
    y = 3 * x[:, 0] - x[:, 1]
    recipe = {"max_steps": 4, "step_rows": 320, "start_competes": False, "members": 1}
    low, high = RetrievalRegressor(recipe=recipe).fit(x[:2500], y[:2500]).predict_quantiles(x[2500:], [0.1, 0.9]).T
    assert 0.75 < np.mean((low < y[2500:]) & (y[2500:] < high)) < 0.88
