"""Each row's weight in each bin: a matrix (B, N, F*K) with at most two non-zeros a cell."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as fn
from torch import Tensor


class DenseMembership:
    """The matrix in full. A GPU multiplies it faster than it gathers."""

    def __init__(self, index: Tensor, weight: Tensor, bins: int) -> None:
        device = index.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else weight.dtype
        self.matrix = weight.new_zeros(*index.shape[:2], bins, dtype=dtype).scatter_add_(-1, index, weight.to(dtype))
        self.counts = self.matrix.sum(1, dtype=torch.float32)

    def read(self, table: Tensor) -> Tensor:
        """Each row's weighted sum of its bins' entries: (B, F*K, D) -> (B, N, D)."""
        return self.matrix @ table

    def write(self, values: Tensor) -> Tensor:
        """Each bin's weighted sum of its rows' values: (B, N, D) -> (B, F*K, D)."""
        return (self.matrix.mT @ values).float()


class SparseMembership:
    """The same matrix as lists of its non-zeros, so that its cost does not grow with the number of bins."""

    def __init__(self, index: Tensor, weight: Tensor, bins: int) -> None:
        self.tables, self.bins = len(index), bins
        used = weight > 0
        index = index + bins * torch.arange(self.tables, device=index.device)[:, None, None]
        self.per_row = used.sum(-1).flatten()
        self.by_row = _Bags.of(index[used], weight[used], self.per_row)

    @cached_property
    def by_bin(self) -> _Bags:
        order = self.by_row.index.argsort(stable=True)
        sizes = self.by_row.index.bincount(minlength=self.tables * self.bins)
        return _Bags.of(torch.repeat_interleave(self.per_row)[order], self.by_row.weight[order], sizes)

    @cached_property
    def counts(self) -> Tensor:
        return self.by_row.index.bincount(self.by_row.weight, self.tables * self.bins).view(self.tables, -1)

    def read(self, table: Tensor) -> Tensor:
        return _SparseProduct.apply(table.flatten(0, 1).float(), self, False).unflatten(0, (self.tables, -1))

    def write(self, values: Tensor) -> Tensor:
        return _SparseProduct.apply(values.flatten(0, 1).float(), self, True).unflatten(0, (self.tables, -1))

    def multiply(self, x: Tensor, transposed: bool) -> Tensor:
        bags = self.by_bin if transposed else self.by_row
        return fn.embedding_bag(
            bags.index, x.detach().contiguous(), bags.starts, mode="sum", per_sample_weights=bags.weight
        )


Membership = DenseMembership | SparseMembership


@dataclass(frozen=True)
class _Bags:
    index: Tensor
    weight: Tensor
    starts: Tensor

    @classmethod
    def of(cls, index: Tensor, weight: Tensor, sizes: Tensor) -> _Bags:
        return cls(index.int(), weight, (sizes.cumsum(0) - sizes).int())


class _SparseProduct(torch.autograd.Function):
    """The gradient is the transposed product, which is several times faster than `embedding_bag`'s own."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, matrix: SparseMembership, transposed: bool) -> Tensor:
        ctx.matrix, ctx.transposed = matrix, transposed
        return matrix.multiply(x, transposed)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return ctx.matrix.multiply(gradients[0], not ctx.transposed), None, None
