"""A fitted retrieval model: everything between encoded columns and predictions."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.special import softmax

from tabbench.backbones.weights import Network, backbone_name
from tabbench.progress import progress
from tabbench.retrieval.adapter import Adapter, Precision
from tabbench.retrieval.copies import Copies
from tabbench.retrieval.ensemble import Ensemble
from tabbench.retrieval.features import MANY_LEVELS
from tabbench.retrieval.finetune import History, Trainer
from tabbench.retrieval.histpfn_adapter import HistPFNAdapter
from tabbench.retrieval.level import Level
from tabbench.retrieval.one_hot import OneHot
from tabbench.retrieval.recipes import Recipe
from tabbench.retrieval.support import Member, Rows, draw_members
from tabbench.retrieval.tabpfn_adapter import TabPFNAdapter

ADAPTERS: dict[str, type[Adapter]] = {"histpfn": HistPFNAdapter, "tabpfn": TabPFNAdapter}
CHUNK_ROWS = 65_536  # queries whose outputs are in memory at once


@dataclass(frozen=True)
class Fitted:
    """All that was learned from a table, but for the network's weights."""

    adapter: Adapter
    pool: Rows
    members: list[Member]
    copies: Copies | None
    history: History
    half_precision: bool
    one_hot: OneHot | None = None
    level: Level | None = None


def fit_table_(
    network: Network,
    x: np.ndarray,
    y: np.ndarray,
    *,
    levels: np.ndarray,
    groups: np.ndarray | None,
    times: np.ndarray | None,
    retrieval: int | None,
    recipe: Recipe,
    untrained_recipe: Recipe,
    device: torch.device,
    seed: int,
) -> Fitted:
    """Prepare the support and, if the recipe has steps, train `network` on it.

    If the starting weights are kept, `untrained_recipe` predicts, so that the result is exactly the in-context one.
    """
    # Separate streams, so that the support draws do not depend on how long training took.
    preparing, drawing, training = np.random.default_rng(seed).spawn(3)
    one_hot = OneHot.find(x) if recipe.merge_one_hot else None
    if one_hot is not None:
        x, levels = one_hot.read(x), one_hot.levels(levels)
    adapter, pool = ADAPTERS[backbone_name(network)].fit(
        _some_column(x), y, levels if len(levels) else np.zeros(1), recipe, preparing
    )
    copies = None
    if recipe.merge_copies:
        copies, kept = Copies.find(pool, preparing)
        pool, groups, times = pool[kept], *(None if each is None else each[kept] for each in (groups, times))
    n_levels = int(levels[levels <= MANY_LEVELS].max(initial=0))  # a larger category is read through its mean targets
    draw = min(len(pool), retrieval or len(pool)), pool.x.shape[1], n_levels
    recipe, untrained_recipe = recipe.for_draw(*draw), untrained_recipe.for_draw(*draw)
    history = History()
    if recipe.max_steps:
        precision = Precision.choose(recipe.half_precision, device)
        trainer = Trainer(adapter, pool, groups, times, retrieval, recipe, precision, training)
        history, adapter = trainer.train_(network.to(device))
    members = draw_members(
        pool, adapter.n_classes, retrieval, recipe if history.best_step else untrained_recipe, drawing
    )
    return Fitted(adapter, pool, members, copies, history, recipe.half_precision, one_hot)


def _some_column(x: np.ndarray) -> np.ndarray:
    """With no column that varies, a constant one lets the network predict from the targets alone."""
    return x if x.shape[1] else np.zeros((len(x), 1))


class Predictor:
    """A fitted model made ready on a device, with its support encoded."""

    def __init__(self, network: Network, fitted: Fitted, device: torch.device) -> None:
        self.fitted, self.adapter = fitted, fitted.adapter
        precision = Precision.choose(fitted.half_precision, device)
        ready = copy.deepcopy(network).to(device).requires_grad_(False)
        if precision.halved:  # once, where autocast would do it on every call
            for name, layer in ready.named_modules():
                if isinstance(layer, torch.nn.Linear) and name != "head":
                    layer.bfloat16()
        self.ensemble = Ensemble(ready, fitted.adapter, fitted.pool, fitted.members, precision)
        self.ensemble.warm()
        self.stored = fitted.copies.regions.group(fitted.pool.x) if fitted.copies else {}

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        return self._in_chunks(x, lambda outputs, _: softmax(outputs, axis=1))

    def values(self, x: np.ndarray) -> np.ndarray:
        return self._levelled(self._in_chunks(x, self.adapter.values))

    def values_and_quantiles(self, x: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        adapter = self.adapter
        assert isinstance(adapter, HistPFNAdapter)
        both = self._in_chunks(
            x, lambda out, rows: np.c_[adapter.values(out, rows), adapter.quantiles(out, rows, levels)]
        )
        return self._levelled(both[:, 0]), both[:, 1:]

    def match_level(self, x: np.ndarray, y: np.ndarray, seed: int) -> Fitted:
        """Finish fitting a regressor, which takes its predictions for the training rows."""
        self.fitted = replace(self.fitted, level=Level.fit(x, y, self.values, np.random.default_rng(seed)))
        return self.fitted

    def _levelled(self, values: np.ndarray) -> np.ndarray:
        return values if self.fitted.level is None else self.fitted.level.applied(values)

    def _in_chunks(self, x: np.ndarray, finish: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        # Each chunk encodes again the contexts that are not kept, so there are then fewer and larger chunks.
        size = CHUNK_ROWS if self.ensemble.is_all_cached else 16 * CHUNK_ROWS
        chunks = progress(np.split(x, range(size, len(x), size)), "Predicting", unit="chunk")
        read = _some_column if self.fitted.one_hot is None else self.fitted.one_hot.read
        return np.concatenate([finish(self._outputs(rows), rows) for rows in map(read, chunks)])

    def _outputs(self, x: np.ndarray) -> np.ndarray:
        features = self.adapter.features(x)
        outputs = self.ensemble.outputs(features).numpy()
        if n_bad := (~np.isfinite(outputs)).any(axis=1).sum():
            raise FloatingPointError(f"The network overflowed on {n_bad:,} of {len(x):,} rows. Check its checkpoint.")
        if (copies := self.fitted.copies) is None:
            return outputs
        originals = copies.originals(self.fitted.pool, features, self.stored)
        is_copy = originals >= 0
        known, guess = self.fitted.pool.y[originals[is_copy], None], outputs[is_copy]
        if self.adapter.n_classes:
            certain = known == np.arange(self.adapter.n_classes)
            outputs[is_copy] = np.log(copies.doubt * softmax(guess, axis=1) + (1 - copies.doubt) * certain + 1e-300)
        else:
            outputs[is_copy] = known + copies.doubt**0.5 * (guess - known)
        return outputs
