"""The tabular ResNet of Gorishniy et al. (2021)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from tabbench.baselines.base import Classifier, Regressor, settings
from tabbench.baselines.layers import Dropout, FlatInput, GatedFeedForward
from tabbench.baselines.neural import NeuralBaseline
from tabbench.errors import unknown
from tabbench.products import Linear

_NORMS = {"batchnorm": nn.BatchNorm1d, "layernorm": nn.LayerNorm}


@settings
class _ResNetBaseline(NeuralBaseline):
    layers: int = 8
    width: int = 256
    hidden_factor: float = 2.0
    embedding_width: int = 128
    hidden_dropout: float = 0.2
    residual_dropout: float = 0.2
    normalization: str = "batchnorm"
    weight_decay: float = 1e-7

    def _network(self, n_numbers: int, levels: Sequence[int], outputs: int) -> nn.Module:
        if self.normalization not in _NORMS:
            raise unknown("normalization", self.normalization, _NORMS)
        return ResNet(FlatInput(n_numbers, levels, self.embedding_width), outputs, self)


@settings
class ResNetClassifier(Classifier, _ResNetBaseline):
    """Residual ReGLU blocks on gaussianised numbers and category embeddings."""


@settings
class ResNetRegressor(Regressor, _ResNetBaseline):
    """Residual ReGLU blocks on gaussianised numbers and category embeddings."""

    transform_target: bool = True


class ResNet(nn.Module):
    def __init__(self, flat: FlatInput, outputs: int, config: _ResNetBaseline) -> None:
        super().__init__()
        width, norm = config.width, _NORMS[config.normalization]
        self.flat = flat
        self.first = Linear(flat.width, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                norm(width),
                GatedFeedForward(width, int(width * config.hidden_factor), torch.relu, config.hidden_dropout),
                Dropout(config.residual_dropout),
            )
            for _ in range(config.layers)
        )
        self.head = nn.Sequential(norm(width), nn.ReLU(), Linear(width, outputs))

    def forward(self, numbers: Tensor, codes: Tensor) -> Tensor:
        x = self.first(self.flat(numbers, codes))
        for block in self.blocks:
            x = x + block(x)
            if not self.training:
                # With batch statistics frozen, each ReGLU squares an outlying row, until it would overflow to NaN.
                x = x.clamp(-1e6, 1e6)
        return self.head(x)
