"""The benchmark's train, validation and test rows, and their counterpart for a user's file."""

import math

import numpy as np

from tabbench.columns import encode_classes, holdout
from tabbench.data.table import FILE_SUITE, Table
from tabbench.errors import InputError

TRAIN_SHARE = 0.7
VALIDATION_SHARE = 0.3  # of the rows that are not for training
MAX_SCORED_ROWS = 50_000
MIN_SCORED_ROWS = 2  # R² needs two

Split = tuple[np.ndarray, np.ndarray, np.ndarray]


def fold_count(table: Table, train_rows: int | None) -> int:
    """More folds for fewer test rows. A split by time has one, since the latest rows are always the same."""
    if table.times is not None:
        return 1
    n_rest = len(table.target) - _train_size(len(table.target), train_rows)
    n_test = n_rest - math.floor(VALIDATION_SHARE * n_rest)
    return 1 if n_test > 6000 else 2 if n_test > 3000 else 3 if n_test > 1000 else 5


def split(table: Table, fold: int, train_rows: int | None) -> Split:
    """The row numbers of the training, validation and test parts."""
    if table.suite == FILE_SUITE:
        return _file_split(table, fold, train_rows)
    n_rows = len(table.target)
    rng = np.random.RandomState(fold)
    rng.randn(1)  # the benchmark draws this and discards it, which changes every split
    train, rest = _shuffle_and_cut(np.arange(n_rows), _train_size(n_rows, train_rows), rng)
    val, test = _shuffle_and_cut(rest, math.floor(VALIDATION_SHARE * len(rest)), rng)
    return train, val[:MAX_SCORED_ROWS], test[:MAX_SCORED_ROWS]


def _train_size(n_rows: int, train_rows: int | None) -> int:
    if train_rows is not None and train_rows < 2:
        raise InputError(f"train_rows={train_rows} is too few. Give 2 or more, or null for no cap.")
    # The benchmark passes a fraction, whose rounding can cost a row.
    return math.floor(min((train_rows or n_rows) / n_rows, TRAIN_SHARE) * n_rows)


def _shuffle_and_cut(rows: np.ndarray, n_first: int, rng: np.random.RandomState) -> tuple[np.ndarray, np.ndarray]:
    """The result of scikit-learn's `train_test_split`, without the second that its import takes."""
    shuffled = rows[rng.permutation(len(rows))]
    return shuffled[len(rows) - n_first :], shuffled[: len(rows) - n_first]


def _file_split(table: Table, fold: int, train_rows: int | None) -> Split:
    """The same shares, but stratified, with groups kept whole and the latest rows in the test part."""
    rng = np.random.default_rng(fold)
    n_rows = len(table.target)
    # Keeping a row of every class would bring late rows into training.
    stratified = table.task == "classification" and table.times is None
    classes = encode_classes(table.target)[1] if stratified else None

    def cut(rows: np.ndarray, n_held: float, *columns: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        picked = [None if column is None else column[rows] for column in columns]
        kept, held = holdout(len(rows), n_held / len(rows), rng, *picked)
        return rows[kept], rows[held]

    n_rest = max(n_rows - _train_size(n_rows, None), 2 * MIN_SCORED_ROWS)
    train, rest = cut(np.arange(n_rows), n_rest, classes, table.groups, table.times)
    if len(train) < 2 or len(rest) < 2 * MIN_SCORED_ROWS:
        raise InputError(
            f"{table.name} has too few rows ({n_rows}), rows in a class, groups or distinct times to score a model: "
            f"{len(rest)} can be held out, and {2 * MIN_SCORED_ROWS} are needed besides 2 for training. "
            "Add rows; `python -m tabbench.predict` needs none held out."
        )
    if train_rows is not None and len(train) > train_rows:
        train = cut(train, len(train) - train_rows, classes)[0]

    # Validation rows choose among settings, so they too stay apart from the test rows, where that leaves enough.
    n_test = len(rest) - max(MIN_SCORED_ROWS, math.floor(VALIDATION_SHARE * len(rest)))
    val, test = cut(rest, n_test, classes, table.groups, table.times)
    if min(len(val), len(test)) < MIN_SCORED_ROWS:
        val, test = cut(rest, n_test)
    return rng.permutation(train), rng.permutation(val)[:MAX_SCORED_ROWS], rng.permutation(test)[:MAX_SCORED_ROWS]
