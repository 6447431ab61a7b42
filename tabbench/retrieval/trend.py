"""Predictions beyond the training range, where the network sees only the nearest edge."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tabbench.retrieval.scaling import scaled

# The rows that must confirm a trend at one end of a column: at most this share of them, and of its range.
EDGE_ROWS, EDGE_RANGE = 0.25, 0.4
EVIDENCE = 4.0  # standard errors
WIDEST = 10.0  # a column whose range spans more standard deviations has tails, and a new extreme is no surprise
REACH = 3.0  # ranges beyond the edge at which a trend levels off
DOUBT_REACH = 10.0  # and at which intervals stop widening
TIED = 0.5  # a column is tied to the others if they leave less than this share of its standard deviation
FEWEST_ROWS = 10


@dataclass(frozen=True)
class Trend:
    """Per column that can have one, the slope of the target below and above the training range."""

    columns: np.ndarray
    low: np.ndarray
    span: np.ndarray
    slopes: np.ndarray  # (2, columns), per span, in standard deviations of the target
    centre: np.ndarray
    surprise: np.ndarray  # (columns, columns): centred cells -> what the others do not explain of a tied column
    tolerance: np.ndarray  # the most of that in an ordinary row

    @classmethod
    def fit(cls, x: np.ndarray, y: np.ndarray, columns: np.ndarray, low: np.ndarray, high: np.ndarray) -> Self:
        """Learn from a sample (x, y) of the training rows, whose `columns` run from `low` to `high`."""
        span = high / 2 - low / 2
        columns, low, span = (each[(span > 0) & (span < 1e300)] for each in (columns, low, 2 * span.clip(max=1e300)))
        unit = np.ma.masked_invalid(scaled(x[:, columns], low, span))
        centre = unit.mean(0).filled(0.5)
        unit = (unit - centre).filled(0)
        light = unit.std(0) * WIDEST > 1
        columns, low, span, centre, unit = columns[light], low[light], span[light], centre[light], unit[:, light]
        inverse = np.linalg.inv(unit.T @ unit + 1e-3 * np.eye(len(columns)))
        surprise = inverse / inverse.diagonal()
        unexplained = (unit @ surprise).std(0)
        slopes = np.zeros((2, len(columns)))
        overall = inverse @ (unit.T @ (y - y.mean()))
        residual = y - unit @ overall
        for column, (cells, slope) in enumerate(zip(unit.T, overall, strict=True)):
            first = min(np.quantile(cells, EDGE_ROWS), EDGE_RANGE - centre[column])
            last = max(np.quantile(cells, 1 - EDGE_ROWS), 1 - EDGE_RANGE - centre[column])
            for side, edge in enumerate((cells <= first, cells >= last)):
                slopes[side, column] = _confirmed(slope, cells[edge], residual[edge])
        is_tied = unexplained < TIED * unit.std(0)
        return cls(columns, low, span, slopes, centre, surprise * is_tied, EVIDENCE * unexplained)

    def beyond(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the trend's further rise, and the standard deviation of the doubt about it."""
        unit = scaled(x[:, self.columns], self.low, self.span).clip(-DOUBT_REACH, 1 + DOUBT_REACH)
        unit = np.where(np.isnan(unit), self.centre, unit)
        excess = unit - unit.clip(0, 1)
        slopes = np.where(excess < 0, *self.slopes)
        # Cells that run off while a column tied to them stays put are errors or placeholders, not a trend.
        allowed = self.tolerance + np.abs(excess).max(1, keepdims=True, initial=0) / 2
        is_credible = (np.abs((unit - self.centre) @ self.surprise) <= allowed).all(1, keepdims=True)
        rises = slopes * excess.clip(-REACH, REACH) * is_credible
        return rises.sum(1), np.linalg.norm(excess * np.hypot(slopes / 2, 1), axis=1)


def _confirmed(slope: float, cells: np.ndarray, residual: np.ndarray) -> float:
    """The gentler of a column's overall slope and its slope near one edge, or 0 unless that one clearly agrees."""
    if len(cells) < FEWEST_ROWS:
        return 0.0
    cells, residual = cells - cells.mean(), residual - residual.mean()
    weight = cells @ cells
    if weight < 1e-9:
        return 0.0
    local = slope + cells @ residual / weight
    agrees = local * np.sign(slope) > EVIDENCE * residual.std() / weight**0.5
    return min(slope, local, key=abs) if agrees else 0.0
