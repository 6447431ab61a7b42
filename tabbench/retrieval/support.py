"""Which support rows each member of the ensemble reads, and how it sees them. All of it is fixed at fit."""

from dataclasses import dataclass

import numpy as np

from tabbench.retrieval.recipes import Recipe
from tabbench.retrieval.regions import Regions

DRAWS = 10  # the paper's ensemble, when the training rows do not fit in one draw
ENSEMBLE_ROWS = 400_000  # members are not repeated on one draw past this many rows in all, 2.5 GB of contexts
MOST_ROWS = 12_288  # of a region whose rows are too alike to cut; the largest table in pretraining


@dataclass(frozen=True)
class Rows:
    """Labelled rows as a network reads them."""

    x: np.ndarray  # float32
    y: np.ndarray  # int64 class codes, or float32 values

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, index: np.ndarray) -> Rows:
        return Rows(self.x[index], self.y[index])

    @property
    def classes(self) -> np.ndarray | None:
        return None if self.y.dtype.kind == "f" else self.y


@dataclass(frozen=True)
class View:
    """One way to show a table to the network."""

    bins: int
    columns: np.ndarray  # their order
    classes: np.ndarray  # each class's place in their order; empty for regression
    sign: float  # of a regression target

    @classmethod
    def plain(cls, n_columns: int, n_classes: int, bins: int) -> View:
        return cls(bins, np.arange(n_columns), np.arange(n_classes), 1.0)

    def shuffled(self, rng: np.random.Generator, flip: bool) -> View:
        classes = rng.permutation(self.classes) if len(self.classes) > 2 else self.classes[:: -1 if flip else 1].copy()
        return View(self.bins, rng.permutation(self.columns), classes, -1.0 if flip else 1.0)


@dataclass(frozen=True)
class Member:
    view: View
    regions: Regions
    rows: np.ndarray  # its draw of the support pool

    def supports(self, pool: Rows) -> dict[int, np.ndarray]:
        """The pool's rows in each region."""
        return {region: self.rows[rows] for region, rows in self.regions.group(pool.x[self.rows]).items()}


def draw_supports(pool: Rows, size: int | None, rng: np.random.Generator, count: int | None = None) -> list[np.ndarray]:
    """Draws of at most `size` rows, each with every class in it.

    There is one if the pool fits. Otherwise there are `count`, by default ten or enough to cover every row.
    """
    if size is None or len(pool) <= size:
        return [rng.permutation(len(pool))]
    order = rng.permutation(len(pool))
    draws: list[np.ndarray] = []
    unused, covered = order, False
    while len(draws) < (count or DRAWS) or not (count or covered):
        if len(unused) < size:  # start on the pool again, without a repeat inside this draw
            again = rng.permutation(len(pool))
            unused = np.concatenate([unused, again[~np.isin(again, unused)]])
        rows, displaced = _with_every_class(unused[:size], pool.classes, rng)
        unused = np.concatenate([displaced, unused[size:]])
        draws.append(rows)
        if not (count or covered) and len(draws) * size >= len(pool):
            covered = bool(np.bincount(np.concatenate(draws), minlength=len(pool)).all())
    return draws


def _with_every_class(
    rows: np.ndarray, classes: np.ndarray | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The draw with a row of each class that it lacked, and the rows that made room for them."""
    if classes is None:
        return rows, rows[:0]
    present, firsts = np.unique(classes[rows], return_index=True)
    absent = np.setdiff1d(np.flatnonzero(np.bincount(classes)), present)
    places = np.delete(np.arange(len(rows)), firsts)[::-1][: len(absent)]
    filled = rows.copy()
    filled[places] = [rng.choice(np.flatnonzero(classes == code)) for code in absent]
    return filled, rows[places]


def draw_members(
    pool: Rows, n_classes: int, size: int | None, recipe: Recipe, rng: np.random.Generator, count: int | None = None
) -> list[Member]:
    """`count` members, by default one per draw or the recipe's number if that is more."""
    draws = draw_supports(pool, size, rng, count)
    count = count or max(len(draws), min(recipe.members, ENSEMBLE_ROWS // len(pool)))
    members = []
    for number in range(count):
        rows = draws[number % len(draws)]
        view = View.plain(pool.x.shape[1], n_classes, recipe.bins[number % len(recipe.bins)])
        if recipe.shuffle and number:
            view = view.shuffled(rng, flip=number % 2 == 1)
        most_rows = recipe.region_rows[number % len(recipe.region_rows)] if recipe.region_rows else len(rows)
        drawn = pool[rows]
        regions = Regions.fit(drawn.x, drawn.y, most_rows, rng, greedy=number == 0)
        if recipe.region_rows:
            rows = np.concatenate([rows[part[: max(MOST_ROWS, most_rows)]] for part in regions.group(drawn.x).values()])
        members.append(Member(view, regions, rows))
    return members
