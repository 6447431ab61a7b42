"""Repeated training rows.

Copies make the target look free of noise to the network, which then trusts every near neighbour too much. So it
reads one row of each set of copies, and a query that is itself a copy is answered from that row.

Rows that are equal by chance, as in a table of a few categories, are evidence and must stay. The two kinds differ
in their targets: copies agree far better than a row agrees with its next neighbour.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tabbench.retrieval.regions import Regions
from tabbench.retrieval.support import Rows

NEIGHBOURS = 8  # a row has fewer copies than this
CLOSE = 0.2  # a copy's distance, as a share of that of the next neighbour
AGREEMENT = 0.15  # the most that copies' targets differ, as a share of what next neighbours' do
SURPRISE = 2  # rows with a copy, per row with a neighbour up to twice as far; chance gives at most 1
FEWEST_SHARE = 0.02  # of the rows must have a copy
FEWEST_ROWS = 10
PROBE_ROWS = 512
REGION_ROWS = 12_000  # rows are compared within regions of this size
BATCH_ROWS = 512


@dataclass(frozen=True)
class Copies:
    """How to recognise a copy of a row of the merged table."""

    spread: np.ndarray  # of each column
    regions: Regions
    radius: np.ndarray  # per row
    doubt: float  # the share of the network's answer that a copy keeps

    @classmethod
    def find(cls, table: Rows, rng: np.random.Generator) -> tuple[Self | None, np.ndarray]:
        """Returns the rows to keep as well, which are all of them if the table has no copies."""
        everything = np.arange(len(table))
        if len(table) < 2 * FEWEST_ROWS:
            return None, everything
        spread = np.nan_to_num(table.x).std(0) + np.float32(1e-6)
        regions = Regions.fit(table.x, table.y, REGION_ROWS, rng, greedy=True)
        parts = [rng.permutation(rows)[: 4 * REGION_ROWS] for rows in regions.group(table.x).values()]
        probe = _Pairs.among(table, spread, parts[:8], PROBE_ROWS // len(parts[:8]))
        if probe.doubt(table.y) > AGREEMENT:
            return None, everything
        pairs = _Pairs.among(table, spread, parts, None)
        doubt = pairs.doubt(table.y)
        if doubt > AGREEMENT:
            return None, everything

        agree = (
            _difference(table.y, pairs.row, pairs.copy)
            <= AGREEMENT * _difference(table.y, pairs.row, pairs.other).mean()
        )
        links = coo_array((np.ones(agree.sum()), (pairs.row[agree], pairs.copy[agree])), (len(table),) * 2)
        kept = np.sort(np.unique(connected_components(links, directed=False)[1], return_index=True)[1])
        radius = np.minimum(CLOSE * pairs.clearance, 1.5 * np.quantile(pairs.distance, 0.9) + 1e-6)
        radius[pairs.row[~agree]] = 0  # copies that contradict each other answer nothing
        return cls(spread, regions, radius[kept], doubt), kept

    def originals(self, table: Rows, x: np.ndarray, stored: dict[int, np.ndarray]) -> np.ndarray:
        """For each query, the row of the merged table that it is a copy of, or -1. `stored` is its rows by region."""
        found = np.full(len(x), -1)
        for region, asked in self.regions.group(x).items():
            if (rows := stored.get(region)) is not None:
                distance, nearest = _nearest(_points(x[asked], self.spread), _points(table.x[rows], self.spread), 1)
                match = rows[nearest[:, 0]]
                found[asked] = np.where(distance[:, 0] < self.radius[match], match, -1)
        return found


@dataclass(frozen=True)
class _Pairs:
    """Rows with a neighbour that is much closer than the next, `other`."""

    row: np.ndarray
    copy: np.ndarray
    other: np.ndarray
    distance: np.ndarray
    clearance: np.ndarray  # per row of the table, the distance to the nearest row that is not its copy
    n_searched: int
    n_almost: int  # rows whose nearest neighbour is up to twice too far to be a copy

    @classmethod
    def among(cls, table: Rows, spread: np.ndarray, parts: list[np.ndarray], most: int | None) -> Self:
        """Search for the first `most` rows of each part."""
        found, clearance, n_almost = [], np.zeros(len(table), np.float32), 0
        for rows in parts:
            points = _points(table.x[rows], spread)
            distance, nearest = _nearest(points[:most], points, min(NEIGHBOURS + 1, len(rows)))
            # The row itself comes first or among its exact copies; the last jump in distance ends the copies.
            jumps = distance[:, :-1] < CLOSE * distance[:, 1:]
            last = (jumps * np.arange(jumps.shape[1])).max(1)
            places = np.arange(len(last))
            n_almost += int(((last == 0) & (distance[:, 1] < 2 * CLOSE * distance[:, 2])).sum())
            clearance[rows[:most]] = distance[places, last + 1] * jumps.any(1)
            is_copy = (
                (np.arange(nearest.shape[1]) <= last[:, None]) & (nearest != places[:, None]) & (last > 0)[:, None]
            )
            row, rank = np.nonzero(is_copy)
            found.append((rows[row], rows[nearest[row, rank]], rows[nearest[row, last[row] + 1]], distance[row, rank]))
        row, copy, other, distance = (np.concatenate(each) for each in zip(*found, strict=True))
        return cls(row, copy, other, distance, clearance, sum(len(rows[:most]) for rows in parts), n_almost)

    def doubt(self, y: np.ndarray) -> float:
        """How much the pairs' targets differ, as a share of what next neighbours' do; 1 without enough evidence."""
        apart = _difference(y, self.row, self.other)
        fewest = max(FEWEST_ROWS, FEWEST_SHARE * self.n_searched, SURPRISE * self.n_almost)
        if len(np.unique(self.row)) < fewest or not apart.any():
            return 1.0
        # One typical disagreement is added, so that a few lucky pairs do not pass for copies.
        return float((_difference(y, self.row, self.copy).sum() + apart[apart > 0].mean()) / apart.sum())


def _difference(y: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.square(y[first] - y[second]) if y.dtype.kind == "f" else (y[first] != y[second]).astype(float)


def _points(x: np.ndarray, spread: np.ndarray) -> torch.Tensor:
    """A missing cell is close to missing cells only."""
    return torch.from_numpy(np.nan_to_num(x / spread, nan=-5.0))


def _nearest(queries: torch.Tensor, points: torch.Tensor, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Distances and places of each query's nearest points, closest first."""
    lengths, distances, places = points.square().sum(1), [], []
    for batch in queries.split(BATCH_ROWS):
        rough = torch.addmm(lengths, batch, points.T, alpha=-2)
        near = rough.topk(min(count + 3, len(points)), largest=False).indices
        # The quick form cancels to about 1e-3; exact copies need the plain one.
        distance, order = (points[near] - batch[:, None]).norm(dim=2).sort(stable=True)
        distances.append(distance[:, :count])
        places.append(near.gather(1, order[:, :count]))
    return torch.cat(distances).numpy(), torch.cat(places).numpy()
