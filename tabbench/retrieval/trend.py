"""Predictions beyond the training range, where the network sees only the nearest edge."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tabbench.retrieval.features import scaled

EDGE_SHARE = 0.25  # of the rows, at either end of a column, that must confirm its trend
EVIDENCE = 4.0  # standard errors
WIDEST = 10.0  # a column whose range spans more standard deviations has tails, and a new extreme is no surprise
REACH = 10.0  # ranges beyond the edge at which a trend is no longer followed
FEWEST_ROWS = 20


@dataclass(frozen=True)
class Trend:
    """Per column that can have one, the slope of the target below and above the training range."""

    columns: np.ndarray
    low: np.ndarray
    span: np.ndarray
    slopes: np.ndarray  # (2, columns), per span, in standard deviations of the target

    @classmethod
    def fit(cls, x: np.ndarray, y: np.ndarray, columns: np.ndarray, low: np.ndarray, high: np.ndarray) -> Self:
        """Learn from a sample (x, y) of the training rows, whose `columns` run from `low` to `high`."""
        span = high / 2 - low / 2
        columns, low, span = (each[(span > 0) & (span < 1e300)] for each in (columns, low, 2 * span.clip(max=1e300)))
        unit = np.ma.masked_invalid(scaled(x[:, columns], low, span))
        unit = (unit - unit.mean(0)).filled(0)
        light = unit.std(0) * WIDEST > 1
        columns, low, span, unit = columns[light], low[light], span[light], unit[:, light]
        slopes = np.zeros((2, len(columns)))
        if len(y) >= FEWEST_ROWS:
            overall = np.linalg.solve(unit.T @ unit + 1e-3 * np.eye(len(columns)), unit.T @ (y - y.mean()))
            residual = y - unit @ overall
            for column, (cells, slope) in enumerate(zip(unit.T, overall, strict=True)):
                first, last = np.quantile(cells, [EDGE_SHARE, 1 - EDGE_SHARE])
                for side, edge in enumerate((cells <= first, cells >= last)):
                    slopes[side, column] = _confirmed(slope, cells[edge], residual[edge])
        return cls(columns, low, span, slopes)

    def beyond(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the trend's further rise, and the standard deviation of the doubt about it."""
        unit = np.nan_to_num(scaled(x[:, self.columns], self.low, self.span))
        below, above = unit.clip(-REACH, 0), (unit - 1).clip(0, REACH)
        rises = below * self.slopes[0] + above * self.slopes[1]
        doubt = np.hypot(rises / 2, above - below)
        return rises.sum(1), np.sqrt(np.square(doubt).sum(1))


def _confirmed(slope: float, cells: np.ndarray, residual: np.ndarray) -> float:
    """The gentler of a column's overall slope and its slope near one edge, or 0 unless that one clearly agrees."""
    cells, residual = cells - cells.mean(), residual - residual.mean()
    weight = cells @ cells
    if weight < 1e-9:
        return 0.0
    local = slope + cells @ residual / weight
    agrees = local * np.sign(slope) > EVIDENCE * residual.std() / weight**0.5
    return min(slope, local, key=abs) if agrees else 0.0
