"""Random draws and small tensor operations that the prior's parts share.

Shapes throughout the prior: B tables, N rows, F columns. New tensors go to torch's default device, and nothing is
ever read back from it, so that a GPU never waits.
"""

import math

import torch
from torch import Tensor, rand


def log_uniform(low: float, high: float, *shape: int) -> Tensor:
    return (rand(shape) * math.log(high / low)).exp() * low


def chance(probability: float | Tensor, *shape: int) -> Tensor:
    return rand(shape) < probability


def gumbel(*shape: int) -> Tensor:
    return -(-rand(shape).clamp(1e-9, 1 - 1e-7).log()).log()


def ranks(x: Tensor) -> Tensor:
    """Each entry's place, from 0, along the second axis."""
    return x.argsort(1).argsort(1)


def shuffled_first(marked: Tensor) -> Tensor:
    """An order (B, F) with the marked places first, shuffled."""
    return (rand(marked.shape) + 2 * ~marked).argsort(1)


def standardise(x: Tensor) -> Tensor:
    """Over the rows of each table."""
    spread, mean = torch.std_mean(x, 1, keepdim=True)
    return ((x - mean) / (spread + 1e-5)).clamp(-30, 30)


def take_columns(x: Tensor, index: Tensor) -> Tensor:
    """Columns `index` (B, M) of x (B, N, F)."""
    return x.gather(2, index[:, None].expand(-1, x.shape[1], -1))


def take_rows(x: Tensor, index: Tensor) -> Tensor:
    """Rows `index` (B, M) of x (B, N, F)."""
    return x.gather(1, index[..., None].expand(-1, -1, x.shape[2]))


def per_table(chosen: Tensor, these: Tensor, others: Tensor) -> Tensor:
    """`these` in the tables that `chosen` (B,) marks, and `others` in the rest."""
    return torch.where(chosen.view(-1, *[1] * (these.ndim - 1)), these, others)
