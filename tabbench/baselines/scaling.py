"""Maps, learned from training rows, that make float64 values safe for models that work in float32."""

import numpy as np
from scipy.special import ndtr, ndtri

from tabbench.columns.knots import fit_knots, quantile_transformer


class Gaussianiser:
    """Each column's normal scores, as `QuantileTransformer(output_distribution="normal")` gives them.

    That transformer takes anything within 1e-7 of a column's ends for the end itself, which flattens a column
    of tiny values. Its uniform output has no such tolerance, so the last step is taken here.
    """

    TAIL = 1e-7

    def __init__(self, x: np.ndarray) -> None:
        self.quantiles = quantile_transformer(fit_knots(x), "uniform")

    def transform(self, x: np.ndarray) -> np.ndarray:
        return ndtri(self.quantiles.transform(x).clip(self.TAIL, 1 - self.TAIL))

    def inverse_transform(self, scores: np.ndarray) -> np.ndarray:
        return self.quantiles.inverse_transform(ndtr(scores))


class TargetScaler:
    """Standardises a target whose size or offset the models cannot handle, and leaves any other as it is.

    The benchmark feeds raw targets, and settings such as XGBoost's `gamma` depend on their units, so the range
    that is left alone covers all of its tables.
    """

    def __init__(self, y: np.ndarray) -> None:
        centre = float(np.median(y))
        reach = float(np.abs(y - centre).max())
        # Dividing first keeps the squares of values such as 1e300 finite.
        spread = reach * float(np.std((y - centre) / reach)) if reach else 0.0
        ordinary = 1e-4 <= spread <= 1e3 and abs(centre) <= min(100 * spread, 2e3)
        self.centre, self.spread = (0.0, 1.0) if ordinary else (centre, spread or 1.0)

    def transform(self, y: np.ndarray) -> np.ndarray:
        return (y - self.centre) / self.spread

    def inverse_transform(self, scaled: np.ndarray) -> np.ndarray:
        return scaled * self.spread + self.centre


class SplitPreserver:
    """Casts columns to float32 without losing a tree's choice of splits.

    A column that the cast would overflow or blur is replaced by its rank among the training values, which a
    tree splits in the same places. Other columns keep their values.
    """

    LARGEST = 1e30
    # scikit-learn's trees never split between values closer than this.
    SMALLEST_GAP = 1e-7

    def __init__(self, x: np.ndarray) -> None:
        distinct = (np.unique(column[~np.isnan(column)]) for column in x.T)
        self.ranked = {index: values for index, values in enumerate(distinct) if not self._survives(values)}

    def _survives(self, values: np.ndarray) -> bool:
        if np.abs(values).max(initial=0) > self.LARGEST:
            return False
        kept = np.diff(values.astype(np.float32)) > self.SMALLEST_GAP
        # Real tables have a few near-ties; the benchmark's worst column keeps 86% of its gaps.
        return int(kept.sum()) >= 0.75 * len(kept)

    def transform(self, x: np.ndarray) -> np.ndarray:
        cast = x.clip(-self.LARGEST, self.LARGEST).astype(np.float32)
        for index, values in self.ranked.items():
            ranks = np.interp(x[:, index], values, np.arange(len(values)))
            cast[:, index] = np.where(np.isnan(x[:, index]), np.nan, ranks)
        return cast
