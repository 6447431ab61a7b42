"""The level of a target that is mostly at one end of its range, such as claims, purchases or rare counts.

The network's mean was trained by a Huber loss, which discounts values over three deviations away. Where those hold
much of the total, it predicts as little as a quarter of it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from tabbench.retrieval.scaling import scaled
from tabbench.retrieval.target import STRAY_GAP, STRAYS, without_strays

FAR = 3.0  # standard deviations
FAR_SHARE = 0.1  # of the total must lie further out
PROBE_ROWS = 512  # at the edge, and as many off it


@dataclass(frozen=True)
class Level:
    edge: float
    side: float  # 1 if the other values lie above the edge, or -1
    shift: float  # away from the edge. A factor would multiply the network's noise too

    @classmethod
    def fit(
        cls, x: np.ndarray, y: np.ndarray, predict: Callable[[np.ndarray], np.ndarray], rng: np.random.Generator
    ) -> Self | None:
        """The shift that gives the training rows their own mean. None for other kinds of target."""
        y = without_strays(y)
        edge, far_end = (y.min(), y.max()) if np.mean(y == y.min()) > 0.5 else (y.max(), y.min())
        if np.mean(y == edge) <= 0.5 or edge == far_end:
            return None
        sizes = scaled(y, edge, far_end - edge)
        # Counts have too few distinct values for the rule above, and one typing error would lift every prediction.
        sizes = sizes.clip(max=(1 + STRAY_GAP) * np.sort(sizes)[-1 - STRAYS :][0] or 1)
        if (sizes - sizes.mean() - FAR * sizes.std()).clip(0).mean() < FAR_SHARE * sizes.mean():
            return None

        # Evenly spaced ranks stand for all the rows, however rare those off the edge are.
        order = np.lexsort((rng.random(len(y)), sizes))
        strata = np.split(order, [np.count_nonzero(sizes == 0)])
        runs = [run for rows in strata for run in np.array_split(rows, min(PROBE_ROWS, len(rows)))]
        predicted = np.average(predict(x[[run[len(run) // 2] for run in runs]]), weights=[len(run) for run in runs])
        side, mean = float(np.sign(far_end - edge)), edge + (far_end - edge) * sizes.mean()
        return cls(float(edge), side, max(0.0, side * float(mean - predicted)))

    def applied(self, values: np.ndarray) -> np.ndarray:
        return self.edge + self.side * (self.side * (values - self.edge) + self.shift).clip(0)
