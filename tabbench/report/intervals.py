"""Bootstrap intervals over tables."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

RESAMPLES = 4000
# Resampling fewer tables than this gives intervals far narrower than the truth.
FEWEST_TABLES = 5


class Estimate(NamedTuple):
    value: float
    low: float = np.nan
    high: float = np.nan


def estimate(values: np.ndarray, statistic: Callable[..., np.ndarray] = np.mean) -> Estimate:
    """A statistic of one value per table, with its 95% percentile interval."""
    if len(values) < FEWEST_TABLES:
        return Estimate(float(statistic(values)))
    draws = np.random.default_rng(0).integers(len(values), size=(RESAMPLES, len(values)))
    low, high = np.quantile(statistic(values[draws], axis=1), [0.025, 0.975], method="inverted_cdf")
    return Estimate(float(statistic(values)), float(low), float(high))


def verdict(difference: Estimate, above: str, below: str) -> str:
    """What a paired difference's interval supports."""
    if np.isnan(difference.low):
        return "too few tables"
    return above if difference.low > 0 else below if difference.high < 0 else "within noise"
