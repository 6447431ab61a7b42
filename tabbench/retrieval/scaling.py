"""Centring and scaling that far values do not disturb, and that keeps precision in float32."""

import numpy as np

SAMPLE_ROWS = 20_000  # enough for a median or a ranking of columns
TAIL = 50.0  # typical deviations from the median beyond which values are squeezed together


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


def squeeze(x: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Scale in float64. Far values keep their order, but even 1e300 ends within eight tails of the rest."""
    z = scaled(x, centre, scale)
    far = np.abs(z) > TAIL
    z[far] = np.sign(z[far]) * TAIL * (1 + np.log1p(np.log(np.abs(z[far]) / TAIL)))
    return z.astype(np.float32, order="C")
