"""Which tables each step trains on. They follow from the seed and a few counters, so a resumed run meets the same."""

import math
import random
from dataclasses import dataclass

import torch

from tabbench.devices import seeded
from tabbench.pretrain import prior
from tabbench.pretrain.mechanisms import FEWEST_TABLES
from tabbench.pretrain.prior import Tables
from tabbench.pretrain.settings import Traits

WIDTHS = (2, 3, 4, 5, 6, 7, 8, 8, 10, 10, 12, 12, 14, 16, 16, 20, 20, 24, 24, 32, 32, 40, 48, 64, 100, 128)
# Until this share of the curriculum, tables have one of these numbers of rows.
CURRICULUM = (
    (0.12, (256, 512)),
    (0.55, (256, 512, 1024, 1024, 2048)),
    (0.8, (256, 1024, 2048, 2048, 4096, 8192)),
    (math.inf, (128, 512, 2048, 4096, 8192, 12288)),
)
LARGE_TABLES_FROM = CURRICULUM[1][0]  # where windows begin, and where a warm start joins the curriculum
TINY_ROWS, TINY_SUPPORTS = 128, (4, 6, 8, 12, 16, 24, 32, 48)
WINDOW_ROWS, WINDOW_CUTS, WINDOW_BINS = (3584, 5120, 7168), (1, 2, 3), (64, 96, 128)
SUPPORT_EIGHTHS = (5, 6, 6, 7)
FEWEST_PER_STEP, MOST_PER_STEP = 8, 384  # tables
MOST_BINS = 8192  # of a table's columns together; a GPU holds a matrix of rows by bins
STEPS_PER_ROUND = 12  # a call of the prior launches thousands of kernels, however few tables it makes


@dataclass(frozen=True)
class Batch:
    tables: Tables
    support: int  # the first rows of each table; the others are queries
    bins: int

    @property
    def tokens(self) -> int:
        """Rows and bins, which take about as much memory each."""
        count, rows, width = self.tables.x.shape
        return count * (rows + width * self.bins)


@dataclass(frozen=True)
class _Shape:
    rows: int
    cuts: int = 0
    tiny: bool = False

    @property
    def key(self) -> str:
        return f"{self.rows}/{self.cuts}/{self.tiny}"


class Batches:
    """Tables of one shape are made a round of steps at a time. Processes get the same shapes, and different tables."""

    def __init__(
        self, traits: Traits, step_rows: int, most_columns: int, seed: str, rank: int, device: torch.device
    ) -> None:
        self.traits, self.step_rows, self.most_columns = traits, step_rows, most_columns
        self.seed, self.rank, self.device = seed, rank, device
        self.served: dict[str, int] = {}  # batches so far, by shape: all the state that there is
        self._rounds: dict[str, list[Batch]] = {}

    def next(self, stage: float) -> Batch:
        """The next batch, at a share `stage` of the curriculum."""
        shape = self._choose_shape(stage)
        served = self.served.get(shape.key, 0)
        count = min(MOST_PER_STEP, self.step_rows // shape.rows)
        steps = max(STEPS_PER_ROUND >> shape.cuts, math.ceil(FEWEST_TABLES / count))
        number, place = divmod(served, steps)
        if place == 0 or shape.key not in self._rounds:
            self._rounds[shape.key] = self._make_round(shape, number, steps, count)
        self.served[shape.key] = served + 1
        return self._rounds[shape.key][place]

    def _choose_shape(self, stage: float) -> _Shape:
        rng = random.Random(f"{self.seed}/step {sum(self.served.values())}")
        longest = self.step_rows // FEWEST_PER_STEP
        if rng.random() < self.traits.tiny:
            return _Shape(min(longest, TINY_ROWS), tiny=True)
        if stage >= LARGE_TABLES_FROM and rng.random() < self.traits.window:
            return _Shape(min(longest, rng.choice(WINDOW_ROWS)), cuts=rng.choice(WINDOW_CUTS))
        return _Shape(min(longest, rng.choice(next(sizes for end, sizes in CURRICULUM if stage < end))))

    def _make_round(self, shape: _Shape, number: int, steps: int, count: int) -> list[Batch]:
        name = f"{self.seed}/{shape.key}/round {number}"
        rng = random.Random(name)
        widths = [min(self.most_columns, width) for width in rng.choices(WIDTHS, k=steps)]
        supports = TINY_SUPPORTS if shape.tiny else [shape.rows * eighths // 8 for eighths in SUPPORT_EIGHTHS]
        supports = rng.choices(supports, k=steps)
        per_table = torch.tensor([widths, supports]).repeat_interleave(count, 1).to(self.device, non_blocking=True)
        with seeded(random.Random(f"{name}/rank {self.rank}").getrandbits(63), self.device):
            tables = prior.sample(self.traits, per_table[0], per_table[1], shape.rows, max(widths), shape.cuts)

        batches = []
        for step, (width, support) in enumerate(zip(widths, supports, strict=True)):
            bins = min(rng.choice(_bin_counts(shape)), MOST_BINS // width)
            # Short, wide tables have many times more bins than rows, so fewer of them fill the memory.
            kept = min(count, max(2, 3 * self.step_rows // (shape.rows + width * bins)))
            batches.append(Batch(tables.part(slice(step * count, step * count + kept), width), support, bins))
        return batches


def _bin_counts(shape: _Shape) -> tuple[int, ...]:
    if shape.cuts:
        return WINDOW_BINS
    # The estimators ask for many bins on tables of any size, so now and then small tables get them too.
    if shape.rows <= 512:
        return (16, 16, 24, 24, 32, 96)
    return (24, 32, 32, 64, 128) if shape.rows <= 2048 else (32, 48, 64, 128)
