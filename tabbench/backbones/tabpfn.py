"""The paper's network, TabPFN v1: a linear row embedding and a post-norm transformer over rows.

Shapes: B tables, S support rows, N query rows, D row width, H heads.
"""

from dataclasses import dataclass
from typing import Any

import torch.nn.functional as fn
from torch import Tensor, nn

from tabbench.backbones.kernels import attend, join_heads, split_heads
from tabbench.products import Linear

Context = list[tuple[Tensor, Tensor]]  # per layer, the support's keys and values (B, H, S, D/H)


@dataclass(frozen=True)
class Config:
    width: int = 512
    heads: int = 4
    layers: int = 12
    hidden: int = 1024
    features: int = 100
    classes: int = 10


class Layer(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.heads = config.heads
        self.q, self.k, self.v, self.out = (Linear(config.width, config.width) for _ in range(4))
        self.linear1, self.linear2 = Linear(config.width, config.hidden), Linear(config.hidden, config.width)
        self.norm1, self.norm2 = nn.LayerNorm(config.width), nn.LayerNorm(config.width)
        for part in (self.q, self.k, self.v):
            nn.init.xavier_uniform_(part.weight, gain=0.5**0.5)  # torch's bound for the three stacked in one matrix
            nn.init.zeros_(part.bias)
        for weight in (*self.out.parameters(), *self.linear2.parameters()):
            nn.init.zeros_(weight)

    def remember(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        return split_heads(self.k(rows), self.heads), split_heads(self.v(rows), self.heads)

    def forward(self, rows: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        found = join_heads(attend(split_heads(self.q(rows), self.heads), keys, values))
        rows = self.norm1(rows + self.out(found))
        return self.norm2(rows + self.linear2(fn.gelu(self.linear1(rows))))


class TabPFN(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.encoder = nn.Linear(config.features, config.width)
        self.y_encoder = nn.Linear(1, config.width)
        self.layers: Any = nn.ModuleList(Layer(config) for _ in range(config.layers))
        self.decoder = nn.Sequential(
            Linear(config.width, config.hidden), nn.GELU(), nn.Linear(config.hidden, config.classes)
        )

    def _embed(self, x: Tensor) -> Tensor:
        """Scale x (B, N, F) by features / F, pad it with zeros and embed it. A missing cell reads as 0."""
        n_columns, features = x.shape[-1], self.config.features
        return self.encoder(fn.pad(x.nan_to_num(0.0) * (features / n_columns), (0, features - n_columns)))

    def encode(self, x: Tensor, y: Tensor) -> Context:
        """Read the support: standardised x (B, S, F), and y (B, S) as real numbers (the paper's equation 1)."""
        rows = self._embed(x) + self.y_encoder(y[..., None])
        context = []
        for layer in self.layers:
            context.append(layer.remember(rows))
            if len(context) < self.config.layers:  # nothing reads the support rows after the last layer
                rows = layer(rows, *context[-1])
        return context

    def answer(self, context: Context, x: Tensor) -> Tensor:
        """Outputs (B, N, 10) for query rows x (B, N, F), embedded without a label (equation 2)."""
        rows = self._embed(x)
        for layer, (keys, values) in zip(self.layers, context, strict=True):
            rows = layer(rows, keys, values)
        return self.decoder(rows)
