"""Random search: which trials count, which one is chosen, and how the score grows with trials or seconds."""

from dataclasses import dataclass

import numpy as np

# The paper's figures: 100 simulated searches of at most 500 trials.
REPEATS = 100
MAX_TRIALS = 500


@dataclass(frozen=True)
class Search:
    """One seed's eligible trials on one table, in the order of their numbers."""

    folds: list[int]
    val: np.ndarray  # (trials,), averaged over the folds
    test: np.ndarray  # (trials, folds)
    seconds: np.ndarray  # (trials,), per fold
    has_default: bool  # whether the first row is trial 0

    @property
    def n_random(self) -> int:
        return len(self.val) - self.has_default

    @property
    def chosen(self) -> int:
        """The best trial on validation; a tie keeps the earlier."""
        return int(self.val.argmax())

    def test_on(self, folds: list[int]) -> np.ndarray:
        return self.test[:, [self.folds.index(fold) for fold in folds]].mean(axis=1)


def eligible_trials(trial: np.ndarray, fold: np.ndarray, usable: np.ndarray) -> tuple[list[int], np.ndarray]:
    """A search's folds, and the positions of its eligible runs as (trials, folds).

    The folds are those that a random trial was tried on, so a default run on more folds does not void the search.
    """
    folds = np.unique(fold[trial > 0])
    numbers, row = np.unique(trial, return_inverse=True)
    positions = np.full((len(numbers), len(folds)), -1)
    kept = np.flatnonzero(usable & np.isin(fold, folds))
    positions[row[kept], np.searchsorted(folds, fold[kept])] = kept
    return folds.tolist(), positions[(positions >= 0).all(axis=1)]


def simulate(
    search: Search, test: np.ndarray, length: int, rng: np.random.Generator, repeats: int = REPEATS
) -> tuple[np.ndarray, np.ndarray]:
    """The `test` value of the best trial so far, and the seconds spent so far, each (repeats, length).

    As in the paper, the default comes first (scoring 0 if it is missing) and later trials are drawn with replacement.
    """
    val, seconds = search.val, search.seconds
    if not search.has_default:
        val, test, seconds = np.r_[-np.inf, val], np.r_[0.0, test], np.r_[0.0, seconds]
    drawn = rng.integers(1, len(val), size=(repeats, length))
    drawn[:, 0] = 0
    best_val = np.maximum.accumulate(val[drawn], axis=1)
    improved = np.c_[np.ones(repeats, dtype=bool), best_val[:, 1:] > best_val[:, :-1]]
    last_improvement = np.maximum.accumulate(improved * np.arange(length), axis=1)
    return test[np.take_along_axis(drawn, last_improvement, axis=1)], seconds[drawn].cumsum(axis=1)


def within_budgets(scores: np.ndarray, spent: np.ndarray, budgets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`simulate`'s two results after the last trial that fits each budget of seconds, each (repeats, budgets)."""
    last = np.array([np.searchsorted(row, budgets, side="right") for row in spent]).clip(min=1) - 1
    return np.take_along_axis(scores, last, axis=1), np.take_along_axis(spent, last, axis=1)
