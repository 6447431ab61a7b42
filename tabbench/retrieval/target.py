"""A regression target on the scale that histpfn was pretrained on, and back."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tabbench.backbones.histpfn import TARGET_LIMIT
from tabbench.retrieval.scaling import robust_scale, scaled

STRAYS = 3  # most values at either end that can be taken for errors
STRAY_GAP = 4.0  # their distance from all other values, in ranges of those
SKEW = 8.0  # standard deviation over typical deviation, past which the target is modelled on a logarithmic scale


def without_strays(y: np.ndarray) -> np.ndarray:
    """Pull a few isolated values in to the nearest other one: a single 10,000 would flatten all the rest."""
    ordered = np.sort(y)
    most = min(STRAYS, len(y) // 20)
    low, high = ordered[most], ordered[-1 - most]
    if len(np.unique(ordered[most : len(y) - most])) < 5:  # among so few values, a rare one is signal
        return y
    with np.errstate(over="ignore"):
        reach = STRAY_GAP * (high - low)
        inside = ordered[(ordered >= low - reach) & (ordered <= high + reach)]
    return y.clip(inside[0], inside[-1])


@dataclass(frozen=True)
class TargetScale:
    centre: float
    scale: float  # 0 for a constant target
    logarithmic: bool
    mean: float  # of the result of the steps above
    spread: float
    low: float  # the range that the inverse keeps to, before it undoes the logarithm
    high: float

    @classmethod
    def fit(cls, y: np.ndarray) -> tuple[Self, np.ndarray]:
        """Returns the standardised training targets too."""
        y = without_strays(y)
        centre, scale = robust_scale(y)
        z = scaled(y, centre, scale)
        logarithmic = bool(z.clip(-1e100, 1e100).std() > SKEW)
        z = np.arcsinh(z) if logarithmic else z
        mean, spread = float(z.mean()), float(z.std())
        margin = 1.0 if logarithmic else np.inf
        fitted = cls(centre, scale * (spread > 0), logarithmic, mean, spread, z.min() - margin, z.max() + margin)
        return fitted, ((z - mean) / (spread or 1)).clip(-TARGET_LIMIT, TARGET_LIMIT).astype(np.float32)

    def inverse(self, standardised: np.ndarray) -> np.ndarray:
        z = (standardised * self.spread + self.mean).clip(self.low, self.high)
        return (np.sinh(z) if self.logarithmic else z) * self.scale + self.centre
