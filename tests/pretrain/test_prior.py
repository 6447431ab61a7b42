"""Each trait is in the tables that should have it, is absent otherwise, and lets no query's target leak."""

from dataclasses import asdict
from functools import cache

import numpy as np
import pytest
import torch

from tabbench.backbones.bins import Bins
from tabbench.pretrain import columns, prior, rows, targets
from tabbench.pretrain.batches import Batches
from tabbench.pretrain.settings import Traits

TABLES, ROWS, SUPPORT, WIDTH = 64, 256, 192, 8
NONE = dict.fromkeys(asdict(Traits()), 0.0)
CPU = torch.device("cpu")


@cache
def drawn(trait=None, cuts=0):
    torch.manual_seed(0)
    traits = Traits(**(NONE | ({trait: 1.0} if trait else {})))
    return prior.sample(traits, torch.full((TABLES,), WIDTH), torch.full((TABLES,), SUPPORT), ROWS, WIDTH, cuts)


def each(trait, measure, task=None):
    tables = drawn(trait)
    chosen = {None: tables.classes >= 0, "values": tables.classes == 0, "classes": tables.classes > 0}[task]
    pairs = zip(tables.x[chosen].double().numpy(), tables.y[chosen].double().numpy(), strict=True)
    return np.array([measure(x, y) for x, y in pairs])


def r2(x, y):
    """Of least squares, on the queries."""
    x = np.c_[np.nan_to_num(x), np.ones(len(x))]
    error = x[SUPPORT:] @ np.linalg.lstsq(x[:SUPPORT], y[:SUPPORT], rcond=None)[0] - y[SUPPORT:]
    return 1 - error.var() / (y[SUPPORT:].var() + 1e-12)


def levels(cells):
    return len(np.unique(cells[~np.isnan(cells)]))


def test_repeated_rows_are_in_the_support_only():
    def distinct(part):
        return lambda x, y: len(np.unique(np.nan_to_num(np.c_[x, y][part]), axis=0)) / len(y[part])

    assert each("repeated", distinct(slice(SUPPORT))).max() < 0.75
    assert np.median(each(None, distinct(slice(SUPPORT)))) == 1
    assert np.median(each("repeated", distinct(slice(SUPPORT, None)))) == 1


def test_grouped_rows_share_cells_and_an_effect_and_some_queries_are_of_new_groups():
    assert np.median(each("grouped", lambda x, y: np.median([levels(cells) for cells in x.T]))) < ROWS / 4
    assert np.median(each(None, lambda x, y: np.median([levels(cells) for cells in x.T]))) > ROWS / 2

    torch.manual_seed(0)
    support = torch.full((TABLES,), SUPPORT)
    leader = rows.group_leaders(support, ROWS)
    is_new = (leader[:, SUPPORT:] >= SUPPORT).float().mean(1)
    assert set(is_new.tolist()) == {0, 1} and (leader[:, :SUPPORT] < SUPPORT).all()
    _, effect = prior._share_in_groups(torch.zeros(TABLES, ROWS, 1), torch.ones(TABLES, dtype=bool), support)
    assert all(1 < len(table[:, 0].unique()) <= ROWS / 2 for table in effect)


def test_shifted_queries_leave_the_range_and_the_bins_show_it():
    def beyond(x, y):
        x = np.nan_to_num(x)
        return ((x[SUPPORT:] > x[:SUPPORT].max(0)) | (x[SUPPORT:] < x[:SUPPORT].min(0))).any(1).mean()

    def seen_shift(trait):
        """How far the queries' mean bin is from the support's, in the column where it is farthest."""
        x = drawn(trait).x
        bins = Bins.fit(x[:, :SUPPORT], 16)
        numbers = torch.eye(WIDTH).repeat_interleave(16, 0) * torch.arange(16).repeat(WIDTH)[:, None]
        places = bins.place(x).read(numbers.expand(TABLES, -1, -1))
        return (places[:, SUPPORT:].mean(1) - places[:, :SUPPORT].mean(1)).abs().amax(1).median()

    assert each("shifted", beyond).mean() > 4 * each(None, beyond).mean()
    assert seen_shift("shifted") > 3 * seen_shift(None)


def test_heavy_tails():
    def reach(x, y):
        return np.abs(y - np.median(y)).max() / (np.subtract(*np.quantile(y, [0.9, 0.1])) + 1e-9)

    assert np.median(each("heavy_tails", reach, "values")) > 5
    assert np.median(each(None, reach, "values")) < 2.5


def test_interactions_show_in_products_and_not_in_single_columns():
    def best_pair(x, y):
        signs = np.sign(np.nan_to_num(x))
        return max(r2(signs[:, i] * signs[:, j], y) for i in range(WIDTH) for j in range(i))

    def hidden(trait):
        return np.mean((each(trait, best_pair, "values") > 0.3) & (each(trait, r2, "values") < 0.1))

    assert hidden("interaction") > 0.25 and hidden(None) < 0.05


def test_linear_targets_need_all_columns():
    fit = each("linear", r2, "values")
    assert np.median(fit) > 0.98 and np.median(each(None, r2, "values")) < 0.7
    assert np.median(each("linear", lambda x, y: r2(x[:, : WIDTH // 2], y), "values")) < 0.8


def test_a_nominal_column_has_many_levels_whose_order_says_nothing():
    tables = drawn("nominal")
    by_level, by_order, counts = [], [], []
    for x, y, categorical, classes in zip(tables.x, tables.y.numpy(), tables.categorical, tables.classes, strict=True):
        codes = x[:, categorical].nan_to_num()
        codes = codes[:, codes.amax(0).argmax()].numpy()
        counts.append(levels(codes))
        if classes == 0:
            first, second = np.nonzero(np.triu(codes[:, None] == codes, 1))
            by_level.append(np.corrcoef(y[first], y[second])[0, 1])
            by_order.append(r2(codes, y))
    assert max(counts) > 90 and np.median(counts) > 64
    assert np.mean(by_level) > 0.1 and np.quantile(by_order, 0.8) < 0.05


def test_correlated_tables_have_several_classes():
    def top_three(x, y):
        x = np.nan_to_num(x) + 1e-9 * np.random.default_rng(0).random(x.shape)
        return np.linalg.eigvalsh(np.corrcoef(x.T))[-3:].sum() / WIDTH

    assert drawn("correlated").classes.min() >= 3 and drawn("correlated").classes.max() == 10
    assert np.median(each("correlated", top_three)) > 0.85 > 0.75 > np.median(each(None, top_three))


def test_blank_columns():
    empty = each("blank", lambda x, y: np.mean([levels(cells) == 0 for cells in x.T]))
    constant = each("blank", lambda x, y: np.mean([levels(cells) == 1 for cells in x.T]))
    assert empty.mean() > 0.04 and constant.mean() > 0.04 and (empty + constant).max() < 1
    assert each(None, lambda x, y: np.mean([levels(cells) <= 1 for cells in x.T])).mean() < 0.02


def test_blank_columns_are_alike_in_four_ways():
    torch.manual_seed(0)
    x = columns.blank_columns(torch.ones(200, dtype=bool), ROWS, WIDTH)[1]
    cells, missing = x.nan_to_num(99), x.isnan()
    usual = (cells == cells.median(1, keepdim=True).values).float().mean((1, 2))
    gaps = (missing == missing[..., :1]).all(2).all(1) & missing[..., 0].any(1) & ~missing[..., 0].all(1)
    copies = x.std(2).mean(1) < 0.6 * x.std(1).mean(1)
    for kind in (usual == 1, (usual > 0.8) & (usual < 1) & ~gaps, gaps, copies):
        assert 0.1 < kind.float().mean() < 0.5


def test_a_window_is_one_side_of_the_median_of_a_telling_column():
    torch.manual_seed(0)
    x = torch.randn(TABLES, 1024, WIDTH)
    kept = rows.window(x, x[..., 3].abs() + 0.3 * torch.randn(TABLES, 1024), torch.ones(TABLES, WIDTH), cuts=1)
    assert all(len(table.unique()) == 512 for table in kept)
    upper = (x[..., 3] > x[..., 3].median(1, keepdim=True).values).gather(1, kept).float().mean(1)
    assert (upper == 1).sum() > 20 and (upper == 0).sum() > 20 and ((upper == 0) | (upper == 1)).sum() > 56


def test_tiny_and_window_steps_have_their_sizes(monkeypatch):
    # At a GPU's size, on the meta device: it fails on a stray CPU tensor, and on any read that a GPU would wait for.
    def first_batches(count, **shares):
        batches = Batches(Traits(**shares), 196_608, 128, "seed", 0, torch.device("meta"))
        return [batches.next(stage=0.9) for _ in range(count)]

    monkeypatch.setattr("tabbench.pretrain.batches.WINDOW_CUTS", (2,))
    tiny = first_batches(12, tiny=1.0)
    assert min(batch.support for batch in tiny) < 10 and max(batch.support for batch in tiny) <= 48
    for batch in first_batches(2, tiny=0.0, window=1.0):
        assert 2200 < batch.support < 6300 and 64 <= batch.bins <= 128 and batch.tokens <= 3 * 196_608


def test_the_narrowest_tables_can_have_every_trait_at_once():
    torch.manual_seed(0)
    widths, support = 2 + torch.arange(TABLES) % 2, torch.full((TABLES,), 4)
    tables = prior.sample(Traits(**dict.fromkeys(NONE, 1.0)), widths, support, 64, 3, cuts=3)
    assert tables.y.isfinite().all() and not tables.x.isinf().any() and tables.x[..., :2].isfinite().any(2).all()


CASES = [(trait, 0) for trait in (None, *NONE) if trait not in ("tiny", "window")] + [(None, 2)]


@pytest.mark.parametrize(("trait", "cuts"), CASES)
def test_the_support_does_not_give_the_queries_away(trait, cuts):
    tables = drawn(trait, cuts)
    assert not tables.x.isinf().any() and tables.y.isfinite().all()
    labels, classes = tables.y[tables.classes > 0], tables.classes[tables.classes > 0]
    assert (labels == labels.round()).all() and (labels >= 0).all() and (labels.amax(1) < classes).all()

    # No query is a support row over again. Tables of few distinct rows repeat some by chance.
    whole = torch.cat([tables.x.nan_to_num(), tables.y[..., None]], 2)
    copied = (whole[:, SUPPORT:, None] == whole[:, None, :SUPPORT]).all(-1).any(-1).float().mean(1)
    assert copied.median() == 0
    # No column is the target.
    assert not (tables.x == tables.y[..., None]).all(1).any()

    # A row's place says nothing about its target, unless the queries were shifted on purpose.
    ranks = (tables.y + 1e-6 * torch.rand(TABLES, ROWS)).argsort(1).argsort(1) / ROWS
    gap = (ranks[:, SUPPORT:].mean(1) - ranks[:, :SUPPORT].mean(1)).abs().mean()
    assert trait == "shifted" or gap < 0.065


def test_class_counts_vary_so_that_the_support_does_not_fix_those_of_the_queries():
    torch.manual_seed(0)
    no = torch.zeros(2000, dtype=bool)
    labels, classes = targets.class_labels(torch.randn(2000, 64, 10), torch.zeros(2000, 64, dtype=int), no, no)
    # Exact ranks would make a fifth of the binary tables exactly even; chance makes a twentieth so.
    assert (labels[classes == 2].sum(1) == 32).float().mean() < 0.08


def test_processes_get_the_same_shapes_and_different_tables_and_leave_the_global_generator_alone():
    before = torch.get_rng_state()
    first, again, other = (Batches(Traits(), 512, 100, "seed", rank, CPU).next(0) for rank in (0, 0, 1))
    assert torch.equal(first.tables.y, again.tables.y) and not torch.equal(first.tables.y, other.tables.y)
    assert (first.tables.x.shape, first.support, first.bins) == (other.tables.x.shape, other.support, other.bins)
    assert torch.equal(before, torch.get_rng_state())
