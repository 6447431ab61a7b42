"""Search curves averaged over tables, against trials or against seconds."""

from typing import NamedTuple

import numpy as np

from tabbench.report.blocks import Cells
from tabbench.report.entries import Entry
from tabbench.report.results import Results
from tabbench.report.scales import Scale
from tabbench.report.selection import MAX_TRIALS, Search, simulate, within_budgets

BUDGETS = 30


class Curve(NamedTuple):
    x: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


def _curve(x: np.ndarray, repeats: np.ndarray) -> Curve:
    low, high = np.quantile(repeats, [0.1, 0.9], axis=0)
    return Curve(x, repeats.mean(axis=0), low, high)


def _simulations(
    results: Results, entry: Entry, cells: Cells, scale: Scale, same_length: bool
) -> list[list[tuple[np.ndarray, np.ndarray]]]:
    """`simulate` for each table and seed. A curve never runs past the number of trials that were made."""

    def length(search: Search) -> int:
        return min(1 + search.n_random, MAX_TRIALS)

    searches = {case: results.searches[entry][case] for case in cells}
    shortest = min(length(search) for found in searches.values() for search in found)
    rng = np.random.default_rng(0)
    return [
        [
            simulate(search, scale.apply(case, search.test_on(folds)), shortest if same_length else length(search), rng)
            for search in searches[case]
            if set(folds) <= set(search.folds)
        ]
        for case, folds in cells.items()
    ]


def by_trials(results: Results, entry: Entry, cells: Cells, scale: Scale) -> Curve:
    tables = _simulations(results, entry, cells, scale, same_length=True)
    repeats = np.mean([np.mean([scores for scores, _ in seeds], axis=0) for seeds in tables], axis=0)
    return _curve(np.arange(1, repeats.shape[1] + 1), repeats)


def by_seconds(results: Results, entry: Entry, cells: Cells, scale: Scale) -> Curve:
    """Every table gets the same budget, from the slowest default run's up; x is the median of what they spend."""
    tables = _simulations(results, entry, cells, scale, same_length=False)
    spent = [seconds for seeds in tables for _, seconds in seeds]
    least, most = max(each[0, 0] for each in spent), max(each.max() for each in spent)
    budgets = np.geomspace(max(least, 1e-3), max(most, 1e-3), BUDGETS)
    # The first point is the default run on every table, as in the curve against trials.
    budgets = np.r_[0.0, budgets]
    scores, seconds = np.stack(
        [np.mean([within_budgets(*run, budgets) for run in seeds], axis=0) for seeds in tables], 1
    )
    return _curve(np.median(seconds, axis=0).mean(axis=0), scores.mean(axis=0))
