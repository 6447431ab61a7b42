"""SAINT (Somepalli et al., 2021), without pretraining: attention across columns, then across a batch's rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tabbench.baselines.base import Classifier, Regressor, settings
from tabbench.baselines.layers import CategoryEmbeddings, GatedFeedForward, attend, uniform_parameter
from tabbench.baselines.neural import NeuralBaseline
from tabbench.baselines.training import Schedule
from tabbench.products import Linear

# The weights grow with the square of width times columns, so the benchmark narrows the network on wide tables.
_WIDE_COLUMNS, _WIDE_WIDTH, _WIDE_BATCH_SIZE = 50, 8, 64


@settings
class _SAINTBaseline(NeuralBaseline):
    layers: int = 3
    width: int = 128
    heads: int = 4
    dropout: float = 0.1
    learning_rate: float = 3e-5
    batch_size: int = 128
    eval_batch_size: int = 128  # rows that attend to each other at prediction
    patience: int = 11
    reduce_on_plateau: bool = False

    def _network(self, n_numbers: int, levels: Sequence[int], outputs: int) -> nn.Module:
        wide = n_numbers + len(levels) >= _WIDE_COLUMNS
        return SAINT(n_numbers, levels, outputs, min(self.width, _WIDE_WIDTH) if wide else self.width, self)

    def _schedule(self, n_columns: int) -> Schedule:
        return replace(
            super()._schedule(n_columns),
            batch_size=_WIDE_BATCH_SIZE if n_columns >= _WIDE_COLUMNS else self.batch_size,
            eval_batch_size=self.eval_batch_size,
            tolerance=0.0,
        )

    def _fifth(self, strata: np.ndarray) -> np.ndarray:
        return np.arange(int(0.8 * len(strata)), len(strata))


@settings
class SAINTClassifier(Classifier, _SAINTBaseline):
    """A row's prediction depends on the other rows of its batch, by design."""


@settings
class SAINTRegressor(Regressor, _SAINTBaseline):
    """A row's prediction depends on the other rows of its batch, by design."""


class SAINT(nn.Module):
    def __init__(self, n_numbers: int, levels: Sequence[int], outputs: int, width: int, config: _SAINTBaseline) -> None:
        super().__init__()
        n_tokens = 1 + len(levels) + n_numbers
        self.class_token = nn.Parameter(torch.empty(width).normal_())
        self.embeddings = CategoryEmbeddings(levels, width, normal=True)
        self.number_nets = _NumberNets(n_numbers, width)
        self.across_columns = nn.ModuleList(_Block(width, 16, width, config) for _ in range(config.layers))
        # The head reads only the class token, so the last layer computes no other.
        self.across_rows = nn.ModuleList(
            _Block(width * n_tokens, 64, width if index == config.layers - 1 else width * n_tokens, config)
            for index in range(config.layers)
        )
        self.binary = outputs == 2
        self.head = nn.Sequential(Linear(width, 1000), nn.ReLU(), Linear(1000, 1 if self.binary else outputs))

    def forward(self, numbers: Tensor, codes: Tensor) -> Tensor:
        n_rows, width = len(numbers), len(self.class_token)
        tokens = [self.class_token.expand(n_rows, 1, -1), self.embeddings(codes), self.number_nets(numbers)]
        x = torch.cat(tokens, dim=1)  # (rows, tokens, width)
        for across_columns, across_rows in zip(self.across_columns, self.across_rows, strict=True):
            x = across_columns(x).view(1, n_rows, -1)  # the batch as one sequence of rows
            x = across_rows(x).view(n_rows, -1, width)
        output = self.head(x[:, 0])
        # Cross-entropy on (0, logit) is binary cross-entropy on the logit.
        return F.pad(output, (1, 0)) if self.binary else output


class _NumberNets(nn.Module):
    """A separate 1 -> 100 -> width ReLU network for each numerical column, all run at once."""

    def __init__(self, n_numbers: int, width: int, hidden: int = 100) -> None:
        super().__init__()
        self.in_weight = uniform_parameter(n_numbers, 1, hidden, fan_in=1)
        self.in_bias = uniform_parameter(n_numbers, 1, hidden, fan_in=1)
        self.out_weight = uniform_parameter(n_numbers, hidden, width, fan_in=hidden)
        self.out_bias = uniform_parameter(n_numbers, 1, width, fan_in=hidden)

    def forward(self, numbers: Tensor) -> Tensor:
        hidden = (numbers.T[..., None] * self.in_weight + self.in_bias).relu()  # (columns, rows, hidden)
        return torch.baddbmm(self.out_bias, hidden, self.out_weight).transpose(0, 1)


class _Block(nn.Module):
    """Attention, then GEGLU. As in the authors' code, each adds its output to its *normalised* input."""

    def __init__(self, width: int, head_size: int, outputs: int, config: _SAINTBaseline) -> None:
        super().__init__()
        self.heads, self.outputs = config.heads, outputs
        self.attention_norm, self.feed_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv = Linear(width, 3 * config.heads * head_size, bias=False)
        self.out = Linear(config.heads * head_size, width)
        self.feed = GatedFeedForward(width, 4 * width, F.gelu, config.dropout, outputs)

    def forward(self, x: Tensor) -> Tensor:
        x = self.attention_norm(x)
        query, key, value = self.qkv(x).chunk(3, dim=-1)
        x = self.feed_norm(x + self.out(attend(query, key, value, self.heads)))
        return x[..., : self.outputs] + self.feed(x)
