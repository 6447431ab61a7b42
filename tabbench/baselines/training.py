"""The training loop of all four networks."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tabbench.errors import InputError
from tabbench.progress import progress


class Rows(NamedTuple):
    numbers: Tensor  # (rows, numerical columns), float32
    codes: Tensor  # (rows, categorical columns), int64
    target: Tensor  # (rows,): int64 class codes or float32 values

    def take(self, indices: Tensor) -> Rows:
        return Rows(*(part[indices] for part in self))


@dataclass(frozen=True)
class Schedule:
    learning_rate: float
    weight_decay: float
    batch_size: int
    eval_batch_size: int
    max_epochs: int
    patience: int  # epochs in a row without progress that end training
    tolerance: float  # the share by which the held-back loss must fall to count as progress
    reduce_on_plateau: bool


def train(network: nn.Module, rows: Rows, held: Rows, schedule: Schedule) -> list[float]:
    """Leaves the network with the weights of its lowest held-back loss, and returns that loss for each epoch."""
    optimiser = torch.optim.AdamW(
        network.parameters(), lr=schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
    )
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, factor=0.2, patience=30, min_lr=2e-5)
    state = network.state_dict()
    best_state = {name: torch.empty_like(tensor) for name, tensor in state.items()}
    curve: list[float] = []
    to_beat, misses = math.inf, 0
    for _ in progress(range(schedule.max_epochs), type(network).__name__, unit="epoch"):
        training_loss = _epoch(network, optimiser, rows, schedule.batch_size)
        if not math.isfinite(training_loss):
            break
        if schedule.reduce_on_plateau:
            plateau.step(training_loss)
        loss = _loss(forward(network, held.numbers, held.codes, schedule.eval_batch_size), held.target).item()
        # One held-back row can overflow while training is sound, so that is only an epoch without progress.
        loss = math.inf if math.isnan(loss) else loss
        if loss < min(curve, default=math.inf):
            for name, tensor in state.items():
                best_state[name].copy_(tensor)
        curve.append(loss)
        to_beat, misses = (loss * (1 - schedule.tolerance), 0) if loss < to_beat else (to_beat, misses + 1)
        if misses >= schedule.patience:
            break
    if min(curve, default=math.inf) == math.inf:
        raise InputError(f"{type(network).__name__} diverged: no epoch had a finite loss. Lower learning_rate.")
    network.load_state_dict(best_state)
    return curve


def _epoch(network: nn.Module, optimiser: torch.optim.Optimizer, rows: Rows, batch_size: int) -> float:
    network.train()
    n_rows = len(rows.target)
    batches = torch.randperm(n_rows).to(rows.target.device).split(batch_size)
    if len(batches[-1]) == 1 and len(batches[0]) > 1:
        # Batch normalisation is undefined on one row, so that row joins the batch before it.
        batches = (*batches[:-2], torch.cat(batches[-2:]))
    total = torch.zeros((), device=rows.target.device)
    for indices in batches:
        batch = rows.take(indices)
        loss = _loss(network(batch.numbers, batch.codes), batch.target)
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        total += loss.detach() * len(indices)
    return total.item() / n_rows


def _loss(output: Tensor, target: Tensor) -> Tensor:
    return F.mse_loss(output[:, 0], target) if target.is_floating_point() else F.cross_entropy(output, target)


@torch.no_grad()
def forward(network: nn.Module, numbers: Tensor, codes: Tensor, batch_size: int) -> Tensor:
    network.eval()
    batches = zip(numbers.split(batch_size), codes.split(batch_size), strict=True)
    return torch.cat([network(*batch) for batch in batches])
