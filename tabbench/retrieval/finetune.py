"""Training a network on one table: fresh support/query splits, and early stopping on held-back rows."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count, islice

import numpy as np
import torch
from torch import Tensor

from tabbench.backbones.weights import Network
from tabbench.columns import holdout
from tabbench.progress import progress
from tabbench.retrieval.adapter import Adapter, Precision
from tabbench.retrieval.ensemble import Ensemble
from tabbench.retrieval.recipes import Recipe
from tabbench.retrieval.regions import random_region
from tabbench.retrieval.support import Rows, View, draw_members, draw_supports

FEWEST_HELD = 20  # fewer held-back rows cannot show that training beat the starting weights
SIZE_STEP = 320  # steps come in few sizes, since a CPU compiles and keeps its kernels for each
CHECK_ROWS = 16_000  # support rows read for one check, when the support is cut into regions


@dataclass(frozen=True)
class History:
    """The checks on the held-back rows, and the step whose weights were kept (0: the starting ones)."""

    steps: list[int] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    best_step: int = 0


@dataclass(frozen=True)
class Trainer:
    adapter: Adapter
    table: Rows
    groups: np.ndarray | None
    times: np.ndarray | None
    retrieval: int | None
    recipe: Recipe
    precision: Precision
    rng: np.random.Generator

    def train_(self, network: Network) -> tuple[History, Adapter]:
        """Leave the best weights in `network`. Returns the adapter that goes with them as well."""
        recipe = self.recipe
        kept, held = self._split(np.arange(len(self.table)), recipe.held_share)
        if len(held) < (FEWEST_HELD if recipe.start_competes else 1):
            return History(), self.adapter
        check = _Check(self, self.table[kept], self.table[held])
        learner = copy.deepcopy(network)
        averaged = copy.deepcopy(network) if recipe.averaging else learner
        optimiser = torch.optim.AdamW(
            learner.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True
        )
        plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(
            optimiser, factor=0.2, patience=recipe.plateau_patience or recipe.max_steps, min_lr=2e-5
        )
        stopping, adapter = _Stopping(recipe), self.adapter
        if recipe.start_competes:
            stopping.record(0, check.losses(check.outputs(network)))

        step = 0
        with progress(None, "Training", unit="step") as bar:
            for split in count(1):
                for support, pool, queries in islice(self._episodes(kept), recipe.max_steps - step):
                    step += 1
                    if step <= recipe.warmup_steps:
                        optimiser.param_groups[0]["lr"] = recipe.learning_rate * step / recipe.warmup_steps
                    self._step(learner, optimiser, support, pool, queries)
                    if averaged is not learner:
                        _follow_(averaged, learner, max(1 - recipe.averaging, 1 / step))
                    bar.update()
                is_last = step >= recipe.max_steps or split == recipe.max_splits
                if is_last or split % recipe.check_every == 0:
                    outputs = check.outputs(averaged)
                    if stopping.record(step, check.losses(outputs)):
                        network.load_state_dict(averaged.state_dict())
                        adapter = self.adapter.calibrated(outputs.numpy(), check.held.y)
                    plateau.step(stopping.losses[-1])
                    if is_last or stopping.is_done:
                        break
        return History(stopping.steps, stopping.losses, stopping.best_step), adapter

    def _split(self, rows: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
        aspects = (None if each is None else each[rows] for each in (self.table.classes, self.groups, self.times))
        kept, held = holdout(len(rows), share, self.rng, *aspects)
        return rows[kept], rows[held]

    def _episodes(self, rows: np.ndarray) -> Iterator[tuple[Rows, Rows, Rows]]:
        """The steps of one fresh split: the support, the pool that it was drawn from, and the queries."""
        recipe, rng = self.recipe, self.rng
        if self.times is not None:  # queries are the latest rows, so only a new end makes a new split
            rows = rows[self.times[rows] <= np.quantile(self.times[rows], rng.uniform(0.5, 1))]
        if recipe.step_rows is not None:
            if self.retrieval is not None:
                rows = rng.permutation(rows)[: int(self.retrieval / (1 - recipe.query_share))]
            if recipe.region_rows:  # a step looks like one of the contexts that will predict, thinned out
                rows = random_region(self.table.x, self.table.y, rows, rng.choice(recipe.region_rows), rng)
            size = len(rows) if len(rows) < 4 * SIZE_STEP else len(rows) // SIZE_STEP * SIZE_STEP
            rows = rng.permutation(rows)[: min(size, recipe.step_rows)]
        supporting, asked = self._split(rows, recipe.query_share)
        pool, asked, size = self.table[supporting], rng.permutation(asked), self.retrieval or len(rows)
        for start in range(0, len(asked), size):
            yield pool[draw_supports(pool, size, rng, count=1)[0]], pool, self.table[asked[start : start + size]]

    def _step(
        self, network: Network, optimiser: torch.optim.Optimizer, support: Rows, pool: Rows, queries: Rows
    ) -> None:
        adapter, recipe, rng = self.adapter, self.recipe, self.rng
        view = View.plain(support.x.shape[1], adapter.n_classes, int(rng.choice(recipe.bins)))
        with self.precision.applied():
            outputs = adapter.answer(network, adapter.encode(network, support, pool, view, training=True), queries.x)
        adapter.loss(outputs, torch.as_tensor(queries.y, device=outputs.device)).mean().backward()
        if recipe.clip_norm is not None:
            torch.nn.utils.clip_grad_norm_(network.parameters(), recipe.clip_norm, foreach=True)
        optimiser.step()
        optimiser.zero_grad()


@torch.no_grad()
def _follow_(averaged: Network, learner: Network, weight: float) -> None:
    torch._foreach_lerp_(list(averaged.parameters()), list(learner.parameters()), weight)


class _Check:
    """Predicts the held-back rows from the kept ones, with one member that is the same at every check."""

    def __init__(self, trainer: Trainer, pool: Rows, held: Rows) -> None:
        self.trainer, self.pool = trainer, pool
        self.members = draw_members(pool, trainer.adapter.n_classes, trainer.retrieval, trainer.recipe, trainer.rng, 1)
        # A large table is checked on some of its regions, so that a check's cost does not grow with the table.
        supports, asked = self.members[0].supports(pool), self.members[0].regions.group(held.x)
        regions: np.ndarray = trainer.rng.permutation(list(asked))
        sizes = np.array([len(supports[region]) for region in regions])
        rows = np.concatenate([asked[region] for region in regions[sizes.cumsum() - sizes < CHECK_ROWS]])
        self.held = held[trainer.rng.permutation(rows)[:CHECK_ROWS]]

    def outputs(self, network: Network) -> Tensor:
        trainer = self.trainer
        ensemble = Ensemble(network, trainer.adapter, self.pool, self.members, trainer.precision, cache_bytes=0)
        return ensemble.outputs(self.held.x)

    def losses(self, outputs: Tensor) -> Tensor:
        return self.trainer.adapter.held_loss(outputs.float(), torch.as_tensor(self.held.y)).double()


class _Stopping:
    """Which check was best, and whether to go on."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.steps: list[int] = []
        self.losses: list[float] = []
        self.start: Tensor | None = None
        self.best_step, self.best_loss = 0, math.inf
        self.to_beat, self.stalled = math.inf, 0

    def record(self, step: int, losses: Tensor) -> bool:
        """Note the held-back rows' losses, and say whether these weights are now the ones to keep."""
        loss = float(losses.mean())
        self.steps.append(step)
        self.losses.append(loss)
        if loss < self.to_beat - self.recipe.min_gain:
            self.to_beat, self.stalled = loss, 0
        else:
            self.stalled += 1
        is_best = loss < self.best_loss and self._beats_start(losses)
        if is_best:
            self.best_step, self.best_loss = step, loss
        if step == 0:
            self.start = losses
        return is_best

    def _beats_start(self, losses: Tensor) -> bool:
        """The lowest of several noisy checks is often luck, so the gain must stand out from its standard error."""
        if self.start is None:
            return True
        gains = self.start - losses
        return bool(gains.mean() > self.recipe.min_evidence * gains.std() / len(gains) ** 0.5)

    @property
    def is_done(self) -> bool:
        return self.stalled >= self.recipe.patience or not math.isfinite(self.losses[-1])
