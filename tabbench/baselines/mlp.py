"""The multilayer perceptron of Gorishniy et al. (2021)."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from tabbench.baselines.base import Classifier, Regressor, settings
from tabbench.baselines.layers import FlatInput
from tabbench.baselines.neural import NeuralBaseline
from tabbench.products import Linear


@settings
class _MLPBaseline(NeuralBaseline):
    layers: int = 4
    width: int = 256
    embedding_width: int = 128

    def _network(self, n_numbers: int, levels: Sequence[int], outputs: int) -> nn.Module:
        return MLP(FlatInput(n_numbers, levels, self.embedding_width), self.layers, self.width, outputs)


@settings
class MLPClassifier(Classifier, _MLPBaseline):
    """Equal-width ReLU layers on gaussianised numbers and category embeddings."""


@settings
class MLPRegressor(Regressor, _MLPBaseline):
    """Equal-width ReLU layers on gaussianised numbers and category embeddings."""

    transform_target: bool = True


class MLP(nn.Module):
    def __init__(self, flat: FlatInput, layers: int, width: int, outputs: int) -> None:
        super().__init__()
        self.flat = flat
        self.hidden = nn.ModuleList(Linear(*sizes) for sizes in pairwise([flat.width] + [width] * layers))
        self.head = Linear(width, outputs)

    def forward(self, numbers: Tensor, codes: Tensor) -> Tensor:
        x = self.flat(numbers, codes)
        for layer in self.hidden:
            x = layer(x).relu()
        return self.head(x)
