"""Layers that the four networks share. Each computes what its torch namesake does, faster on a CPU."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tabbench.products import Linear


class Dropout(nn.Dropout):
    """Torch's CPU generator takes as long as the layer before it, so masks are cut from NumPy's raw bits."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and x.is_cpu and 0 < self.p < 1):
            return super().forward(x)
        generator = np.random.SFC64(int(torch.randint(2**62, ())))
        draws = generator.random_raw(x.numel() // 4 + 1).view(np.uint16)[: x.numel()]
        mask = (draws >= int(self.p * 2**16)) * np.float32(1 / (1 - self.p))
        return x * torch.from_numpy(mask).view(x.shape)


class GatedFeedForward(nn.Module):
    """ReGLU or GEGLU, dropout, and a linear layer back to the width (or to its first `outputs` entries)."""

    def __init__(
        self, width: int, hidden: int, activation: Callable[[Tensor], Tensor], dropout: float, outputs: int = 0
    ) -> None:
        super().__init__()
        self.value, self.gate = Linear(width, hidden), Linear(width, hidden)
        self.activation = activation
        self.dropout = Dropout(dropout)
        self.out = Linear(hidden, outputs or width)

    def forward(self, x: Tensor) -> Tensor:
        return self.out(self.dropout(self.value(x) * self.activation(self.gate(x))))


def attend(query: Tensor, key: Tensor, value: Tensor, heads: int, dropout: Dropout | None = None) -> Tensor:
    """Multi-head attention on (batch, tokens, heads * head size)."""
    query, key, value = (part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in (query, key, value))
    rate = dropout.p if dropout is not None and dropout.training else 0.0
    if dropout is not None and rate and query.is_cpu:
        # The fused CPU kernel has no dropout. Softmax runs down the columns: rows this short do not vectorise.
        weights = (key @ query.mT / math.sqrt(query.shape[-1])).softmax(dim=-2)
        mixed = dropout(weights).mT @ value
    else:
        mixed = F.scaled_dot_product_attention(query, key, value, dropout_p=rate)
    return mixed.transpose(1, 2).flatten(2)


def uniform_parameter(*shape: int, fan_in: int) -> nn.Parameter:
    """Drawn as a linear layer's weights are: Kaiming-uniform with a = sqrt(5)."""
    bound = 1 / math.sqrt(fan_in)
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


class CategoryEmbeddings(nn.Module):
    """Codes (rows, columns) -> (rows, columns, width). A column's last code stands for missing and unseen values."""

    offsets: Tensor

    def __init__(self, levels: Sequence[int], width: int, normal: bool = False) -> None:
        super().__init__()
        ends = np.cumsum([0, *levels])
        self.register_buffer("offsets", torch.tensor(ends[:-1]))
        self.weight = uniform_parameter(int(ends[-1]), width, fan_in=width)
        with torch.no_grad():
            if normal:
                self.weight.normal_()
            # Training may never meet the last code, and then a random vector would be noise at prediction.
            self.weight[torch.tensor(ends[1:] - 1)] = 0

    def forward(self, codes: Tensor) -> Tensor:
        return F.embedding(codes + self.offsets, self.weight)


class FlatInput(nn.Module):
    """A row's numbers, followed by the embeddings of its categories."""

    def __init__(self, n_numbers: int, levels: Sequence[int], embedding_width: int) -> None:
        super().__init__()
        self.embeddings = CategoryEmbeddings(levels, embedding_width)
        self.width = n_numbers + len(levels) * embedding_width

    def forward(self, numbers: Tensor, codes: Tensor) -> Tensor:
        return torch.cat([numbers, self.embeddings(codes).flatten(1)], dim=1)
