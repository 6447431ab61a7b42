"""From a table's signal (B, N, MAX_CLASSES) to its class labels or regression target."""

import torch
from torch import Tensor, rand, randn

from tabbench.backbones.histpfn import MAX_CLASSES
from tabbench.pretrain.draws import chance, log_uniform, per_table, ranks, shuffled_first, standardise


def add_noise(signal: Tensor, driver: Tensor, quiet: Tensor) -> Tensor:
    """Noise whose size varies with `driver` (B, N, 1) and from row to row. `quiet` (B,) tables may have almost none."""
    tables, rows, _ = signal.shape
    loudness = per_table(quiet, log_uniform(0.002, 0.7, tables, 1, 1), log_uniform(0.02, 1.5, tables, 1, 1))
    loudness = loudness * (driver.clamp(-3, 3) * randn(tables, 1, 1) * 0.3).exp()
    noise = randn(signal.shape) * (randn(tables, rows, 1) * rand(tables, 1, 1) ** 3).exp()
    return standardise(standardise(signal) + loudness * noise)


def class_labels(score: Tensor, cluster: Tensor, multiclass: Tensor, may_use_cluster: Tensor) -> tuple[Tensor, Tensor]:
    """Labels (B, N) and class counts (B,): the largest score, a band of the first score, or the row's cluster."""
    tables, rows, _ = score.shape
    several = log_uniform(3, MAX_CLASSES + 1, tables).long().clamp(3, MAX_CLASSES)
    classes = torch.where(chance(0.6, tables) & ~multiclass, 2, several)
    last = classes[:, None] - 1
    present = torch.arange(MAX_CLASSES) <= last
    imbalance = randn(tables, MAX_CLASSES) * 2 * rand(tables, 1) ** 1.5 * chance(0.6, tables, 1)
    largest = (score + 0.6 * imbalance[:, None]).masked_fill(~present[:, None], -1e9).argmax(-1)

    # Sorted uniforms, not exact ranks: fixed class counts would let the support give the queries away.
    place = rand(tables, rows).sort(1).values.gather(1, ranks(score[..., 0]))
    edges = imbalance.masked_fill(~present, -1e9).softmax(-1).cumsum(-1)
    labels = per_table(chance(0.5, tables), torch.searchsorted(edges, place).minimum(last), largest)

    by_cluster = (may_use_cluster & chance(0.3, tables))[:, None] & (cluster.amax(1, keepdim=True) >= last)
    strays = chance(0.3 * rand(tables, 1) ** 3, tables, rows)
    labels = torch.where(by_cluster & ~strays, cluster % classes[:, None], labels)
    return shuffled_first(present).gather(1, labels).float(), classes


def bend_values(values: Tensor) -> Tensor:
    """Skew, floor or round some tables' values (B, N)."""
    tables = len(values)
    values = per_table(chance(0.3, tables), (values.clamp(-5, 5) * log_uniform(0.1, 1, tables, 1)).exp(), values)
    floor = values[:, :8].sort(1).values[:, 3:4]  # a rough median
    values = per_table(chance(0.1, tables), values.maximum(floor), values)
    return per_table(chance(0.12, tables), (standardise(values) * log_uniform(1, 6, tables, 1)).round(), values)


def heavy_tailed_values(values: Tensor) -> Tensor:
    """Make standardised values (B, N) log-normal, or add Pareto-tailed noise, or put a few gross errors in."""
    tables, rows = values.shape
    log_normal = (values.clamp(-5, 5) * (1 + 1.5 * rand(tables, 1))).exp()
    tail_index = 1 + 2 * rand(tables, 1)
    noise = randn(tables, rows) * rand(tables, rows).clamp(min=1e-6) ** (-1 / tail_index)
    wild = values + log_uniform(0.1, 1, tables, 1) * noise
    # Each row errs on its own, so the support's count of errors says nothing of the queries'.
    is_error = chance(log_uniform(1, 8, tables, 1) / rows, tables, rows)
    spoiled = values + is_error * log_uniform(10, 1000, tables, 1) * randn(tables, rows)
    kind = torch.randint(3, (tables,))
    return per_table(kind == 0, log_normal, per_table(kind == 1, wild, spoiled))
