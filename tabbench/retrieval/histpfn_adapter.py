"""Preprocessing and outputs for histpfn."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import torch
import torch.nn.functional as fn
from scipy.special import ndtri
from torch import Tensor

from tabbench.backbones import histpfn
from tabbench.backbones.histpfn import MAX_CLASSES, TARGET_LIMIT
from tabbench.retrieval.adapter import as_batch
from tabbench.retrieval.balance import Balance
from tabbench.retrieval.features import Features, as_numbers
from tabbench.retrieval.pair_search import find_pairs
from tabbench.retrieval.pairs import Pairs
from tabbench.retrieval.quantiles import at_scores, corrected, measure_cover
from tabbench.retrieval.recipes import Recipe
from tabbench.retrieval.scaling import sample_rows
from tabbench.retrieval.support import Rows, View
from tabbench.retrieval.target import TargetScale
from tabbench.retrieval.trend import Trend


@dataclass(frozen=True)
class _Context:
    view: View
    passes: list[histpfn.Context]  # one, unless there are more classes than the network has outputs
    mean: float = 0.0  # of a regression target in this support
    spread: float = 1.0


@dataclass(frozen=True)
class HistPFNAdapter:
    n_classes: int
    columns: Features
    target: TargetScale | None
    trend: Trend | None
    cover: np.ndarray | None = None  # of a trained network's intervals
    balance: Balance | None = None
    pairs: Pairs | None = None

    @classmethod
    def fit(
        cls, x: np.ndarray, y: np.ndarray, levels: np.ndarray, recipe: Recipe, rng: np.random.Generator
    ) -> tuple[Self, Rows]:
        target, y = TargetScale.fit(y) if y.dtype.kind == "f" else (None, y)
        columns, features = Features.fit(x, y, levels, rng)
        numerical = np.intersect1d(np.flatnonzero(levels == 0), columns.kept)
        room = min(recipe.pairs, histpfn.MAX_COLUMNS - features.shape[1])
        pairs = find_pairs(x, numerical, features, as_numbers(y), room, rng.spawn(1)[0])
        table = Rows(_with_pairs(features, pairs, x), y)
        if target is None:
            return cls(int(y.max()) + 1, columns, None, None, balance=Balance.fit(table.x), pairs=pairs), table
        low, high = np.fmin.reduce(x)[numerical], np.fmax.reduce(x)[numerical]
        sample = sample_rows(len(x), rng)
        rest = y[sample] if pairs is None else pairs.left_for_trend(x[sample], y[sample])
        trend = Trend.fit(x[sample], rest, numerical, low, high)
        return cls(0, columns, target, trend, balance=Balance.fit(table.x), pairs=pairs), table

    def features(self, x: np.ndarray) -> np.ndarray:
        return _with_pairs(self.columns.read(x), self.pairs, x)

    def encode(
        self, network: histpfn.HistPFN, support: Rows, pool: Rows, view: View, training: bool = False
    ) -> _Context:
        x = as_batch(support.x[:, view.columns], network)
        regression = torch.full((1,), not self.n_classes, device=x.device)
        adjust = None if self.balance is None else partial(self.balance.applied, view.columns)
        encode = partial(network.encode, x, regression=regression, n_bins=view.bins, adjust=adjust)
        if self.n_classes:
            # One pass, with the other classes merged, is enough to learn from.
            labels = self._labels(view)[: 1 if training else None, support.y]
            return _Context(view, [encode(as_batch(y, network)) for y in labels])
        mean, spread = float(support.y.mean()), view.sign * (float(support.y.std()) + 1e-6)
        y = as_batch(((support.y - mean) / spread).clip(-TARGET_LIMIT, TARGET_LIMIT), network)
        return _Context(view, [encode(y)], mean, spread)

    def _labels(self, view: View) -> np.ndarray:
        """Each class's label (passes, classes). Past ten classes, a pass tells nine of them from all the others."""
        if self.n_classes <= MAX_CLASSES:
            return view.classes[None]
        n_passes = -(-self.n_classes // (MAX_CLASSES - 1))
        label, own_pass = np.divmod(view.classes, n_passes)
        return np.where(own_pass == np.arange(n_passes)[:, None], label + 1, 0)

    def answer(self, network: histpfn.HistPFN, context: _Context, x: np.ndarray) -> Tensor:
        """Log-probabilities, or the mean and quantiles of the standardised target."""
        batch = as_batch(x[:, context.view.columns], network)
        passes = [network.answer(each, batch)[0] for each in context.passes]
        if not self.n_classes:
            mean, quantiles = (passes[0][:, MAX_CLASSES:] * context.spread + context.mean).tensor_split([1], 1)
            return torch.cat([mean, quantiles.flip(1) if context.spread < 0 else quantiles], 1)
        result = None
        for outputs, labels in zip(passes, torch.as_tensor(self._labels(context.view)), strict=False):
            scores = outputs[:, : int(labels.max()) + 1].log_softmax(1)[:, labels.to(batch.device)]
            result = scores if result is None else torch.where(labels.to(batch.device) > 0, scores, result)
        assert result is not None
        return result

    def loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        return fn.nll_loss(outputs, y, reduction="none") if self.n_classes else histpfn.value_loss(outputs, y)

    def held_loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        return self.loss(outputs.log_softmax(1) if self.n_classes else outputs, y)

    def calibrated(self, outputs: np.ndarray, y: np.ndarray) -> Self:
        return self if self.n_classes else replace(self, cover=measure_cover(outputs[:, 1:], y))

    def values(self, outputs: np.ndarray, x: np.ndarray) -> np.ndarray:
        assert self.target is not None and self.trend is not None
        outputs = outputs + self.trend.beyond(x)[0][:, None]
        # The mean of a logarithm is not the logarithm of the mean; the quantiles hold on either scale.
        return (
            self.target.inverse(outputs[:, 1:]).mean(1)
            if self.target.logarithmic
            else self.target.inverse(outputs[:, 0])
        )

    def quantiles(self, outputs: np.ndarray, x: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Ordered quantiles (rows, levels) in the target's units."""
        assert self.target is not None and self.trend is not None
        scores = ndtri(levels)
        found = at_scores(outputs[:, 1:], scores if self.cover is None else corrected(scores, self.cover))
        rise, doubt = self.trend.beyond(x)
        return self.target.inverse(found + rise[:, None] + doubt[:, None] * scores)

    def context_bytes(self, network: histpfn.HistPFN, n_rows: int, view: View, item_bytes: int) -> int:
        per_pass = 2 * n_rows * item_bytes + 4 * len(view.columns) * view.bins
        return network.config.layers * network.config.width * per_pass * len(self._labels(view))


def _with_pairs(features: np.ndarray, pairs: Pairs | None, x: np.ndarray) -> np.ndarray:
    return features if pairs is None else np.hstack([features, pairs.read(x)])
