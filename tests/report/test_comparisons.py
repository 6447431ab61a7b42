"""Fair comparisons on ragged results, and the statistics on them."""

import numpy as np
import pytest
from scipy import stats

from tabbench.report import inventory
from tabbench.report.blocks import blocks, count_folds
from tabbench.report.comparisons import findings, head_to_head, leaderboard
from tabbench.report.intervals import estimate
from tabbench.report.scales import make_scales


def on_tables(run, method, scores, **changes):
    return [run(method, f"t{place}", score, **changes) for place, score in enumerate(scores)]


@pytest.mark.parametrize("seed", range(25))
def test_blocks_hold_every_entry_and_only_what_all_their_entries_ran(run, reduce, seed):
    rng = np.random.default_rng(seed)
    cells = [(f"t{table}", fold) for table in range(8) for fold in range(3)]
    records = [
        run(f"m{method}", table, fold=fold, n_folds=3)
        for method, share in enumerate(rng.random(6))
        for table, fold in cells
        if rng.random() < share
    ]
    ran = {(record["method"], record["dataset"], record["fold"]) for record in records}
    results = reduce(records)
    for options in ({}, {"partners": results.entries}, {"size": count_folds}):
        found = list(blocks(results, results.entries, results.cases, **options))
        assert {entry for block in found for entry in block.entries} == set(results.entries)
        for entries, used in found:
            assert used
            assert {(e.method, case.dataset, f) for e in entries for case, folds in used.items() for f in folds} <= ran


def test_a_thin_method_gets_its_own_part_and_a_thinner_one_is_named(run, reduce):
    wide = on_tables(run, "icl", [0.9] * 10) + on_tables(run, "xgboost", [0.8] * 10)
    results = reduce(wide + on_tables(run, "mlp", [0.7] * 3) + [run("saint", "t9")])
    table = leaderboard(results, make_scales(results))
    assert {part: [row["Method"] for row in rows] for part, rows in table.parts.items()} == {
        "Classification, part 1: 10 tables, all folds": ["In-context 10k", "XGBoost"],
        "Classification, part 2: 3 tables, all folds": ["In-context 10k", "XGBoost", "MLP"],
    }
    assert "another method: SAINT." in table.markdown()


def test_only_shared_folds_are_compared_and_the_shortfall_is_listed(run, reduce):
    records = on_tables(run, "icl", [0.6, 0.6], n_folds=2) + on_tables(run, "icl", [1.0, 1.0], n_folds=2, fold=1)
    results = reduce(records + on_tables(run, "xgboost", [0.7, 0.7], n_folds=2))
    [(part, rows)] = leaderboard(results, make_scales(results)).parts.items()
    assert part.endswith("2 tables, fold 0 only")
    assert [(row["Method"], row["Mean raw score"]) for row in rows] == [("XGBoost", 0.7), ("In-context 10k", 0.6)]
    assert [row["Fewer folds"] for row in inventory.coverage(results).rows] == [None, "t0 1/2, t1 1/2"]


def test_ranks_and_win_rates_agree_with_scipy(run, reduce):
    scores = np.random.default_rng(0).integers(5, 9, size=(4, 12)) / 10  # with ties
    results = reduce([record for place, row in enumerate(scores) for record in on_tables(run, f"m{place}", row)])
    rows = {row["Method"]: row for row in leaderboard(results, make_scales(results)).rows}
    for place, rank in enumerate(stats.rankdata(-scores, axis=0).mean(axis=1)):
        assert rows[f"m{place}"]["Mean rank"].value == pytest.approx(rank)
        assert rows[f"m{place}"]["Win rate"].value == pytest.approx((4 - rank) / 3)


def test_intervals_agree_with_scipy_and_need_enough_tables():
    values = np.random.default_rng(1).exponential(size=20)
    expected = stats.bootstrap([values], np.mean, method="percentile").confidence_interval
    assert estimate(values) == pytest.approx((values.mean(), *expected), rel=0.06)
    assert np.isnan(estimate(values[:4]).low)


def test_findings_are_paired_by_table_and_kept_apart_by_backbone(run, reduce):
    base = np.linspace(0.55, 0.9, 8)  # tables differ far more than methods do
    methods = {
        "icl": base,
        "finetune": base + 0.002,
        "scratch": base + 0.01,
        "icl retrieval=1k": base + np.resize([0.01, -0.01], 8),
        "finetune recipe.max_steps=1": base - 0.3,
        "finetune backbone=tabpfn": base[:2],
        "scratch backbone=tabpfn": base[:2] - 0.1,
    }
    results = reduce([record for method, scores in methods.items() for record in on_tables(run, method, scores)])
    rows = findings(results, make_scales(results)).rows
    assert [(row["Method"], row["Against"], row["Finding"]) for row in rows] == [
        ("Fine-tuned 10k", "In-context 10k", "holds"),
        ("In-context 10k", "Scratch 10k", "reversed"),
        ("Fine-tuned 10k", "Scratch 10k", "reversed"),
        ("In-context 10k", "In-context 1k", "within noise"),
        ("Fine-tuned 10k, backbone=tabpfn", "Scratch 10k, backbone=tabpfn", "too few tables"),
    ]
    assert rows[0]["Difference"] == pytest.approx((0.002, 0.002, 0.002))


def test_head_to_head_counts_wins_and_error_ratios_without_the_leaky_table(run, reduce):
    records = on_tables(run, "finetune", [0.9, 0.8, 1.0, 0.5, 0.99]) + on_tables(run, "xgboost", [0.8, 0.75, 1.0, 0.75])
    records += on_tables(run, "xgboost", [0.95], trial=1)
    records += [run("finetune", "eye_movements", 0.95), run("xgboost", "eye_movements", 0.6)]
    default, searched = head_to_head(reduce(records)).rows
    assert [default[name] for name in ("Against", "Tables", "Wins", "Ties")] == ["XGBoost", 4, 2, 1]
    assert default["Error ratio: median"].value == pytest.approx(0.9)
    assert default["Error ratio: geometric mean"] == pytest.approx(stats.gmean([0.5, 0.8, 1, 2]))
    assert (searched["Against"], searched["Wins"]) == ("XGBoost, searched", 0)
    assert searched["Error ratio: median"].value == pytest.approx(2)


def test_other_caps_and_other_contents_are_never_compared(run, reduce):
    capped = reduce([run("icl", train_rows=1000), run("xgboost")])
    assert not head_to_head(capped).rows
    mirrored = reduce([run("icl")], reference=[run("xgboost", table_hash="a subsample", published=False)])
    assert not head_to_head(mirrored).rows
    assert "Partial tables" in " ".join(inventory.cautions(mirrored, make_scales(mirrored)))
