"""A retrieval transformer whose rows also exchange information with per-column histograms.

Shapes: B tables, S support rows, N query rows, F columns, K bins per column, D row width, H heads.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as fn
from torch import Tensor, nn

from tabbench.backbones.bins import BIN_FEATURES, RANK_FEATURES, Bins, mid_rank, rank_features
from tabbench.backbones.kernels import attend, join_heads, split_heads
from tabbench.backbones.membership import Membership

MAX_CLASSES = 10
MAX_COLUMNS = 128
QUANTILES = 63
TARGET_LIMIT = 15.0  # standard deviations; targets are clamped to it in pretraining and after
GATES = 8
BIN_HEAD_WIDTH = 32

Adjust = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Config:
    width: int = 256
    heads: int = 4
    layers: int = 6
    hidden: int = 768
    bin_width: int = 128


@dataclass(frozen=True)
class Context:
    """All that a query needs from the support rows."""

    regression: Tensor  # (B,)
    bins: Bins
    layers: list[tuple[Tensor, Tensor, Tensor]]  # the bins' table (B, F*K, D), keys and values (B, H, S, D/H)


def norm(x: Tensor) -> Tensor:
    """Scale to unit root mean square. `vector_norm` reads x once, where `rms_norm` on a CPU copies it twice."""
    length = torch.linalg.vector_norm(x, dim=-1, keepdim=True, dtype=torch.float32)
    return x * torch.rsqrt(length.square() / x.shape[-1] + 1e-6)


class FeedForward(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.up = nn.Linear(width, 2 * hidden, bias=False)
        self.down = nn.Linear(hidden, width, bias=False)
        nn.init.zeros_(self.down.weight)

    def forward(self, x: Tensor) -> Tensor:
        # Two products, since element-wise work on the strided halves of one is several times as slow.
        normed = norm(x)
        gate, value = (fn.linear(normed, half) for half in self.up.weight.chunk(2))
        return x + self.down(fn.silu(gate) * value)


class Histogram(nn.Module):
    """Averages the support rows into each column's bins, and makes the table that rows read their bins from."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.collect = nn.Linear(config.width, config.bin_width, bias=False)
        self.qkv = nn.Linear(config.bin_width, 3 * config.bin_width, bias=False)
        self.mix = nn.Linear(config.bin_width, config.bin_width, bias=False)
        self.feed = FeedForward(config.bin_width, 2 * config.bin_width)
        self.gate = nn.Linear(config.bin_width, GATES)
        self.own = nn.Linear(config.bin_width, config.width, bias=False)
        self.common = nn.Linear(config.bin_width, config.width, bias=False)
        for layer in (self.mix, self.gate, self.common):
            nn.init.zeros_(layer.weight)

    def forward(self, rows: Tensor, member: Membership, state: Tensor, column_keys: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the table (B, F*K, D) and the bins' new state (B, F, K, bin width)."""
        written = self.collect(norm(rows)).float()
        sums = member.write(written - written.mean(1, keepdim=True))
        state = state + (2 * sums / (member.counts[..., None] + 2)).view(state.shape)

        # The bins of one column attend to each other.
        q, k, v = self.qkv(norm(state)).flatten(0, 1).unflatten(-1, (3, -1, BIN_HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
        mixed = join_heads(attend(q, k.contiguous(), v.contiguous())).view(state.shape)
        state = self.feed(state + self.mix(mixed))

        normed = norm(state)
        own = self.own(normed).unflatten(-1, (GATES, -1)) * fn.softplus(self.gate(normed))[..., None]
        return (own.flatten(-2) * column_keys[:, None] + self.common(normed)).flatten(1, 2), state


class Retrieval(nn.Module):
    """Rows attend to support rows, never to a query row."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.heads = config.heads
        self.q, self.k, self.v, self.out = (nn.Linear(config.width, config.width, bias=False) for _ in range(4))
        self.sharpen = nn.Parameter(torch.full((config.heads, 1, 1), 0.15))
        self.feed = FeedForward(config.width, config.hidden)
        self.k.weight.data.copy_(self.q.weight)  # starts out as a similarity kernel
        nn.init.zeros_(self.out.weight)

    def remember(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        normed = norm(rows)
        values = split_heads(self.v(normed), self.heads)
        keys = norm(split_heads(self.k(normed), self.heads))
        # Attention ignores a shift of all keys. Without it scores reach 200, where bfloat16 rounds to whole numbers.
        return (keys - keys.mean(2, keepdim=True)).to(values.dtype).contiguous(), values.contiguous()

    def forward(self, rows: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        sharpness = (self.sharpen * math.log(keys.shape[2] / 512)).exp()
        queries = (split_heads(self.q(norm(rows)), self.heads) * sharpness).to(values.dtype)
        return self.feed(rows + self.out(join_heads(attend(queries, keys, values))))


class HistPFN(nn.Module):
    """Outputs per query row: 10 class logits, then the mean and 63 quantiles of the standardised target."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.column_keys = nn.Parameter(torch.randn(MAX_COLUMNS, config.width).sign())
        self.embed_bin = nn.Linear(BIN_FEATURES, config.bin_width)
        self.embed_class = nn.Parameter(0.5 * torch.randn(MAX_CLASSES, config.width))
        self.embed_value = nn.Linear(RANK_FEATURES + 1, config.width)
        self.embed_query = nn.Parameter(0.1 * torch.randn(2, config.width))
        histograms = [Histogram(config) for _ in range(config.layers)]
        self.histograms = nn.ModuleList(histograms)
        self.retrievals: Any = nn.ModuleList(Retrieval(config) for _ in range(config.layers))
        self.head = nn.Linear(config.width, MAX_CLASSES + 1 + QUANTILES)
        nn.init.zeros_(self.head.weight)
        for later in histograms[1:]:
            later.own.weight.data *= 0.1

    def _embed_targets(self, y: Tensor, regression: Tensor) -> Tensor:
        rank = mid_rank(y.sort(-1).values, y.contiguous(), y.shape[1])
        value = self.embed_value(torch.cat([rank_features(rank), y[..., None]], -1))
        label = fn.embedding(y.masked_fill(regression[:, None], 0).long(), self.embed_class)
        return torch.where(regression[:, None, None], value.float(), label)

    def encode(self, x: Tensor, y: Tensor, regression: Tensor, n_bins: int, adjust: Adjust | None = None) -> Context:
        """Read the support: x (B, S, F), NaN where missing, and y (B, S), class indices or standardised targets.

        `adjust` changes the entries (B, F, K, D) that rows read from their bins, given the bins' counts (B, F, K).
        """
        _, n_support, n_columns = x.shape
        bins = Bins.fit(x, n_bins)
        member = bins.place(x)
        counts = member.counts.view(-1, n_columns, n_bins)
        state = self.embed_bin(bins.describe(counts, n_support)).float()
        column_keys = self.column_keys[:n_columns] / n_columns**0.5
        rows = self._embed_targets(y, regression)

        layers = []
        for histogram, retrieval in zip(self.histograms, self.retrievals, strict=True):
            table, state = histogram(rows, member, state, column_keys)
            if adjust is not None:
                table = adjust(table.unflatten(1, (n_columns, n_bins)), counts).flatten(1, 2)
            rows = rows + member.read(table)
            keys, values = retrieval.remember(rows)
            layers.append((table, keys, values))
            if len(layers) < self.config.layers:  # nothing reads the support rows after the last layer
                rows = retrieval(rows, keys, values)
        return Context(regression, bins, layers)

    def answer(self, context: Context, x: Tensor) -> Tensor:
        """Outputs (B, N, 74) for query rows x (B, N, F). No query row sees another."""
        member = context.bins.place(x)
        rows = self.embed_query[context.regression.long(), None]
        for retrieval, (table, keys, values) in zip(self.retrievals, context.layers, strict=True):
            rows = retrieval(rows + member.read(table), keys, values)
        with torch.autocast(x.device.type, enabled=False):
            return self.head(norm(rows))


def quantile_levels() -> Tensor:
    return torch.arange(1, QUANTILES + 1) / (QUANTILES + 1)


def value_loss(outputs: Tensor, y: Tensor) -> Tensor:
    """Per-row regression loss on the last 64 outputs: Huber on the mean plus pinball on the quantiles."""
    mean, quantiles = outputs[..., -QUANTILES - 1], outputs[..., -QUANTILES:]
    levels = quantile_levels().to(y.device)
    error = y[..., None] - quantiles
    pinball = torch.maximum(levels * error, (levels - 1) * error).mean(-1)
    return 3 * pinball + 0.5 * fn.huber_loss(mean, y, reduction="none", delta=3.0)
