"""How a table's rows relate to each other, and which of them are the support.

Each function returns row numbers (B, N) to gather by. A table's first `support` (B,) rows are its support.
"""

import torch
from torch import Tensor, rand, randn

from tabbench.pretrain.draws import chance, log_uniform, per_table, shuffled_first, standardise, take_columns, take_rows

JUDGED_ROWS = 512  # enough to tell which columns matter
GAIN_BINS = 16


def group_leaders(support: Tensor, rows: int) -> Tensor:
    """The row that stands for each row's group, of 2 to 30 on average. Half of the time, queries form new groups."""
    tables, support = len(support), support[:, None]
    size = log_uniform(2, 30, tables, 1)
    known = (rand(tables, rows) * support / size).long()
    new = support + (rand(tables, rows) * (rows - support) / size).long()
    return torch.where((torch.arange(rows) >= support) & chance(0.5, tables, 1), new, known)


def repeated_support(support: Tensor, rows: int) -> Tensor:
    """Fill the support with copies of a part of it, evenly or as a bootstrap would.

    The queries stay fresh rows. A copy in the support would give the answer away, and reward the very trust in
    copies that makes a network overfit them.
    """
    tables, support, own = len(support), support[:, None], torch.arange(rows)
    copies = log_uniform(2, 6, tables, 1).long().clamp(min=2)
    resampled = (rand(tables, rows) * support / (copies - 1)).long().minimum(support - 1)
    return torch.where(own < support, per_table(chance(0.5, tables), own // copies, resampled), own)


def shifted_order(x: Tensor, allowed: Tensor) -> Tensor:
    """Sort the rows along one to four of the `allowed` columns, so that the queries lie beyond the support.

    Both backbones clamp a cell to the support's range. Along one column they see that a query is at the edge, but not
    how far past it. Along several, most cells stay in range and show how far. The target has no say in the order.
    """
    tables, rows, _ = x.shape
    chosen = shuffled_first(allowed)[:, :4]
    counted = allowed.gather(1, chosen) & (torch.arange(chosen.shape[1]) < torch.randint(1, 5, (tables, 1)))
    direction = randn(chosen.shape).sign() * counted
    along = standardise((take_columns(x, chosen) * direction[:, None]).sum(-1))
    return (along + log_uniform(0.003, 0.5, tables, 1) * randn(tables, rows)).argsort(1)


def window(cells: Tensor, y: Tensor, allowed: Tensor, cuts: int) -> Tensor:
    """One region of each table, cut as the estimators do: `cuts` times, keep one half along a telling column."""
    tables, rows, _ = cells.shape
    kept = torch.arange(rows).expand(tables, -1)
    for _ in range(cuts):
        judged = kept[:, : min(JUDGED_ROWS, kept.shape[1] // GAIN_BINS * GAIN_BINS)]
        odds = (_dependence(take_rows(cells, judged), y.gather(1, judged)) + 1e-3) * allowed
        column = take_columns(cells, torch.multinomial(odds, 1))[..., 0].gather(1, kept)
        lower, upper = kept.gather(1, column.argsort(1)).chunk(2, 1)  # missing cells sort last
        # Left in sorted order, the rows would make a shifted table.
        kept = per_table(chance(0.5, tables), lower, upper)[:, torch.randperm(lower.shape[1])]
    return kept


def _dependence(cells: Tensor, y: Tensor) -> Tensor:
    """The share (B, F) of y's variance that each column's bins explain, less what chance alone would."""
    in_order = standardise(y)[..., None].expand_as(cells).gather(1, cells.argsort(1))
    explained = in_order.unflatten(1, (GAIN_BINS, -1)).mean(2).square().mean(1)
    return (explained - GAIN_BINS / y.shape[1]).clamp(min=0).nan_to_num()
