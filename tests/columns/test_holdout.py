import numpy as np
import pandas as pd
import pytest

from tabbench.columns import holdout
from tabbench.errors import InputError


@pytest.fixture(params=range(15))
def rng(request):
    return np.random.default_rng(request.param)


def test_classes_are_held_in_proportion_and_rare_ones_stay(rng):
    classes = rng.permutation(np.repeat([0, 1, 2, 3], [897, 100, 2, 1]))
    kept, held = holdout(1000, 0.2, rng, classes)
    assert sorted([*kept, *held]) == list(range(1000))
    assert np.bincount(classes[held]).tolist() == [180, 20]


def test_groups_stay_whole_and_every_class_keeps_a_row(rng):
    groups, classes = rng.integers(0, 40, 300), rng.geometric(0.4, 300)
    kept, held = holdout(300, 0.3, rng, classes, [f"g{group}" for group in groups])
    assert len(kept) + len(held) == 300 and 60 < len(held) < 110
    assert not set(groups[kept]) & set(groups[held])
    assert set(classes[kept]) == set(classes)


def test_held_rows_are_later(rng):
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 50, 300), unit="D")
    kept, held = holdout(300, 0.2, rng, times=times.strftime("%d/%m/%Y"))
    assert len(kept) + len(held) == 300 and 50 < len(held) < 70
    assert times[kept].max() < times[held].min()


def test_groups_and_times_hold_together(rng):
    groups, times = rng.integers(0, 30, 600), rng.integers(0, 20, 600)
    kept, held = holdout(600, 0.3, rng, groups=groups, times=times)
    assert len(kept) > 200 and len(held) > 30
    assert times[kept].max() < times[held].min() and not set(groups[kept]) & set(groups[held])


def test_a_class_that_comes_late_keeps_its_first_row():
    kept, held = holdout(10, 0.3, np.random.default_rng(0), classes=[0] * 8 + [1] * 2, times=range(10))
    assert held.tolist() == [7, 9] and 8 in kept


@pytest.mark.parametrize("columns", [{"groups": [1, 1, 1]}, {"times": [1, 1, 1]}, {"classes": [0, 1, 2]}])
def test_nothing_is_held_when_nothing_can_be(columns):
    kept, held = holdout(3, 0.2, np.random.default_rng(0), **columns)
    assert (kept.tolist(), held.tolist()) == ([0, 1, 2], [])


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"groups": [1]}, "each of the 2 rows"), ({"times": [1, None]}, "1 of 2"), ({"times": ["a", "b"]}, "dates or")],
)
def test_refusals(columns, message):
    with pytest.raises(InputError, match=message):
        holdout(2, 0.5, np.random.default_rng(0), **columns)
