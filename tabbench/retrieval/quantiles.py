"""Any quantile from the network's 63, and the correction of intervals' widths on held-back rows.

Levels are handled as normal scores. Interpolating on that scale also extends the quantiles sensibly into the tails.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from tabbench.backbones.histpfn import quantile_levels

_SCORES = ndtri(quantile_levels().double().numpy())
_TRIED = np.linspace(0, 4, 41)  # the central intervals whose cover is measured. Saved models depend on them
PRIOR_ROWS = 200  # the network's own word counts for as many held-back rows


def at_scores(quantiles: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The quantiles (rows, scores) at these normal scores, given the network's (rows, 63)."""
    known = np.sort(quantiles, axis=1)
    upper = np.searchsorted(_SCORES, scores).clip(1, len(_SCORES) - 1)
    share = (scores - _SCORES[upper - 1]) / (_SCORES[upper] - _SCORES[upper - 1])
    return known[:, upper - 1] + share * (known[:, upper] - known[:, upper - 1])


def measure_cover(quantiles: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The score that each of the tried intervals really has on these rows."""
    inside = (at_scores(quantiles, -_TRIED) < y[:, None]) & (y[:, None] < at_scores(quantiles, _TRIED))
    cover = (inside.sum(0) + PRIOR_ROWS * (2 * ndtr(_TRIED) - 1)) / (len(y) + PRIOR_ROWS)
    return ndtri((1 + cover) / 2)


def corrected(scores: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """The scores to ask the network for, so that intervals cover what `scores` promise. The median stays."""
    size = np.abs(scores)
    return np.sign(scores) * (np.interp(size, measured, _TRIED) + (size - measured[-1]).clip(0))
