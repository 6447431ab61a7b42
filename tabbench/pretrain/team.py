"""The processes that torchrun started, or this one alone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
import torch.distributed as dist
from torch import Tensor

from tabbench.devices import resolve_device
from tabbench.errors import InputError


@dataclass(frozen=True)
class Team:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Whether this is the process that validates, reports and writes."""
        return self.rank == 0

    @property
    def hardware(self) -> str:
        name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else "CPU process"
        return f"{self.size} x {name}"

    def mean(self, values: Tensor) -> Tensor:
        if self.size > 1:
            dist.all_reduce(values)
            values /= self.size
        return values

    def largest(self, *numbers: float) -> list[float]:
        """Each number's maximum over the processes. Clocks and signals differ between them; decisions must not."""
        values = torch.tensor(numbers, dtype=torch.float64)  # on the CPU, so that no GPU is waited for
        if self.size > 1:
            dist.all_reduce(values, dist.ReduceOp.MAX)
        return values.tolist()

    def wait(self) -> None:
        """For the leader to finish a chore, which would otherwise count as part of the others' next step."""
        self.largest(0)


@contextmanager
def join_team(device_name: str) -> Iterator[Team]:
    device = resolve_device(device_name)
    size = int(os.environ.get("WORLD_SIZE", 1)) if "LOCAL_RANK" in os.environ else 1
    if device.type == "cuda":
        if size > 1 and device.index is not None:
            raise InputError(f"Under torchrun each process takes a GPU of its own. Use device=cuda, not {device}.")
        device = resolve_device(f"cuda:{os.environ['LOCAL_RANK'] if size > 1 else device.index or 0}")
        torch.cuda.set_device(device)
        torch.set_float32_matmul_precision("high")
        torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for every shape
    if size == 1:
        yield Team(device)
        return
    dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    try:
        yield Team(device, dist.get_rank(), size)
    finally:
        dist.destroy_process_group()
