"""The columns of synthetic tables: where their values come from, and how a data set would record them."""

import math

import torch
from torch import Tensor, rand, randn

from tabbench.pretrain.draws import chance, gumbel, log_uniform, per_table, ranks, standardise, take_columns, take_rows
from tabbench.pretrain.mechanisms import random_function

NODES = 32  # per layer of the graph
LAYERS = 5
CLUSTERS = 256
FEW_LEVELS, MANY_LEVELS = 64, 2048
TIME_COLUMN, NOMINAL_COLUMN = 0, 1  # until the columns are shuffled


def root_causes(clustered: Tensor, rows: int) -> tuple[Tensor, Tensor]:
    """Normal or uniform causes (B, N, NODES), and each row's cluster (B, N): 0 in tables that are not `clustered`."""
    tables = len(clustered)
    uniform = math.sqrt(12) * (rand(tables, rows, NODES) - 0.5)
    causes = torch.where(chance(0.3 * rand(tables, 1, 1), tables, 1, NODES), uniform, randn(tables, rows, NODES))
    exists = torch.arange(CLUSTERS) < log_uniform(2, CLUSTERS, tables, 1)
    cluster = torch.multinomial((randn(tables, CLUSTERS) * rand(tables, 1)).exp() * exists, rows, replacement=True)
    cluster = cluster * clustered[:, None]
    distance = log_uniform(0.3, 4, tables, 1, 1) * (0.5 * randn(tables, 1, NODES)).exp()
    return standardise(causes + take_rows(randn(tables, CLUSTERS, NODES), cluster) * distance), cluster


def graph_nodes(causes: Tensor, count: int) -> Tensor:
    """Grow layers of noisy functions on the causes, and pick `count` nodes, favouring some layers."""
    tables, rows, _ = causes.shape
    nodes = causes
    for _ in range(LAYERS - 1):
        # Half of the layers read only the one before; the others read all.
        parents = torch.arange(nodes.shape[2]) >= (nodes.shape[2] - NODES) * chance(0.5, tables, 1)
        loudness = log_uniform(0.02, 0.7, tables, 1, 1) * (0.7 * randn(tables, 1, NODES)).exp()
        layer = random_function(nodes, parents, NODES) + loudness * randn(tables, rows, NODES)
        nodes = torch.cat([nodes, standardise(layer)], 2)
    preference = (2 * randn(tables, LAYERS)).repeat_interleave(NODES, 1) + gumbel(tables, LAYERS * NODES)
    return take_columns(nodes, preference.argsort(1, descending=True)[:, :count])


def correlated_columns(causes: Tensor, count: int) -> Tensor:
    """Noisy mixtures of two to eight causes, like the bands of a spectrum or neighbouring pixels."""
    tables, rows, _ = causes.shape
    most = 8
    loadings = randn(tables, most, count) * (torch.arange(most)[:, None] < torch.randint(2, most + 1, (tables, 1, 1)))
    mixtures = standardise(causes[..., :most] @ loadings)
    return standardise(mixtures + log_uniform(0.05, 0.5, tables, 1, 1) * randn(tables, rows, count))


def disguise(x: Tensor, plain: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Clip, round, categorise, skew and punch holes in columns, except in `plain` (B,) tables.

    Returns the values that the target depends on, the cells that the network sees, and which columns (B, F) are
    categories.
    """
    tables, rows, width = x.shape
    shape = (tables, 1, width)

    def some_columns(share: Tensor) -> Tensor:
        return chance(share, *shape) & ~plain[:, None, None]

    floor = x[:, :1] + 0.3 * randn(shape)
    x = torch.where(some_columns(0.4 * rand(tables, 1, 1) ** 2), x.maximum(floor), x)
    code = (x * log_uniform(1.2, 40, *shape) / 4 + rand(shape)).floor()
    discrete = some_columns(1.4 * rand(tables, 1, 1) - 0.4)
    x = standardise(torch.where(discrete, code, x))

    skewed = (x.clamp(-6, 6) * log_uniform(0.2, 2, *shape)).exp()
    cells = torch.where(some_columns(rand(tables, 1, 1)), skewed, x) * torch.where(chance(0.25, *shape), -1, 1)
    categorical = discrete & some_columns(rand(tables, 1, 1) ** 2)
    unordered = rand(tables, FEW_LEVELS, width).argsort(1).gather(1, code.long() % FEW_LEVELS).float()
    cells = torch.where(categorical, unordered, cells)

    # In half of the columns with holes, whether a cell is missing depends on its value.
    has_holes = some_columns(chance(0.15, tables, 1, 1) * rand(tables, 1, 1))
    urge = randn(tables, rows, width) + x * randn(shape) * chance(0.5, *shape)
    return x, cells.masked_fill(has_holes & (urge > 0.3 + 2 * rand(shape)), math.nan), categorical[:, 0]


def time_column(x: Tensor, outputs: int) -> tuple[Tensor, Tensor]:
    """Turn values x (B, N) into times or period numbers. Returns those, and the periods' effects (B, N, outputs)."""
    tables, rows = x.shape
    most = rows // 3
    time = ranks(x + 1e-3 * randn(tables, rows))
    period = (time * log_uniform(6, most, tables, 1) / rows).long()
    jumps = randn(tables, most + 1, outputs)
    effect = standardise(take_rows(per_table(chance(0.6, tables), jumps.cumsum(1), jumps), period))
    return per_table(chance(0.6, tables), period, time).float(), effect * log_uniform(0.2, 1.5, tables, 1, 1)


def nominal_column(tables: int, rows: int, outputs: int) -> tuple[Tensor, Tensor]:
    """Codes (B, N) of many levels, some far commoner than others, and the levels' effects (B, N, outputs)."""
    levels = log_uniform(FEW_LEVELS, min(MANY_LEVELS, max(FEW_LEVELS, rows / 2)), tables, 1).floor()
    level = (levels * rand(tables, rows) ** (1 + 2 * rand(tables, 1))).long().clamp(max=MANY_LEVELS - 1)
    code = rand(tables, MANY_LEVELS).argsort(1).gather(1, level)
    return code.float(), take_rows(randn(tables, MANY_LEVELS, outputs), level) * log_uniform(0.2, 2, tables, 1, 1)


def blank_columns(chosen: Tensor, rows: int, width: int) -> tuple[Tensor, Tensor]:
    """Which columns (B, F) of the `chosen` tables say nothing, and what fills them (B, N, F).

    A table's are alike: empty or constant, nearly so, missing in the same rows, or noisy copies of each other.
    """
    tables = len(chosen)
    blank = chosen[:, None] & chance(0.9 * rand(tables, 1), tables, width) & (torch.arange(width) > NOMINAL_COLUMN)
    usual = randn(tables, 1, width).round().masked_fill(chance(rand(tables, 1, 1), tables, 1, width), math.nan)
    noise, shared, kind = randn(tables, rows, width), randn(tables, rows, 1), rand(tables)
    sparse = torch.where(noise > 1 + 1.5 * rand(tables, 1, width), noise, usual)
    gaps = noise.masked_fill(shared > randn(tables, 1, 1), math.nan)
    copies = shared + log_uniform(0.01, 0.5, tables, 1, 1) * noise
    return blank, per_table(kind < 0.6, per_table(kind < 0.4, usual, sparse), per_table(kind < 0.8, gaps, copies))
