"""A table with more columns than the network reads: those that bear on the target, and a summary of all.

The network cannot know that columns were picked for agreeing with the support's labels. Given one that agrees by
chance, it is sure and wrong. So few such columns may pass, and the summary does not look at the labels.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tabbench.retrieval.scaling import squeeze

MOST_KEPT = 100  # as in pretraining
CHANCE_SHARE = 0.25  # of the kept columns may be there by chance
DECOY_CELLS = 2_000_000  # every column has a decoy, unless there are so many rows that chance matters little
COMPONENTS = 12
REACH = 5.0  # typical deviations at which a cell is clipped, so that no outlier gets a component of its own
BATCH_ROWS = 4096


def telling_columns(x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The columns that a forest finds most useful, for as long as few shuffled decoys rank among them. Maybe none."""
    from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

    x = np.nan_to_num(x)
    decoys = rng.permuted(x[:, rng.permutation(x.shape[1])[: DECOY_CELLS // len(x)]], axis=0)
    kind = ExtraTreesRegressor if y.dtype.kind == "f" else ExtraTreesClassifier
    forest = kind(64, max_features=0.3, min_samples_leaf=5, max_leaf_nodes=128, random_state=int(rng.integers(2**31)))
    importance, by_chance = np.split(forest.fit(np.hstack([x, decoys]), y).feature_importances_, [x.shape[1]])
    best = np.argsort(-importance, kind="stable")[:MOST_KEPT]
    counts = np.arange(1, len(best) + 1)
    n_by_chance = x.shape[1] * (by_chance >= importance[best, None]).mean(1)
    return np.sort(best[: counts[n_by_chance <= CHANCE_SHARE * counts].max(initial=0)])


@dataclass(frozen=True)
class Components:
    """Principal components, which carry a signal that is spread thinly over many related columns."""

    centre: np.ndarray
    scale: np.ndarray
    directions: np.ndarray  # (columns, components)

    @classmethod
    def fit(cls, x: np.ndarray, centre: np.ndarray, scale: np.ndarray, rng: np.random.Generator) -> Self:
        from sklearn.utils.extmath import randomized_svd

        cells, count = _cells(x, centre, scale), min(COMPONENTS, 1 + len(x) // 8)
        directions = randomized_svd(cells - cells.mean(0), count, random_state=int(rng.integers(2**31)))[2]
        # In float64, a row's components round to the same float32 in any batch.
        return cls(centre, scale, directions.T.astype(float, order="C"))

    def read(self, x: np.ndarray) -> np.ndarray:
        batches = np.split(x, range(BATCH_ROWS, len(x), BATCH_ROWS))
        parts = [_cells(batch, self.centre, self.scale) @ self.directions for batch in batches]
        return np.concatenate(parts, dtype=np.float32)


def _cells(x: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    return np.nan_to_num(squeeze(x, centre, scale).clip(-REACH, REACH), copy=False)
