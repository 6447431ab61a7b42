"""The paper's preprocessing and outputs for TabPFN, as in the code that produced its Table 1."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
import torch.nn.functional as fn
from torch import Tensor

from tabbench.backbones import tabpfn
from tabbench.columns.knots import fit_knots, quantile_transformer
from tabbench.errors import InputError
from tabbench.retrieval.adapter import as_batch
from tabbench.retrieval.recipes import Recipe
from tabbench.retrieval.support import Rows, View

_LIMITS = tabpfn.Config()


@dataclass(frozen=True)
class Gaussianiser:
    """scikit-learn's quantile transform to a normal distribution, kept as plain numbers."""

    quantiles: np.ndarray  # (levels, columns)

    @classmethod
    def fit(cls, x: np.ndarray) -> Self:
        return cls(fit_knots(x) if x.shape[1] else x[:0])

    def forward(self, x: np.ndarray) -> np.ndarray:
        return quantile_transformer(self.quantiles, "normal").transform(x) if x.shape[1] else x

    def inverse(self, z: np.ndarray) -> np.ndarray:
        return quantile_transformer(self.quantiles, "normal").inverse_transform(z)


@dataclass(frozen=True)
class _Context:
    layers: tabpfn.Context
    mean: np.ndarray
    spread: np.ndarray


@dataclass(frozen=True)
class TabPFNAdapter:
    n_classes: int
    numerical: np.ndarray  # category codes stay as they are
    columns: Gaussianiser
    target: Gaussianiser | None

    @classmethod
    def fit(
        cls, x: np.ndarray, y: np.ndarray, levels: np.ndarray, recipe: Recipe, rng: np.random.Generator
    ) -> tuple[Self, Rows]:
        n_classes = 0 if y.dtype.kind == "f" else int(y.max()) + 1
        for count, limit, what in ((x.shape[1], _LIMITS.features, "columns"), (n_classes, _LIMITS.classes, "classes")):
            if count > limit:
                raise InputError(f"The table has {count} {what} and tabpfn takes {limit}. Use backbone=histpfn.")
        target = None if n_classes else Gaussianiser.fit(y[:, None])
        adapter = cls(n_classes, levels == 0, Gaussianiser.fit(x[:, levels == 0]), target)
        return adapter, Rows(adapter.features(x), target.forward(y[:, None])[:, 0].astype(np.float32) if target else y)

    def features(self, x: np.ndarray) -> np.ndarray:
        x = x.copy()
        x[:, self.numerical] = self.columns.forward(x[:, self.numerical])
        return x.astype(np.float32)

    def encode(self, network: tabpfn.TabPFN, support: Rows, pool: Rows, view: View, training: bool = False) -> _Context:
        present = np.ma.masked_invalid(pool.x)
        mean, spread = present.mean(0).filled(0), present.std(0).filled(0)
        spread[spread == 0] = 1
        layers = network.encode(as_batch((support.x - mean) / spread, network), as_batch(support.y, network))
        return _Context(layers, mean, spread)

    def answer(self, network: tabpfn.TabPFN, context: _Context, x: np.ndarray) -> Tensor:
        """The first outputs are the classes' logits; for regression, the first is the gaussianised target."""
        outputs = network.answer(context.layers, as_batch((x - context.mean) / context.spread, network))
        return outputs[0, :, : self.n_classes or 1].float()

    def loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        return fn.cross_entropy(outputs, y, reduction="none") if self.n_classes else (outputs[:, 0] - y).square()

    def held_loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        """For regression, the squared error in the target's own units."""
        if self.target is None:
            return self.loss(outputs, y)
        guess, truth = (self.target.inverse(z.double().numpy()) for z in (outputs, y[:, None]))
        return torch.from_numpy(guess - truth)[:, 0].square()

    def calibrated(self, outputs: np.ndarray, y: np.ndarray) -> Self:
        return self

    def values(self, outputs: np.ndarray, x: np.ndarray) -> np.ndarray:
        assert self.target is not None
        return self.target.inverse(outputs)[:, 0]

    def context_bytes(self, network: tabpfn.TabPFN, n_rows: int, view: View, item_bytes: int) -> int:
        return network.config.layers * network.config.width * 2 * n_rows * item_bytes
