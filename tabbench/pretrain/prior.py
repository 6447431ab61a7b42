"""Synthetic tables, many at a time, made on the training device with no loop over tables.

A graph of random mechanisms turns latent causes into nodes. Some nodes become columns; the target is another node, a
fresh function of the columns, or the cluster that the row was drawn from. Traits then change some of the tables.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, rand, randn

from tabbench.backbones.histpfn import MAX_CLASSES
from tabbench.pretrain import columns, mechanisms, rows, targets
from tabbench.pretrain.columns import NOMINAL_COLUMN, TIME_COLUMN
from tabbench.pretrain.draws import chance, log_uniform, per_table, shuffled_first, standardise, take_columns, take_rows
from tabbench.pretrain.settings import Traits

SIGNALS = MAX_CLASSES  # per table: one for each class. Regression uses the first.


@dataclass(frozen=True)
class Tables:
    x: Tensor  # (B, N, F), NaN where missing
    y: Tensor  # (B, N), class indices or values on any scale
    classes: Tensor  # (B,), 0 for regression
    categorical: Tensor  # (B, F)

    def __len__(self) -> int:
        return len(self.x)

    def part(self, tables: slice, width: int | None = None) -> Tables:
        """A copy of some tables' first columns, which does not keep the others in memory."""
        x = self.x[tables, :, :width].clone(memory_format=torch.contiguous_format)
        return Tables(x, self.y[tables].clone(), self.classes[tables].clone(), self.categorical[tables, :width].clone())

    def with_rows(self, index: Tensor) -> Tables:
        return replace(self, x=take_rows(self.x, index), y=self.y.gather(1, index))


@dataclass(frozen=True)
class _Kinds:
    """Which tables (B,) have the traits that bear on both columns and target. The first three exclude each other."""

    interaction: Tensor
    linear: Tensor
    correlated: Tensor
    grouped: Tensor

    @classmethod
    def draw(cls, traits: Traits, tables: int) -> _Kinds:
        interaction = chance(traits.interaction, tables)
        linear = chance(traits.linear, tables) & ~interaction
        correlated = chance(traits.correlated, tables) & ~interaction & ~linear
        return cls(interaction, linear, correlated, chance(traits.grouped, tables))

    @property
    def formula(self) -> Tensor:
        """The target is a simple formula of the columns, which the usual distortions would hide."""
        return self.interaction | self.linear


@torch.no_grad()
def sample(traits: Traits, widths: Tensor, support: Tensor, n_rows: int, widest: int, cuts: int = 0) -> Tables:
    """One table per entry of `widths` and `support` (B,), on their device, from torch's global generators.

    There must be at least `mechanisms.FEWEST_TABLES`, of two columns or more. A table's columns past its width are
    padding. With `cuts`, each is one region of a table that has `2**cuts` times its rows.
    """
    with torch.device(widths.device):
        shown = torch.arange(widest) < widths[:, None]
        tables, values, live = _whole_tables(traits, shown, support * 2**cuts, n_rows * 2**cuts)
        if cuts:
            kept = rows.window(tables.x, tables.y, live, cuts)
            tables, values = tables.with_rows(kept), take_rows(values, kept)

        unchanged = torch.arange(n_rows).expand(len(tables), -1)
        order = per_table(chance(traits.shifted, len(tables)), rows.shifted_order(values, live), unchanged)
        copies = per_table(chance(traits.repeated, len(tables)), rows.repeated_support(support, n_rows), unchanged)
        tables = tables.with_rows(order.gather(1, copies))

        places = shuffled_first(shown)
        return replace(tables, x=take_columns(tables.x, places), categorical=tables.categorical.gather(1, places))


def _whole_tables(traits: Traits, shown: Tensor, support: Tensor, n_rows: int) -> tuple[Tables, Tensor, Tensor]:
    """The tables, the values (B, N, F) behind their cells, and the columns (B, F) whose values the target may read."""
    count, width = shown.shape
    kinds = _Kinds.draw(traits, count)
    causes, cluster = columns.root_causes(chance(0.4, count) | kinds.correlated, n_rows)
    nodes, group_effect = _share_in_groups(_nodes(kinds, causes, shown), kinds.grouped, support)
    hidden = nodes[..., :SIGNALS]
    values, cells, categorical = columns.disguise(nodes[..., SIGNALS:], plain=kinds.formula | kinds.correlated)

    blank, filling = columns.blank_columns(chance(traits.blank, count), n_rows, width)
    cells = torch.where(blank[:, None], filling, cells)
    live = shown & ~blank

    timed = chance(0.2, count) & ~kinds.formula
    times, time_effect = columns.time_column(values[..., TIME_COLUMN], SIGNALS)
    cells[..., TIME_COLUMN] = per_table(timed, times, cells[..., TIME_COLUMN])
    categorical[:, TIME_COLUMN] &= ~timed

    nominal = chance(traits.nominal, count)
    codes, level_effect = columns.nominal_column(count, n_rows, SIGNALS)
    cells[..., NOMINAL_COLUMN] = per_table(nominal, codes, cells[..., NOMINAL_COLUMN])
    categorical[:, NOMINAL_COLUMN] |= nominal
    live[:, NOMINAL_COLUMN] &= ~nominal

    effects = group_effect + time_effect * timed[:, None, None] + level_effect * nominal[:, None, None]
    score = targets.add_noise(_signal(kinds, values, hidden, live) + effects, values[..., :1], quiet=kinds.formula)
    labels, classes = targets.class_labels(score, cluster, kinds.correlated, may_use_cluster=~kinds.formula)
    target = per_table(kinds.formula, score[..., 0], targets.bend_values(score[..., 0]))
    target = per_table(chance(traits.heavy_tails, count), targets.heavy_tailed_values(score[..., 0]), target)
    regression = chance(0.42, count) & ~kinds.correlated
    return Tables(cells, per_table(regression, target, labels), classes * ~regression, categorical), values, live


def _nodes(kinds: _Kinds, causes: Tensor, shown: Tensor) -> Tensor:
    """SIGNALS nodes that stay hidden, then one for each column."""
    count, width = shown.shape
    nodes = columns.graph_nodes(causes, SIGNALS + width)
    hidden, values = nodes[..., :SIGNALS], take_columns(nodes[..., SIGNALS:], shuffled_first(shown))
    values = per_table(kinds.correlated, columns.correlated_columns(causes, width), values)
    # Among dependent columns, an interaction shows in single columns, and a few columns stand in for all.
    values = per_table(kinds.formula & chance(0.6, count), randn(values.shape), values)
    return torch.cat([hidden, values], 2)


def _share_in_groups(nodes: Tensor, grouped: Tensor, support: Tensor) -> tuple[Tensor, Tensor]:
    """Give a group's rows the same value in many nodes, like one patient's visits, and one effect on the target."""
    count, n_rows, width = nodes.shape
    leader = rows.group_leaders(support, n_rows)
    grouped = grouped[:, None, None]
    shared = grouped & chance(0.3 + 0.7 * rand(count, 1, 1), count, 1, width)
    effect = take_rows(randn(count, n_rows, SIGNALS), leader) * log_uniform(0.2, 1.5, count, 1, 1) * grouped
    return torch.where(shared, take_rows(nodes, leader), nodes), effect


def _signal(kinds: _Kinds, values: Tensor, hidden: Tensor, live: Tensor) -> Tensor:
    """The target before noise (B, N, SIGNALS): a function of the columns, hidden nodes, both, or a formula."""
    count = len(values)
    major, minor = (mechanisms.random_function(values, live, SIGNALS) for _ in range(2))
    direct = major + minor * log_uniform(0.1, 1, count, 1, 1)
    source = rand(count, 1, 1)
    signal = direct * (source < 0.75) + hidden * (source > 0.5)
    product = mechanisms.interaction(values, live, SIGNALS) + major * log_uniform(0.01, 0.7, count, 1, 1)
    signal = per_table(kinds.interaction, product, signal)
    return standardise(per_table(kinds.linear, mechanisms.dense_linear(values, live, SIGNALS), signal))
