"""The one prediction path: each member routes a query to a region, whose context is encoded once and kept."""

import logging
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import psutil
import torch

from tabbench.backbones.weights import Network
from tabbench.errors import InputError
from tabbench.progress import progress
from tabbench.retrieval.adapter import Adapter, Precision
from tabbench.retrieval.support import Member, Rows
from tabbench.retrieval.threads import side_by_side

QUERY_ROWS = {"cpu": 1024, "cuda": 32_768}  # answered at once
# Batches are padded to a multiple of this. Products then take the same path for one row as for many.
PADDING = 32
CACHE_SHARE = 0.6  # of the free memory, for contexts
ROW_COST = 2000  # a row's work outside attention, in support rows attended to

Place = tuple[int, int]  # a member's number, and one of its regions

log = logging.getLogger(__name__)


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        held_back = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + held_back
    return psutil.virtual_memory().available


class Ensemble:
    """Members' outputs, averaged. Contexts that do not fit in `cache_bytes` are encoded again for each call."""

    def __init__(
        self,
        network: Network,
        adapter: Adapter,
        pool: Rows,
        members: list[Member],
        precision: Precision,
        cache_bytes: int | None = None,
    ) -> None:
        self.network, self.adapter, self.pool, self.members, self.precision = network, adapter, pool, members, precision
        self.supports = {
            (number, region): rows
            for number, member in enumerate(members)
            for region, rows in member.supports(pool).items()
        }
        self.query_rows = QUERY_ROWS[precision.device.type]
        self.contexts: dict[Place, Any] = {}

        free = free_bytes(precision.device)
        room = CACHE_SHARE * free if cache_bytes is None else cache_bytes
        self.cached: list[Place] = []
        for place, rows in self.supports.items():
            size = adapter.context_bytes(network, len(rows), members[place[0]].view, 2 if precision.halved else 4)
            if size > free:
                raise InputError(
                    f"A context of {len(rows):,} support rows needs {size / 1e9:.1f} GB, and {free / 1e9:.1f} GB "
                    f"is free on {precision.device}. Lower retrieval."
                )
            if size <= room:
                self.cached.append(place)
                room -= size
        self.is_all_cached = len(self.cached) == len(self.supports)

    def warm(self) -> None:
        """Encode the contexts that fit in memory."""
        encoded = self._each(self._encode, {place: len(self.supports[place]) for place in self.cached})
        try:
            self.contexts.update(progress(encoded, "Reading the support", len(self.cached), unit="region"))
        except torch.OutOfMemoryError:
            self._shrink()
        if not self.is_all_cached:
            log.warning("The support does not fit in memory, so each prediction call reads part of it again.")

    def outputs(self, x: np.ndarray) -> torch.Tensor:
        """The mean outputs for rows of features, in float64 on the CPU."""
        while True:
            try:
                return self._mean_outputs(x)
            except torch.OutOfMemoryError:
                if not self.contexts and self.query_rows <= PADDING:
                    raise
                self._shrink()

    def _shrink(self) -> None:
        """After a GPU ran out of memory: keep half of the contexts, and answer half as many rows at once."""
        self.contexts = dict(list(self.contexts.items())[: len(self.contexts) // 2])
        self.query_rows = max(PADDING, self.query_rows // 2)
        self.is_all_cached = False

    def _encode(self, place: Place) -> Any:
        support = self.pool[self.supports[place]]
        with torch.no_grad(), self.precision.applied():
            return self.adapter.encode(self.network, support, self.pool, self.members[place[0]].view)

    def _answer(self, place: Place, x: np.ndarray) -> torch.Tensor:
        context, parts = self.contexts.get(place) or self._encode(place), []
        with torch.no_grad(), self.precision.applied():
            for batch in np.split(x, range(self.query_rows, len(x), self.query_rows)):
                padded = np.pad(batch, ((0, -len(batch) % PADDING), (0, 0)), mode="edge")
                parts.append(self.adapter.answer(self.network, context, padded)[: len(batch)].cpu())
        return torch.cat(parts)

    def _mean_outputs(self, x: np.ndarray) -> torch.Tensor:
        asked = {
            (number, region): rows
            for number, member in enumerate(self.members)
            for region, rows in member.regions.group(x).items()
        }
        n_rows = {
            place: len(rows) + (0 if place in self.contexts else len(self.supports[place]))
            for place, rows in asked.items()
        }
        total = None
        for place, outputs in self._each(lambda place: self._answer(place, x[asked[place]]), n_rows):
            total = outputs.new_zeros(len(x), outputs.shape[1], dtype=torch.float64) if total is None else total
            total[asked[place]] += outputs
        assert total is not None
        return total / len(self.members)

    def _each(self, work: Callable[[Place], Any], n_rows: dict[Place, int]) -> Iterator[tuple[Place, Any]]:
        """Do the work of passing so many rows through each context."""
        if self.precision.device.type != "cpu" or max(n_rows.values(), default=0) <= PADDING:
            return ((place, work(place)) for place in n_rows)
        costs = {place: count * (len(self.supports[place]) + ROW_COST) for place, count in n_rows.items()}
        return side_by_side(work, costs)
