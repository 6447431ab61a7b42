"""Extra columns that combine two of a table's."""

import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.metrics import r2_score

from tabbench import RetrievalClassifier, RetrievalRegressor
from tabbench.retrieval import load
from tabbench.retrieval.features import as_numbers
from tabbench.retrieval.pair_search import find_pairs

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def found(x, y):
    """The pairs of columns, best first."""
    pairs = find_pairs(x, np.arange(x.shape[1]), x, as_numbers(y), 12, np.random.default_rng(0))
    return [] if pairs is None else pairs.columns.tolist()


def journeys(n_rows, first_day=0, last_day=1000):
    """Start, end and a useless column, and how long each journey took."""
    rng = np.random.default_rng(first_day)
    start, days = 1.7e9 + rng.uniform(first_day, last_day, n_rows), rng.uniform(0, 2, n_rows)
    return np.c_[start, start + days, rng.normal(size=n_rows)], days


@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_the_gap_between_two_columns_is_read(n_classes):
    x, days = journeys(1200)
    y, kind = ((days * n_classes / 2).astype(int), RetrievalClassifier) if n_classes else (days**2, RetrievalRegressor)
    with_pairs, without = (
        kind("icl", recipe={"pairs": most}).fit(x[:800], y[:800]).score(x[800:], y[800:]) for most in (12, 0)
    )
    assert with_pairs > 0.95 and without < 0.7


@pytest.mark.parametrize("combine", [np.subtract, np.add, np.divide, np.multiply])
def test_the_right_pair_comes_first_among_many_columns(combine):
    x = np.random.default_rng(0).lognormal(size=(3000, 20)) * np.arange(1, 21)
    rank = combine(x[:, 7], x[:, 8]).argsort().argsort()
    assert found(x, np.sin(rank / 250))[0] == [7, 8]


def test_the_best_kind_wins_among_several_that_are_beyond_doubt():
    rng = np.random.default_rng(0)
    x = rng.lognormal(sigma=0.6, size=(20_000, 1)) * rng.uniform(1, 1.2, size=(20_000, 2))
    ratio = x[:, :1] / x[:, 1:]
    pairs = find_pairs(x, np.arange(2), x, (ratio - ratio.mean()) / ratio.std(), 12, rng)
    assert abs(np.corrcoef(pairs.read(x)[:, 0], ratio[:, 0])[0, 1]) > 0.99


@pytest.mark.parametrize("kind", ["normal", "heavy tails", "uneven noise", "rare class", "many classes"])
def test_noise_seldom_gets_a_pair(kind):
    counts = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        x, noise = rng.normal(size=(800, 10)), rng.normal(size=800)
        y = {
            "normal": noise,
            "heavy tails": np.exp(2 * noise),
            "uneven noise": noise * np.exp(x[:, 0] + x[:, 1]),
            "rare class": (noise > 2.3).astype(int),
            "many classes": rng.integers(6, size=800),
        }[kind]
        counts.append(len(found(x, y)))
    assert sum(counts) <= 2


def test_a_table_without_pairs_is_predicted_as_if_none_were_sought(tiny):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(700, 4)), rng.normal(size=700)
    answers = [
        RetrievalRegressor("icl", checkpoint=tiny["histpfn"], recipe={"pairs": most}).fit(x, y).predict(x[:50] + 0.1)
        for most in (12, 0)
    ]
    np.testing.assert_array_equal(*answers)


@pytest.mark.parametrize("effect", [lambda days: days, lambda days: (days - 1) ** 2, lambda days: np.exp(2 * days)])
@pytest.mark.parametrize("growth", [0, 1])
def test_later_journeys_are_read_by_their_length_and_the_trend(effect, growth):
    def table(*size):
        x, days = journeys(*size)
        return x, effect(days) / effect(days).std() + growth * (x[:, 0] - 1.7e9) / 500

    (x, y), (later, expected) = table(1000), table(300, 1100, 1600)
    assert r2_score(expected, RetrievalRegressor("icl").fit(x, y).predict(later)) > 0.9


def test_a_trend_is_not_counted_again_through_a_pair():
    rng = np.random.default_rng(0)
    x, beyond = rng.uniform(size=(2000, 3)), rng.uniform([1, 0, 0], [2, 1, 1], size=(300, 3))
    y, expected = (10 * each[:, 0] + 10 * each[:, 1] + np.sin(9 * (each[:, 1] + each[:, 2])) for each in (x, beyond))
    assert [0, 1] in found(x, y / y.std())
    assert r2_score(expected, RetrievalRegressor("icl").fit(x, y).predict(beyond)) > 0.95


def test_pairs_never_take_a_table_past_the_networks_width(tiny):
    x, y = make_friedman1(1500, 127, random_state=0)
    y += 30 * np.sin(9 * (x[:, 0] + x[:, 1])) + 30 * np.sin(9 * (x[:, 2] + x[:, 3])) + 40 * x[:, :4].sum(1)
    assert len(found(x, y / y.std())) > 1
    model = RetrievalRegressor("icl", checkpoint=tiny["histpfn"]).fit(x, y)
    assert model._fitted.pool.x.shape[1] == 128 and np.isfinite(model.predict(x[:5])).all()


def test_wild_cells_batches_and_saving_change_nothing(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=(1008, 1)) * rng.uniform(1, 1.1, size=(1008, 2))
    y = x[:, 0] / x[:, 1]
    x[rng.random(x.shape) < 0.05] = np.nan
    x[:4] = x[-4:] = [[1e308, -1e308], [np.inf, 0], [1, 0], [np.nan, 1e300]]
    model = RetrievalRegressor("icl", recipe={"half_precision": False}).fit(x[:1000], y[:1000])
    together = model.predict(x[1000:])
    model.save(tmp_path / "model")
    saved = load(tmp_path / "model")
    assert saved._fitted.adapter.pairs is not None and np.isfinite(together).all()
    np.testing.assert_allclose([saved.predict(row[None])[0] for row in x[1000:]], together, atol=1e-4)
