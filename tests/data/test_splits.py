import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import train_test_split

from tabbench.data import Table, fold_count, split
from tabbench.errors import InputError


def table(target, suite="file", task="classification", **columns):
    return Table(suite, "t", task, pd.DataFrame(index=range(len(target))), pd.Series(target), **columns)


def benchmark(n_rows):
    return table(np.zeros(n_rows), "numerical_regression", "regression")


def test_golden_indices_of_the_papers_authors():
    train, val, test = split(benchmark(4177), 0, 10_000)
    assert sorted(train)[:10] == [0, 3, 6, 7, 8, 9, 11, 12, 13, 16]
    assert sorted(val)[:10] == [2, 4, 5, 10, 14, 30, 33, 39, 70, 72]
    assert sorted(test)[:10] == [1, 15, 17, 22, 23, 31, 34, 36, 42, 45]
    assert [part[:2].tolist() for part in (train, val, test)] == [[2160, 3499], [3338, 3853], [3856, 311]]


@pytest.mark.parametrize(
    ("n_rows", "sizes", "folds"),
    [
        (4177, [2923, 376, 878], 5),
        (10_000, [7000, 900, 2100], 3),
        (16_714, [10_000, 2014, 4700], 2),
        (20_634, [10_000, 3190, 7444], 1),
        (163_065, [10_000, 45_919, 50_000], 1),
        (566_602, [10_000, 50_000, 50_000], 1),
    ],
)
def test_published_sizes_and_folds(n_rows, sizes, folds):
    assert [len(part) for part in split(benchmark(n_rows), 0, 10_000)] == sizes
    assert fold_count(benchmark(n_rows), 10_000) == folds


@pytest.mark.parametrize("fold", range(20))
def test_splits_equal_scikit_learns(fold):
    n_rows = int(np.random.default_rng(fold).integers(20, 60_000))
    rng = np.random.RandomState(fold)
    rng.randn(1)
    train, rest = train_test_split(np.arange(n_rows), train_size=min(10_000 / n_rows, 0.7), random_state=rng)
    expected = [train, *train_test_split(rest, train_size=0.3, random_state=rng)]
    for ours, theirs in zip(split(benchmark(n_rows), fold, 10_000), expected, strict=True):
        assert_array_equal(ours, theirs)


@pytest.mark.parametrize("fold", range(5))
@pytest.mark.parametrize(("cap", "n_train"), [(None, 700), (100, 100)])
def test_a_files_rare_classes_reach_training(fold, cap, n_train):
    target = np.repeat(["common", "1%", "two", "one"], [987, 10, 2, 1])
    train, val, test = split(table(target), fold, cap)
    assert [len(train), len(val), len(test)] == [n_train, 90, 210]
    assert len({*train, *val, *test}) == n_train + 300
    assert set(target[train]) == set(target) and "1%" in target[val] and "1%" in target[test]


@pytest.mark.parametrize("fold", range(5))
def test_a_files_groups_stay_in_one_part(fold):
    rng = np.random.default_rng(0)
    groups = rng.integers(0, 30, 400)
    parts = split(table(rng.integers(0, 2, 400), groups=groups), fold, None)
    assert sum(len(set(groups[part])) for part in parts) == 30


@pytest.mark.parametrize("cap", [None, 50])
def test_a_files_later_rows_never_train_even_for_a_new_class(cap):
    times = np.random.default_rng(0).permutation(200)
    timed = table(np.where(times > 195, 2, times % 2), times=times)
    train, val, test = split(timed, 0, cap)
    assert times[train].max() < times[val].min() <= times[val].max() < times[test].min()
    assert fold_count(timed, cap) == 1


def test_the_smallest_file_that_can_be_scored():
    assert [len(part) for part in split(table([0, 1] * 3), 0, None)] == [2, 2, 2]
    for too_small in (table([0, 1, 0, 1, 0]), table([0, 1] * 20, groups=np.zeros(40))):
        with pytest.raises(InputError, match="too few rows"):
            split(too_small, 0, None)
