"""Tables that break similar tools, with the bundled weights."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_diabetes, make_blobs, make_friedman1
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss, r2_score, roc_auc_score
from sklearn.preprocessing import OneHotEncoder

from tabbench import RetrievalClassifier, RetrievalRegressor
from tabbench.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def regressor(x, y):
    return RetrievalRegressor(mode="icl").fit(x, y)


def classifier(x, y):
    return RetrievalClassifier(mode="icl").fit(x, y)


def score_and_cover(x, y, queries, truth):
    model = regressor(x, y)
    low, high = model.predict_quantiles(queries, (0.1, 0.9)).T
    return r2_score(truth, model.predict(queries)), np.mean((low <= truth) & (truth <= high))


@pytest.fixture(scope="module", params=["diabetes", "friedman"])
def clean(request):
    x, y = (
        load_diabetes(return_X_y=True)
        if request.param == "diabetes"
        else make_friedman1(600, 6, noise=2, random_state=0)
    )
    table = x[:290], y[:290] / 10, x[290:], y[290:] / 10
    return table, score_and_cover(*table)


def repeated(noise):
    def spoil(x, y, queries, truth, rng):
        again = rng.choice(len(x), len(x) // 5, replace=False)
        copies = (each[again] + noise * each.std(0) * rng.normal(size=each[again].shape) for each in (x, y))
        return np.r_[x, next(copies)], np.r_[y, next(copies)], queries, truth

    return spoil


def far_cells(x, y, queries, truth, rng):
    x = x.copy()
    x[:5, 2] = 1e300, np.inf, -1.7e308, 1.7e308, 1e12
    return x, y, queries, truth


def rescaled(scale, offset):
    return lambda *table: tuple(each * scale + offset for each in table[:4])


SPOILERS = {
    "exact copies": repeated(0),
    "near copies": repeated(0.02),
    "stray target": lambda x, y, queries, truth, rng: (x, np.r_[10_000, y[1:]], queries, truth),
    "empty columns": lambda x, y, queries, truth, rng: (
        np.c_[x, np.full((len(x), 50), np.nan), np.ones(len(x))],
        y,
        np.c_[queries, rng.normal(size=(len(queries), 51))],
        truth,
    ),
    "far cells": far_cells,
    "large offset": rescaled(1e-3, 1e9),
    "tiny scale": rescaled(1e-30, 0),
    "huge scale": rescaled(1e100, 0),
}


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
def test_scores_about_as_the_clean_table_does(clean, spoil):
    table, (score, cover) = clean
    assert score > 0.4 and 0.7 < cover < 0.9
    assert score_and_cover(*spoil(*table, np.random.default_rng(0))) == pytest.approx((score, cover), abs=0.035)


def test_a_query_that_is_a_copy_takes_its_original_s_target():
    x, y = load_diabetes(return_X_y=True)
    model = regressor(np.r_[x, x[:100]], np.r_[y, y[:100]])
    assert r2_score(y[100:], model.predict(x[100:])) > 0.98


def test_rows_that_are_equal_by_chance_still_count():
    rng = np.random.default_rng(0)
    x = rng.integers(6, size=(700, 3))
    y = rng.random(700) < np.where(x[:, 0] < 3, 0.1, 0.9)
    probabilities = classifier(x, y).predict_proba(x)[:, 1]
    assert np.abs(probabilities - np.where(x[:, 0] < 3, 0.1, 0.9)).mean() < 0.04


def test_odd_queries_get_finite_ordered_answers():
    x, y = make_friedman1(300, 6, random_state=0)
    x[9:, 5] = np.nan
    queries = np.tile(x[:1], (42, 1))
    for row, cell in enumerate([np.inf, -np.inf, 1e300, -1.7e308, 1e6, np.nan, 0.5] * 6):
        queries[row, row // 7] = cell
    model = regressor(x, y)
    quantiles = model.predict_quantiles(queries, (0.001, 0.1, 0.5, 0.51, 0.999))
    assert np.isfinite(model.predict(queries)).all() and np.isfinite(quantiles).all()
    assert (np.diff(quantiles) >= 0).all()
    assert np.isfinite(classifier(x, y > 14).predict_proba(queries)).all()


@pytest.mark.parametrize("mode", ["icl", "finetune"])
def test_a_constant_target_is_returned_exactly(mode):
    x = np.random.default_rng(0).normal(size=(50, 3))
    model = RetrievalRegressor(mode=mode, recipe={"max_steps": 2}).fit(x, np.full(50, 1e9 + 0.1))
    assert (model.predict(x + 9) == 1e9 + 0.1).all() and (model.predict_quantiles(x + 9) == 1e9 + 0.1).all()


def test_a_log_normal_target_has_honest_intervals():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1600, 3))
    y = np.exp(3 * (0.8 * x[:, 0] + 0.6 * rng.normal(size=1600)))
    low, middle, high = regressor(x[:800], y[:800]).predict_quantiles(x[800:]).T
    assert np.isfinite([low, high]).all() and (low <= middle).all() and (middle <= high).all()
    assert 0.74 < np.mean((low <= y[800:]) & (y[800:] <= high)) < 0.88


def test_a_trend_is_followed_beyond_the_training_range_and_a_plateau_is_not():
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(size=(700, 3)), 0.1 * rng.normal(size=700)
    x[500:, 0] += 1
    for y in (3 * x[:, 0] + x[:, 1] + noise, 3 * np.minimum(x[:, 0], 0.5) + x[:, 1] + noise):
        score, cover = score_and_cover(x[:500], y[:500], x[500:], y[500:])
        assert score > 0.8 and cover > 0.75


def test_a_mistyped_cell_is_not_taken_for_a_trend():
    rng = np.random.default_rng(0)
    sides = rng.uniform(4, 9, size=(400, 1)) + 0.1 * rng.normal(size=(400, 3))
    model = regressor(sides, sides.sum(1) + 0.1 * rng.normal(size=400))
    mistyped, placeholders, larger = model.predict([[6, 60, 6], [9, 0, 0], [12, 12, 12]])
    assert 17 < mistyped < 23 and placeholders > 12 and larger == pytest.approx(36, abs=2)


@pytest.mark.parametrize("place", [0, 150, 299])
def test_the_signal_is_found_wherever_its_column_stands(place):
    x = np.random.default_rng(0).normal(size=(500, 300))
    y = np.abs(x[:, place]) > 0.7
    assert classifier(x[:300], y[:300]).score(x[300:], y[300:]) > 0.95


def test_a_category_with_a_thousand_levels():
    rng = np.random.default_rng(0)
    levels = rng.integers(1000, size=4000)
    frame = pd.DataFrame({"shop": [f"s{level}" for level in levels], "size": rng.normal(size=4000)})
    y = rng.normal(size=1000)[levels] + frame["size"] + 0.3 * rng.normal(size=4000)
    score, cover = score_and_cover(frame[:3400], y[:3400], frame[3400:], y[3400:])
    one_hot = sparse.hstack([OneHotEncoder().fit_transform(frame[["shop"]]), frame[["size"]]], format="csr")
    ideal = Ridge(alpha=0.09).fit(one_hot[:3400], y[:3400]).score(one_hot[3400:], y[3400:])
    # A level that was seen once counts as missing, and one query in nine has such a level.
    assert score > ideal - 0.1 and 0.72 < cover < 0.9


def test_25_classes_come_near_the_ideal_classifier():
    x, y = make_blobs(1200, 6, centers=25, cluster_std=2.5, random_state=0)
    model, ideal = classifier(x[:800], y[:800]), LinearDiscriminantAnalysis().fit(x[:800], y[:800])
    assert log_loss(y[800:], model.predict_proba(x[800:])) < log_loss(y[800:], ideal.predict_proba(x[800:])) + 0.12


@pytest.mark.parametrize("labels", [[0, 1, 2, 4], ["no", "=yes", "<b>", "maybe"]])
@pytest.mark.parametrize("mode", ["icl", "finetune"])
def test_rare_classes_keep_their_place(labels, mode):
    x, codes = make_blobs([150, 150, 2, 1], 3, cluster_std=0.3, random_state=0)
    y = np.array(labels)[codes]
    model = RetrievalClassifier(mode=mode, retrieval=60, recipe={"max_steps": 2}).fit(x, y)
    probabilities = model.predict_proba(x)
    assert model.classes_.tolist() == sorted(labels)
    np.testing.assert_allclose(probabilities.sum(1), 1)
    assert (model.predict(x) == y)[codes < 2].all()
    for rare in labels[2:]:
        assert roc_auc_score(y == rare, probabilities[:, sorted(labels).index(rare)]) > 0.99


def test_one_percent_positives_are_calibrated():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 4))
    truth = 1 / (1 + np.exp(6 - 1.8 * x[:, 0]))
    y = rng.random(4000) < truth
    probabilities = classifier(x[:2000], y[:2000]).predict_proba(x[2000:])[:, 1]
    assert log_loss(y[2000:], probabilities) < 1.15 * log_loss(y[2000:], truth[2000:])


@pytest.mark.parametrize("mode", ["icl", "finetune"])
def test_the_smallest_tables_work_or_say_why_not(mode):
    x = np.arange(5.0)[:, None]
    assert RetrievalClassifier(mode=mode).fit(x, [0, 0, 0, 1, 1]).predict([[0], [4]]).tolist() == [0, 1]
    assert RetrievalClassifier(mode=mode).fit(x, ["a"] * 5).predict_proba(x).tolist() == [[1.0]] * 5
    assert RetrievalRegressor(mode=mode).fit(x[:1], [7.0]).predict(x).tolist() == [7.0] * 5
    assert RetrievalRegressor(mode=mode).fit(0 * x, x[:, 0]).predict(x) == pytest.approx(2, abs=0.5)
    with pytest.raises(InputError, match="0 sample"):
        RetrievalRegressor(mode=mode).fit(x[:0], [])
    with pytest.raises(InputError, match="in 2 of 5 rows"):
        RetrievalRegressor(mode=mode).fit(x, [1, np.nan, 2, None, 3])


def messy_frame(rng, n_rows):
    def holed(values, blank):
        return pd.Series(values, dtype=object).where(rng.random(n_rows) > rng.choice([0, 0.3, 0.97, 1]), blank)

    words = np.array(["red", "Green", " blue", "=1+1", "<b>"])
    makers = {
        "float": lambda: holed(rng.normal(size=n_rows) * 10.0 ** rng.integers(-200, 200), np.inf).astype(float),
        "nullable": lambda: holed(rng.integers(5, size=n_rows), None).astype("Int64"),
        "boolean": lambda: holed(rng.random(n_rows) > 0.5, None).astype("boolean"),
        "text": lambda: holed(rng.choice(words, n_rows), [None, np.nan, pd.NA][rng.integers(3)]),
        "category": lambda: pd.Series(rng.choice(words, n_rows), dtype="category"),
        "date": lambda: pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(10**8, size=n_rows), "s"),
        "identifier": lambda: [f"id-{each}" for each in rng.permutation(n_rows)],
        "free text": lambda: [" ".join(rng.choice(words, 6)) for _ in range(n_rows)],
    }
    return pd.DataFrame({name: makers[name]() for name in rng.choice(list(makers), rng.integers(1, 8), replace=False)})


@pytest.mark.parametrize("seed", range(12))
def test_random_messy_frames_keep_their_signal(seed):
    rng = np.random.default_rng(seed)
    frame = messy_frame(rng, 160).assign(signal=rng.normal(size=160))
    y = frame["signal"] > 0 if seed % 2 else frame["signal"]
    model = (classifier if seed % 2 else regressor)(frame[:120], y[:120])
    assert model.score(frame[120:], y[120:]) > 0.85
    reordered = frame[120:].iloc[:, ::-1].astype(object)
    np.testing.assert_array_equal(model.predict(reordered), model.predict(frame[120:]))
