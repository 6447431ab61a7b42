"""Which runs count, which trial is chosen, and the search curves."""

import itertools

import numpy as np
import pytest

from tabbench.errors import InputError
from tabbench.report import inventory
from tabbench.report.curves import by_seconds, by_trials
from tabbench.report.scales import make_scales, raw_scale
from tabbench.report.selection import Search, simulate, within_budgets


def scores(results):
    return {
        (entry.label, case.dataset): {fold: measures.test_score for fold, measures in folds.items()}
        for entry in results.entries
        for case, folds in results.scores[entry].items()
    }


def trials(run, table, **changes):
    """`table[trial]` holds (validation, test) for each fold, or None for a failed run."""
    return [
        run("xgboost", trial=trial, fold=fold, n_folds=len(table[0]), **changes)
        | ({"val_score": pair[0], "test_score": pair[1]} if pair else {"status": "failed", "test_score": None})
        for trial, folds in enumerate(table)
        for fold, pair in enumerate(folds)
    ]


def test_folds_are_averaged_before_the_choice_on_validation(run, reduce):
    table = [[(0.5, 0.50), (0.5, 0.51)], [(0.9, 0.99), (0.3, 0.98)], [(0.7, 0.60), (0.7, 0.61)]]
    assert scores(reduce(trials(run, table))) == {
        ("XGBoost", "t0"): {0: 0.50, 1: 0.51},
        ("XGBoost, searched", "t0"): {0: 0.60, 1: 0.61},
    }


@pytest.mark.parametrize("lacking", [[(0.9, 0.9)], [(0.9, 0.9), None]])
def test_a_trial_that_lacks_a_fold_is_listed_and_not_eligible(run, reduce, lacking):
    results = reduce(trials(run, [[(0.5, 0.5), (0.5, 0.5)], lacking, [(0.6, 0.6), (0.6, 0.7)]]))
    assert scores(results)["XGBoost, searched", "t0"] == {0: 0.6, 1: 0.7}
    assert [(each.reason, each.runs) for each in results.set_aside] == [("A search trial that lacks a fold", 1)]


def test_a_default_on_more_folds_does_not_void_the_search(run, reduce):
    found = scores(reduce(trials(run, [[(0.5, 0.5), (0.9, 0.9)], [(0.6, 0.7)]])))
    assert found == {("XGBoost", "t0"): {0: 0.5, 1: 0.9}, ("XGBoost, searched", "t0"): {0: 0.7}}


def test_a_tie_keeps_the_earlier_trial_whatever_the_row_order(run, reduce):
    records = trials(run, [[(0.7, 0.1)], [(0.7, 0.9)]])
    assert scores(reduce(records[::-1]))["XGBoost, searched", "t0"] == {0: 0.1}


def test_seeds_are_separate_searches(run, reduce):
    first = trials(run, [[(0.5, 0.1)], [(0.9, 0.8)]], seed=0)
    second = trials(run, [[(0.6, 0.4)], [(0.5, 0.2)]], seed=1)
    assert scores(reduce(first + second))["XGBoost, searched", "t0"][0] == pytest.approx((0.8 + 0.4) / 2)


def brute_force(val, test, length):
    """The outcome of every sequence of draws, the default first."""
    sequences = itertools.product(range(1, len(val)), repeat=length - 1)
    return [test[max((0, *drawn), key=lambda trial: val[trial])] for drawn in sequences]


@pytest.mark.parametrize("seed", range(5))
def test_the_search_curve_agrees_with_brute_force(seed):
    rng = np.random.default_rng(seed)
    val, test = rng.integers(3, size=5) / 3, rng.random(5)  # with ties on validation
    search = Search([0], val, test[:, None], np.ones(5), has_default=True)
    simulated, spent = simulate(search, test, 5, rng, repeats=40_000)
    assert simulated.mean(axis=0) == pytest.approx([np.mean(brute_force(val, test, n)) for n in range(1, 6)], abs=0.007)
    assert (spent == [1, 2, 3, 4, 5]).all()


def test_the_drawn_curve_and_ribbon_agree_with_brute_force_over_tables(run, reduce):
    tables = {
        "a": ([0.6, 0.5, 0.7, 0.8], [0.6, 0.9, 0.7, 0.5]),
        "b": ([0.5, 0.6, 0.7, 0.4, 0.4], [0.5, 0.6, 0.9, 0, 0]),
    }
    records = [
        trials(run, [[pair] for pair in zip(*table, strict=True)], dataset=name) for name, table in tables.items()
    ]
    results = reduce(records[0] + records[1])
    cells = {case: [0] for case in results.cases}
    curve = by_trials(results, results.entries[1], cells, raw_scale("classification"))
    assert curve.x.tolist() == [1, 2, 3, 4]  # no longer than the shorter search
    for length in curve.x:
        means = np.mean(list(itertools.product(*(brute_force(*table, length) for table in tables.values()))), axis=1)
        assert curve.mean[length - 1] == pytest.approx(means.mean(), abs=3 * means.std() / 10 + 1e-9)
        low, high = np.quantile(means, [[0.02, 0.2], [0.8, 0.98]])
        assert low[0] - 1e-9 <= curve.low[length - 1] <= low[1] + 1e-9
        assert high[0] - 1e-9 <= curve.high[length - 1] <= high[1] + 1e-9


def test_a_missing_default_scores_zero_and_is_reported(run, reduce):
    results = reduce(trials(run, [[None], [(0.6, 0.7)]]))
    curve = by_trials(results, results.entries[0], {results.cases[0]: [0]}, raw_scale("classification"))
    assert curve.mean == pytest.approx([0, 0.7])
    assert any("default run is missing" in note for note in inventory.cautions(results, make_scales(results)))


def test_a_budget_keeps_the_last_trial_that_fits():
    found, spent = within_budgets(np.array([[0.1, 0.2, 0.3]]), np.array([[1.0, 4, 9]]), np.array([0, 3.9, 4, 100]))
    assert (found.tolist(), spent.tolist()) == ([[0.1, 0.1, 0.2, 0.3]], [[1, 1, 4, 9]])


def test_the_curve_against_seconds_runs_from_the_default_to_the_whole_search(run, reduce):
    results = reduce(trials(run, [[(0.5, 0.5)], [(0.6, 0.7)]]))
    curve = by_seconds(results, results.entries[1], {results.cases[0]: [0]}, raw_scale("classification"))
    assert curve.x[[0, -1]] == pytest.approx([1.5, 3])
    assert curve.mean[[0, -1]] == pytest.approx([0.5, 0.7])


def test_only_the_newest_version_counts_even_if_an_older_one_ran_later(run, reduce):
    new, old = {"version": "10", "settings_hash": "new"}, {"version": "9", "settings_hash": "old"}
    results = reduce([run("mlp", "a", 0.9, **new), run("mlp", "a", 0.1, **old), run("mlp", "b", 0.1, **old)])
    assert scores(results) == {("MLP", "a"): {0: 0.9}}
    assert inventory.set_aside(results).rows[0]["Runs"] == 2


def test_other_settings_under_one_name_are_never_averaged(run, reduce):
    results = reduce([run("mine", score=0.1, settings_hash="first"), run("mine", score=0.9, settings_hash="b", seed=1)])
    assert scores(results) == {("mine", "t0"): {0: 0.9}}
    assert len(results.set_aside) == 1


def test_a_changed_file_sets_its_older_runs_aside(run, reduce):
    before = [run(method, score=0.1, suite="file", table_hash="before") for method in ("mlp", "icl")]
    results = reduce([*before, run("mlp", score=0.9, suite="file", table_hash="after")])
    assert scores(results) == {("MLP", "t0"): {0: 0.9}}
    assert {each.method for each in results.set_aside} == {"mlp", "icl"}


def test_a_score_that_is_not_a_number_is_a_failure(run, reduce):
    results = reduce([run("mlp", "a"), run("mlp", "b", float("nan"))])
    assert list(scores(results)) == [("MLP", "a")]
    assert inventory.failures(results).rows[0]["Table"].endswith("/b")


def test_reference_runs_stay_apart_from_the_users(run, reduce):
    results = reduce([run("icl", score=0.7)], reference=[run("icl", score=0.9)])
    assert scores(results) == {("In-context 10k", "t0"): {0: 0.7}, ("In-context 10k (reference)", "t0"): {0: 0.9}}


def test_a_name_like_one_of_ours_stays_its_own_method(run, reduce):
    results = reduce([run("xgboost", score=0.7), run("XGBoost", score=0.9, model="custom")])
    assert scores(results) == {("xgboost", "t0"): {0: 0.7}, ("XGBoost", "t0"): {0: 0.9}}


def test_exclude_takes_bare_and_full_names_and_refuses_a_typo(run, reduce):
    records = [run("mlp", name, suite=suite) for name in ("pol", "heloc") for suite in ("sample", "file")]
    assert [case.key for case in reduce(records, exclude=["pol", "file/heloc"]).cases] == [("sample", "heloc")]
    with pytest.raises(InputError, match="Did you mean 'heloc'"):
        reduce(records, exclude=["helo"])
