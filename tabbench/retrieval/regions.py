"""Cutting a table into regions of similar rows, each of which is one context for the network.

Attention is quadratic in a context's rows, so regions make the cost linear in a table's. They also score better than
one large context: within a region the bins are finer, and the histograms see the column that was cut as given.
"""

from dataclasses import dataclass

import numpy as np

SAMPLE_ROWS = 4000  # enough to judge a cut
GAIN_BINS = 16
SMALLEST_SIDE = 0.2  # of the rows
FEWEST_ROWS = 1500  # on one side, when no column cuts as evenly as that


@dataclass(frozen=True)
class Regions:
    """A binary tree of cuts. Node n sends a row to node left[n] if x[column[n]] <= threshold[n], else to the next."""

    column: np.ndarray  # -1 at a leaf, which is a region
    threshold: np.ndarray
    left: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray, y: np.ndarray, most_rows: int, rng: np.random.Generator, greedy: bool) -> Regions:
        """Cut until no region has more than `most_rows`, or until its rows are too alike to cut."""
        nodes, cuts = [np.arange(len(x))], []
        for rows in nodes:  # grows as it goes
            cut = choose_cut(x, y, rows, rng, greedy) if len(rows) > most_rows else None
            cuts.append((*cut, len(nodes)) if cut else (-1, 0.0, -1))
            if cut:
                goes_left = x[rows, cut[0]] <= cut[1]
                nodes += [rows[goes_left], rows[~goes_left]]
        column, threshold, left = zip(*cuts, strict=True)
        return cls(np.array(column), np.array(threshold, dtype=x.dtype), np.array(left))

    def group(self, x: np.ndarray) -> dict[int, np.ndarray]:
        """The rows of x in each region that has any, in their order."""
        nodes, found = [(0, np.arange(len(x)))], {}
        while nodes:
            node, rows = nodes.pop()
            if len(rows) and self.column[node] < 0:
                found[node] = rows
            elif len(rows):
                goes_left = x[rows, self.column[node]] <= self.threshold[node]
                nodes += [(int(self.left[node]), rows[goes_left]), (int(self.left[node]) + 1, rows[~goes_left])]
        return found


def random_region(
    x: np.ndarray, y: np.ndarray, rows: np.ndarray, most_rows: int, rng: np.random.Generator
) -> np.ndarray:
    """The rows of one region of a random tree, found without building the rest of it."""
    anchor = x[rng.choice(rows)]
    while len(rows) > most_rows and (cut := choose_cut(x, y, rows, rng, greedy=False)):
        column, threshold = cut
        rows = rows[(x[rows, column] <= threshold) == (anchor[column] <= threshold)]
    return rows


def choose_cut(
    x: np.ndarray, y: np.ndarray, rows: np.ndarray, rng: np.random.Generator, greedy: bool
) -> tuple[int, float] | None:
    """A column and a threshold near its median. Missing cells fall on the upper side.

    Greedy takes the column that says most about y (class codes or values); otherwise the odds follow what each says.
    """
    least = min(SMALLEST_SIDE, FEWEST_ROWS / len(rows))
    if len(rows) > SAMPLE_ROWS:
        rows = rng.choice(rows, SAMPLE_ROWS, replace=False)
    x, y = x[rows], y[rows]
    wanted = 0.5 if greedy else rng.uniform(0.4, 0.6)
    gains, thresholds, sides = np.zeros((3, x.shape[1]))
    for column, cells in enumerate(x.T):
        values, places, counts = np.unique(cells, return_inverse=True, return_counts=True)
        below = counts.cumsum() / len(cells)
        nearest = np.abs(below - wanted).argmin()
        sides[column] = min(below[nearest], 1 - below[nearest])
        if sides[column] >= least:
            bins = ((below - counts / len(cells) / 2) * GAIN_BINS).astype(int)[places]
            gains[column], thresholds[column] = max(_dependence(bins, y), 1e-3), values[nearest]
    if not gains.any():
        return None
    gains[sides < min(SMALLEST_SIDE, sides.max())] = 0
    column = int(gains.argmax() if greedy else rng.choice(len(gains), p=gains / gains.sum()))
    return column, float(thresholds[column])


def _dependence(bins: np.ndarray, y: np.ndarray) -> float:
    """Pearson's chi-squared for classes, or its analogue for values, less what chance alone would give."""
    sizes = np.bincount(bins, minlength=GAIN_BINS)
    freedom = np.count_nonzero(sizes) - 1
    if y.dtype.kind == "f":
        sums = np.bincount(bins, y - y.mean(), GAIN_BINS)
        return float((sums**2 / np.maximum(sizes, 1)).sum() / (y.var() + 1e-12) - freedom)
    totals = np.bincount(y)
    seen = np.bincount(bins * len(totals) + y, minlength=GAIN_BINS * len(totals)).reshape(GAIN_BINS, -1)
    expected = np.outer(sizes, totals) / len(y)
    return float(
        ((seen - expected) ** 2 / np.maximum(expected, 1e-12)).sum() - freedom * (np.count_nonzero(totals) - 1)
    )
