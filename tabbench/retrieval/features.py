"""The columns that histpfn reads: scaled so that float32 keeps their precision, and few enough to fit."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tabbench.backbones.histpfn import MAX_COLUMNS

SAMPLE_ROWS = 20_000  # enough for a median or a ranking of columns
TAIL = 50.0  # typical deviations from the median beyond which values are squeezed together
MANY_LEVELS = 64  # the most that a category had in pretraining
MEAN_FOLDS = 10
MEAN_CLASSES = 4  # a category's target means are added for this many of the commonest classes
SELECTED = (16, 100)  # fewest and most columns kept of a wide table; pretraining had up to 100
DECOYS = 64


def robust_scale(values: np.ndarray) -> tuple[float, float]:
    """The median, and the median of the deviations from it that are not zero (1 if all are)."""
    values = values[~np.isnan(values)]
    if not len(values):
        return 0.0, 1.0
    centre = float(np.quantile(values, 0.5, method="lower"))
    deviations = np.abs(values[values != centre] / 2 - centre / 2)  # halves cannot overflow
    return centre, 2 * min(float(np.quantile(deviations, 0.5, method="lower")), 1e307) if len(deviations) else 1.0


def scaled(x: np.ndarray, centre: np.ndarray | float, scale: np.ndarray | float) -> np.ndarray:
    """(x - centre) / scale, finite for any finite x."""
    with np.errstate(over="ignore"):
        return ((x - centre) / scale).clip(-1e300, 1e300)


def sample_rows(n_rows: int, rng: np.random.Generator) -> np.ndarray:
    return np.arange(n_rows) if n_rows <= SAMPLE_ROWS else rng.choice(n_rows, SAMPLE_ROWS, replace=False)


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

    @classmethod
    def fit(cls, x: np.ndarray, y: np.ndarray, levels: np.ndarray, rng: np.random.Generator) -> tuple[Self, np.ndarray]:
        """Returns the training rows' features too, since their level means are not those of a query."""
        level_means, blocks = [], [x]
        if (levels > MANY_LEVELS).any():
            targets, folds = _as_numbers(y), rng.integers(MEAN_FOLDS, size=len(x))
            for column in np.flatnonzero(levels > MANY_LEVELS).tolist():
                level_means.append(LevelMeans.fit(x, targets, column, levels[column]))
                blocks.append(LevelMeans.cross_fitted(x, targets, column, levels[column], folds))
        x = np.hstack(blocks) if level_means else x
        sample = sample_rows(len(x), rng)
        centre, scale = np.array([robust_scale(cells) for cells in x[sample].T]).T
        kept = np.arange(x.shape[1])
        if len(kept) > MAX_COLUMNS:
            kept = _most_telling(_squeeze(x[sample], centre, scale), y[sample], rng)
        features = cls(level_means, kept, centre[kept], scale[kept])
        return features, _squeeze(x[:, kept], features.centre, features.scale)

    def read(self, x: np.ndarray) -> np.ndarray:
        x = np.hstack([x, *(each.read(x) for each in self.level_means)])
        return _squeeze(x[:, self.kept], self.centre, self.scale)


def _squeeze(x: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Scale in float64. Far values keep their order, but even 1e300 ends within eight tails of the rest."""
    z = scaled(x, centre, scale)
    far = np.abs(z) > TAIL
    z[far] = np.sign(z[far]) * TAIL * (1 + np.log1p(np.log(np.abs(z[far]) / TAIL)))
    return z.astype(np.float32, order="C")


def _as_numbers(y: np.ndarray) -> np.ndarray:
    """Centred columns that describe the target: the value, or whether a row has each of the commonest classes."""
    if y.dtype.kind == "f":
        return y[:, None] - y.mean(dtype=float)
    commonest = np.bincount(y).argsort(kind="stable")[::-1]
    marks = (y[:, None] == commonest[: min(MEAN_CLASSES, max(1, len(commonest) - 1))]).astype(float)
    return marks - marks.mean(0)


def _most_telling(x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The columns that a forest finds more useful than shuffled decoys.

    Filling up with the best of the rest would hand the network columns that agree with the labels by chance.
    """
    from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

    x = np.nan_to_num(x)
    decoys = rng.permuted(x[:, rng.choice(x.shape[1], DECOYS)], axis=0)
    kind = ExtraTreesRegressor if y.dtype.kind == "f" else ExtraTreesClassifier
    forest = kind(64, max_features=0.3, min_samples_leaf=5, max_leaf_nodes=128, random_state=int(rng.integers(2**31)))
    importance, by_chance = np.split(forest.fit(np.hstack([x, decoys]), y).feature_importances_, [x.shape[1]])
    count = np.clip((importance > np.quantile(by_chance, 0.95)).sum(), *SELECTED)
    return np.sort(np.argsort(-importance, kind="stable")[:count])
