"""The columns that histpfn reads: scaled so that float32 keeps their precision, and few enough to fit."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tabbench.backbones.histpfn import MAX_COLUMNS
from tabbench.retrieval.scaling import robust_scale, sample_rows, squeeze
from tabbench.retrieval.wide import Components, telling_columns

MANY_LEVELS = 64  # the most that a category had in pretraining
MEAN_FOLDS = 10
MEAN_CLASSES = 4  # a category's target means are added for this many of the commonest classes


@dataclass(frozen=True)
class LevelMeans:
    """The mean target of each level of a category that has more levels than a histogram can keep apart."""

    column: int
    means: np.ndarray  # (levels + 1, outputs); the last row is for a missing or unseen level

    def read(self, x: np.ndarray) -> np.ndarray:
        return self.means[np.nan_to_num(x[:, self.column], nan=-1).astype(int)]

    @classmethod
    def fit(cls, x: np.ndarray, targets: np.ndarray, column: int, levels: int) -> Self:
        """`targets` (rows, outputs) are centred, so that a rare level shrinks towards the overall mean."""
        codes = np.nan_to_num(x[:, column], nan=levels).astype(int)
        sums = np.column_stack([np.bincount(codes, target, levels + 1) for target in targets.T])
        return cls(column, sums / (np.bincount(codes, minlength=levels + 1)[:, None] + 2))

    @classmethod
    def cross_fitted(
        cls, x: np.ndarray, targets: np.ndarray, column: int, levels: int, folds: np.ndarray
    ) -> np.ndarray:
        """The means for the training rows, each from the other folds, so that no row reads its own label."""
        cells, means = x[:, [column]], np.empty_like(targets)
        for fold in range(MEAN_FOLDS):
            inside = folds == fold
            means[inside] = cls.fit(cells[~inside], targets[~inside], 0, levels).read(cells[inside])
        return means


@dataclass(frozen=True)
class Features:
    level_means: list[LevelMeans]
    kept: np.ndarray  # of the encoded columns followed by the level means
    centre: np.ndarray
    scale: np.ndarray
    components: Components | None = None  # of all the columns, when not all are kept

    @classmethod
    def fit(cls, x: np.ndarray, y: np.ndarray, levels: np.ndarray, rng: np.random.Generator) -> tuple[Self, np.ndarray]:
        """Returns the training rows' features too, since their level means are not those of a query."""
        level_means, blocks = [], [x]
        if (levels > MANY_LEVELS).any():
            targets, folds = as_numbers(y), rng.integers(MEAN_FOLDS, size=len(x))
            for column in np.flatnonzero(levels > MANY_LEVELS).tolist():
                level_means.append(LevelMeans.fit(x, targets, column, levels[column]))
                blocks.append(LevelMeans.cross_fitted(x, targets, column, levels[column], folds))
        x = np.hstack(blocks) if level_means else x
        sample = sample_rows(len(x), rng)
        centre, scale = np.array([robust_scale(cells) for cells in x[sample].T]).T
        kept, components = np.arange(x.shape[1]), None
        if len(kept) > MAX_COLUMNS:
            kept = telling_columns(squeeze(x[sample], centre, scale), y[sample], rng)
            components = Components.fit(x[sample], centre, scale, rng)
        features = cls(level_means, kept, centre[kept], scale[kept], components)
        return features, features._reduce(x)

    def read(self, x: np.ndarray) -> np.ndarray:
        return self._reduce(np.hstack([x, *(each.read(x) for each in self.level_means)]))

    def _reduce(self, x: np.ndarray) -> np.ndarray:
        kept = squeeze(x[:, self.kept], self.centre, self.scale)
        return kept if self.components is None else np.hstack([kept, self.components.read(x)])


def as_numbers(y: np.ndarray) -> np.ndarray:
    """Centred columns that describe the target: the value, or whether a row has each of the commonest classes."""
    if y.dtype.kind == "f":
        return y[:, None] - y.mean(dtype=float)
    commonest = np.bincount(y).argsort(kind="stable")[::-1]
    marks = (y[:, None] == commonest[: min(MEAN_CLASSES, max(1, len(commonest) - 1))]).astype(float)
    return marks - marks.mean(0)
