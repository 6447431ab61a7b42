"""Normalisation as the paper does it: (score - low) / (high - low) per table, floored at 0 and never capped."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tabbench.report.blocks import Cells, shared_cells
from tabbench.report.entries import METRICS, PAPER_BASELINES, Case, Entry
from tabbench.report.published import published_bounds
from tabbench.report.results import Results

LOW_QUANTILE = {"classification": 0.1, "regression": 0.5}
# Under the first size a table gets no bounds. Under the second its best run is still well short of a long search's.
SMALLEST_POOL = 20
TRUSTED_POOL = 200


@dataclass(frozen=True)
class Scale:
    name: str
    bounds: dict[Case, tuple[float, float]] | None = None  # None: raw scores
    pool_sizes: dict[Case, int] = field(default_factory=dict)

    def covers(self, case: Case) -> bool:
        return self.bounds is None or case in self.bounds

    def within(self, cells: Cells) -> Cells:
        return {case: folds for case, folds in cells.items() if self.covers(case)}

    def apply(self, case: Case, scores: np.ndarray | float) -> np.ndarray:
        low, high = (0, 1) if self.bounds is None else self.bounds[case]
        return np.maximum((np.asarray(scores) - low) / (high - low), 0)

    def scores(self, results: Results, entry: Entry, cells: Cells) -> np.ndarray:
        """One value per table: folds are averaged before the floor."""
        return np.array([self.apply(case, results.score(entry, case, folds)) for case, folds in cells.items()])

    def trusted(self, cases: Iterable[Case]) -> bool:
        return all(self.pool_sizes.get(case, TRUSTED_POOL) >= TRUSTED_POOL for case in cases if self.covers(case))

    def title(self, cases: Iterable[Case]) -> str:
        return self.name + ("" if self.trusted(cases) else ", too small to trust")


def raw_scale(task: str) -> Scale:
    return Scale(f"raw {METRICS[task]}" + (", floored at 0" if task == "regression" else ""))


@dataclass(frozen=True)
class Scales:
    published: Scale
    pool: Scale

    def main(self, task: str, cases: list[Case]) -> Scale:
        """Published bounds where there are any; else a pool that is large enough, on most tables; else raw scores."""
        if any(map(self.published.covers, cases)):
            return self.published
        if 2 * sum(map(self.pool.covers, cases)) > len(cases) and self.pool.trusted(cases):
            return self.pool
        return raw_scale(task)


def _own_pool(results: Results, case: Case) -> np.ndarray:
    """The test score of every run of the paper's seven baselines, on the folds that they all have."""
    members = [entry for entry in results.entries if entry.model in PAPER_BASELINES and results.folds(entry, case)]
    folds = shared_cells(results, members, [case]).get(case)
    if not folds:
        return np.empty(0)
    scores = [results.score(entry, case, folds) for entry in members if not entry.searched]
    for entry in members:
        for search in results.searches.get(entry, {}).get(case, []):
            if set(folds) <= set(search.folds):
                scores.extend(search.test_on(folds)[search.has_default :])
    return np.array(scores)


def _pool_scale(name: str, pools: dict[Case, np.ndarray]) -> Scale:
    bounds = {}
    for case, scores in pools.items():
        if len(scores) >= SMALLEST_POOL:
            low, high = np.quantile(scores.clip(min=0), [LOW_QUANTILE[case.task], 1])
            if high > low:
                bounds[case] = float(low), float(high)
    return Scale(name, bounds, {case: len(scores) for case, scores in pools.items()})


def make_scales(results: Results, pool: pd.DataFrame | None = None) -> Scales:
    """Both scales. `pool` is the published one; without it the pool is the baseline runs in `results`."""
    full, bounds = [case for case in results.cases if case.as_published], published_bounds()
    shipped = Scale("published bounds", {case: bounds[case.key] for case in full if case.key in bounds})
    if pool is None:
        return Scales(shipped, _pool_scale("own pool", {case: _own_pool(results, case) for case in results.cases}))
    pools = {key: scores.to_numpy() for key, scores in pool.groupby(["suite", "dataset"]).test}
    return Scales(shipped, _pool_scale("published pool", {case: pools[case.key] for case in full if case.key in pools}))
