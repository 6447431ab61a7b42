"""Extra columns that each combine two of a table's, such as rooms over people, or an end less its start.

The network bins one column at a time, so it blurs what lies along a diagonal or in the small gap between two columns.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tabbench.retrieval.scaling import robust_scale, squeeze

STEADY = 0.5  # a pair that correlates less with both its columns keeps its range when they drift together
REACH = 5.0  # typical deviations at which a cell is clipped for a fit


def combinations(a: np.ndarray, b: np.ndarray, scale_a: float, scale_b: float) -> np.ndarray:
    """Every kind of pair (kinds, rows). Saved models name a kind by its place."""
    with np.errstate(all="ignore"):
        alike = b / scale_b * scale_a
        return np.stack([a - b, a - alike, a + alike, a / (np.abs(b) + 1e-3 * scale_b), a * b])


@dataclass(frozen=True)
class Pairs:
    columns: np.ndarray  # (pairs, 2)
    kinds: np.ndarray
    scales: np.ndarray  # (pairs, 2), of the columns
    bounds: np.ndarray  # (pairs, lowest and highest, 2), of the columns
    is_steady: np.ndarray
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray, sample: np.ndarray, columns: np.ndarray, kinds: np.ndarray) -> Self:
        scales, placing, is_steady = [], [], []
        for both, kind in zip(columns, kinds, strict=True):
            a, b = x[sample[:, None], both].T
            (centre_a, scale_a), (centre_b, scale_b) = robust_scale(a), robust_scale(b)
            cells = combinations(a, b, scale_a, scale_b)[kind].clip(-1e300, 1e300)
            centre, scale = robust_scale(cells)
            three = squeeze(np.c_[cells, a, b], np.r_[centre, centre_a, centre_b], np.r_[scale, scale_a, scale_b])
            covariance = np.cov(_clipped(three).T)
            is_steady.append((covariance[0] ** 2 < STEADY**2 * covariance[0, 0] * covariance.diagonal())[1:].all())
            scales.append((scale_a, scale_b))
            placing.append((centre, scale))
        bounds = np.stack([np.fmin.reduce(x)[columns], np.fmax.reduce(x)[columns]], 1)
        return cls(columns, kinds, np.array(scales), bounds, np.array(is_steady), *np.array(placing).T.copy())

    def read(self, x: np.ndarray) -> np.ndarray:
        """Beyond its columns' range a pair stops with them, and the trend takes over. Only a steady pair goes on."""
        cells = np.empty((len(x), len(self.kinds)))
        for pair, kind in enumerate(self.kinds):
            both = x[:, self.columns[pair]]
            a, b = (both if self.is_steady[pair] else both.clip(*self.bounds[pair])).T
            cells[:, pair] = combinations(a, b, *self.scales[pair])[kind]
        return squeeze(cells, self.centre, self.scale)

    def left_for_trend(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The targets without the steady pairs' effect, which a trend would count again, or take for noise."""
        steady = _clipped(self.read(x)[:, self.is_steady])
        cubic = np.hstack([steady, steady**2, steady**3])
        cubic -= cubic.mean(0)
        return y - cubic @ np.linalg.lstsq(cubic, y, rcond=None)[0]


def _clipped(features: np.ndarray) -> np.ndarray:
    return np.nan_to_num(features.clip(-REACH, REACH)).astype(float)
