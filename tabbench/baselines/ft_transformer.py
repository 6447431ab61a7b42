"""The FT-Transformer of Gorishniy et al. (2021): attention across one token per column."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from tabbench.baselines.base import Classifier, Regressor, settings
from tabbench.baselines.layers import CategoryEmbeddings, Dropout, GatedFeedForward, attend, uniform_parameter
from tabbench.baselines.neural import NeuralBaseline
from tabbench.errors import InputError, unknown
from tabbench.products import Linear

_SHARING = ("headwise", "key-value")


@settings
class _FTTransformerBaseline(NeuralBaseline):
    layers: int = 3
    width: int = 192  # rounded down to a multiple of `heads`
    hidden_factor: float = 4 / 3
    heads: int = 8
    attention_dropout: float = 0.2
    hidden_dropout: float = 0.1
    residual_dropout: float = 0.0
    kv_compression: bool = True  # a square linear map across the tokens of keys and of values
    kv_compression_sharing: str = "headwise"  # one map each; "key-value" is one for both
    learning_rate: float = 1e-4
    weight_decay: float = 1e-5
    reduce_on_plateau: bool = False

    def _network(self, n_numbers: int, levels: Sequence[int], outputs: int) -> nn.Module:
        if self.kv_compression_sharing not in _SHARING:
            raise unknown("kv_compression_sharing", self.kv_compression_sharing, _SHARING)
        if self.width < self.heads:
            raise InputError(f"width={self.width} is too small for heads={self.heads}. Give each head at least 1.")
        return FTTransformer(n_numbers, levels, outputs, self)


@settings
class FTTransformerClassifier(Classifier, _FTTransformerBaseline):
    """A transformer over each row's columns."""


@settings
class FTTransformerRegressor(Regressor, _FTTransformerBaseline):
    """A transformer over each row's columns."""

    transform_target: bool = True


class FTTransformer(nn.Module):
    def __init__(self, n_numbers: int, levels: Sequence[int], outputs: int, config: _FTTransformerBaseline) -> None:
        super().__init__()
        width = config.width - config.width % config.heads
        n_columns = n_numbers + len(levels)
        self.class_token = uniform_parameter(width, fan_in=width)
        self.directions = uniform_parameter(n_numbers, width, fan_in=width)
        self.embeddings = CategoryEmbeddings(levels, width)
        self.column_bias = uniform_parameter(n_columns, width, fan_in=width)
        self.blocks = nn.ModuleList(
            _Block(width, n_columns + 1, config, first=index == 0, last=index == config.layers - 1)
            for index in range(config.layers)
        )
        self.head = nn.Sequential(nn.LayerNorm(width), nn.ReLU(), Linear(width, outputs))

    def forward(self, numbers: Tensor, codes: Tensor) -> Tensor:
        columns = torch.cat([numbers[..., None] * self.directions, self.embeddings(codes)], dim=1) + self.column_bias
        x = torch.cat([self.class_token.expand(len(columns), 1, -1), columns], dim=1)  # (rows, tokens, width)
        for block in self.blocks:
            x = block(x)
        return self.head(x[:, 0])


class _Block(nn.Module):
    def __init__(self, width: int, n_tokens: int, config: _FTTransformerBaseline, first: bool, last: bool) -> None:
        super().__init__()
        self.heads = config.heads
        self.n_updated = 1 if last else n_tokens  # the head reads only the class token
        self.attention_norm = nn.Identity() if first else nn.LayerNorm(width)
        self.query, self.key, self.value, self.out = (Linear(width, width) for _ in range(4))
        for layer in (self.query, self.key, self.value, self.out):
            nn.init.zeros_(layer.bias)
        self.key_map = self.value_map = None
        if config.kv_compression:
            self.key_map = self.value_map = uniform_parameter(n_tokens, n_tokens, fan_in=n_tokens)
            if config.kv_compression_sharing == "headwise":
                self.value_map = uniform_parameter(n_tokens, n_tokens, fan_in=n_tokens)
        self.attention_dropout = Dropout(config.attention_dropout)
        self.feed_norm = nn.LayerNorm(width)
        self.feed = GatedFeedForward(width, int(width * config.hidden_factor), torch.relu, config.hidden_dropout)
        self.residual_dropout = Dropout(config.residual_dropout)

    def forward(self, x: Tensor) -> Tensor:
        normed = self.attention_norm(x)
        key, value = self.key(normed), self.value(normed)
        if self.key_map is not None and self.value_map is not None:
            key = torch.bmm(self.key_map.expand(len(x), -1, -1), key)
            value = torch.bmm(self.value_map.expand(len(x), -1, -1), value)
        mixed = attend(self.query(normed[:, : self.n_updated]), key, value, self.heads, self.attention_dropout)
        x = x[:, : self.n_updated] + self.residual_dropout(self.out(mixed))
        return x + self.residual_dropout(self.feed(self.feed_norm(x)))
