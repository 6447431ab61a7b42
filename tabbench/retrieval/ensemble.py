"""The one prediction path: each member routes a query to a region, whose context is encoded once and kept."""

import logging
from functools import reduce
from typing import Any

import numpy as np
import psutil
import torch

from tabbench.backbones.weights import Network
from tabbench.errors import InputError
from tabbench.progress import progress
from tabbench.retrieval.adapter import Adapter, Precision
from tabbench.retrieval.support import Member, Rows

QUERY_ROWS = {"cpu": 1024, "cuda": 32_768}  # answered at once
# Batches are padded to a multiple of this. Products then take the same path for one row as for many.
PADDING = 32
CACHE_SHARE = 0.6  # of the free memory, for contexts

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
        self.supports = [member.supports(pool) for member in members]
        self.query_rows = QUERY_ROWS[precision.device.type]
        self.contexts: dict[tuple[int, int], Any] = {}

        free = free_bytes(precision.device)
        room = CACHE_SHARE * free if cache_bytes is None else cache_bytes
        self.cached: list[tuple[int, int]] = []
        for number, (member, supports) in enumerate(zip(members, self.supports, strict=True)):
            for region, rows in supports.items():
                size = adapter.context_bytes(network, len(rows), member.view, 2 if precision.halved else 4)
                if size > free:
                    raise InputError(
                        f"A context of {len(rows):,} support rows needs {size / 1e9:.1f} GB, and {free / 1e9:.1f} GB "
                        f"is free on {precision.device}. Lower retrieval."
                    )
                if size <= room:
                    self.cached.append((number, region))
                    room -= size
        self.is_all_cached = len(self.cached) == sum(map(len, self.supports))

    def warm(self) -> None:
        """Encode the contexts that fit in memory."""
        try:
            for number, region in progress(self.cached, "Reading the support", unit="region"):
                self.contexts[number, region] = self._encode(number, region)
        except torch.OutOfMemoryError:
            self._shrink()
        if not self.is_all_cached:
            log.warning("The support does not fit in memory, so each prediction call reads part of it again.")

    def outputs(self, x: np.ndarray) -> torch.Tensor:
        """The mean outputs for rows of features, on the CPU."""
        while True:
            try:
                each = (self._member_outputs(number, x) for number in range(len(self.members)))
                return reduce(torch.add, each) / len(self.members)
            except torch.OutOfMemoryError:
                if not self.contexts and self.query_rows <= PADDING:
                    raise
                self._shrink()

    def _shrink(self) -> None:
        """After a GPU ran out of memory: keep half of the contexts, and answer half as many rows at once."""
        self.contexts = dict(list(self.contexts.items())[: len(self.contexts) // 2])
        self.query_rows = max(PADDING, self.query_rows // 2)
        self.is_all_cached = False

    def _encode(self, number: int, region: int) -> Any:
        support = self.pool[self.supports[number][region]]
        with torch.no_grad(), self.precision.autocast():
            return self.adapter.encode(self.network, support, self.pool, self.members[number].view)

    def _member_outputs(self, number: int, x: np.ndarray) -> torch.Tensor:
        groups = self.members[number].regions.group(x)
        parts = []
        for region, rows in groups.items():
            context = self.contexts.get((number, region)) or self._encode(number, region)
            with torch.no_grad(), self.precision.autocast():
                for start in range(0, len(rows), self.query_rows):
                    batch = rows[start : start + self.query_rows]
                    padded = np.pad(batch, (0, -len(batch) % PADDING), mode="edge")
                    parts.append(self.adapter.answer(self.network, context, x[padded])[: len(batch)].cpu())
        return torch.cat(parts)[np.concatenate(list(groups.values())).argsort()]
