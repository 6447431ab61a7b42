"""One-hot encoded categories. histpfn reads one column of codes far better than many nearly constant ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

FEWEST_COLUMNS = 4  # fewer do no harm
FEWEST_CLASHES = 5  # rows that would have two of the columns on, were they unrelated


@dataclass(frozen=True)
class OneHot:
    groups: list[np.ndarray]  # the columns of each category
    others: np.ndarray
    middle: np.ndarray  # per column; a cell above it is on

    @classmethod
    def find(cls, x: np.ndarray) -> Self | None:
        """Runs of neighbouring two-valued columns, of which no row has two at their higher value."""
        low, high = x.min(0), x.max(0)
        is_on = x == high
        two_valued = (is_on | (x == low)).all(0) & (low < high)
        groups = []
        for run in _exclusive_runs(is_on, two_valued):
            shares = is_on[:, run].mean(0)
            if len(run) >= FEWEST_COLUMNS and len(x) * (shares.sum() ** 2 - shares @ shares) / 2 >= FEWEST_CLASHES:
                groups.append(np.array(run))
        if not groups:
            return None
        return cls(groups, np.delete(np.arange(x.shape[1]), np.concatenate(groups)), low / 2 + high / 2)

    def read(self, x: np.ndarray) -> np.ndarray:
        """The other columns, then a code for each group. With none on, as for a dropped level, it is missing."""
        is_on = x > self.middle
        codes = [np.where(is_on[:, group].any(1), is_on[:, group].argmax(1), np.nan) for group in self.groups]
        return np.column_stack([x[:, self.others], *codes])

    def levels(self, levels: np.ndarray) -> np.ndarray:
        return np.r_[levels[self.others], [len(group) for group in self.groups]]


def _exclusive_runs(is_on: np.ndarray, two_valued: np.ndarray) -> Iterator[list[int]]:
    run: list[int] = []
    taken = np.zeros(len(is_on), bool)
    for column in np.flatnonzero(two_valued).tolist():
        if run and (column != run[-1] + 1 or (taken & is_on[:, column]).any()):
            yield run
            run, taken = [], np.zeros_like(taken)
        run.append(column)
        taken |= is_on[:, column]
    yield run
