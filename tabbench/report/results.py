"""Runs reduced to one score per entry, case and fold: trials chosen on validation first, then seeds averaged."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from tabbench.report.entries import (
    LEAKY_TABLE,
    MEASURED,
    PUBLISHED,
    REFERENCE,
    Case,
    Entry,
    Group,
    display_name,
    in_order,
)
from tabbench.report.published import published_entry, published_scores
from tabbench.report.runs import METHOD, SetAside
from tabbench.report.selection import Search, eligible_trials


class Measures(NamedTuple):
    test_score: float
    test_loss: float = np.nan
    test_auc: float = np.nan
    fit_seconds: float = np.nan
    predict_seconds: float = np.nan


@dataclass
class Results:
    runs: pd.DataFrame
    set_aside: list[SetAside]
    methods: dict[tuple[str, str], Entry]  # by (source, method), those whose every run failed included
    n_train: dict[Case, int] = field(default_factory=dict)
    # A published score is a mean over all folds, so it is entered for each of them.
    scores: dict[Entry, dict[Case, dict[int, Measures]]] = field(default_factory=dict)
    searches: dict[Entry, dict[Case, list[Search]]] = field(default_factory=dict)

    @property
    def cases(self) -> list[Case]:
        return sorted(self.n_train)

    @property
    def own_files(self) -> list[Case]:
        """The files that the user ran. The reference has one too, which is not theirs."""
        own = [entry for entry in self.entries if entry.source == MEASURED]
        return [case for case in self.cases if case.suite == "file" and any(self.folds(entry, case) for entry in own)]

    @property
    def entries(self) -> list[Entry]:
        """What was measured, by the user or for the reference."""
        return in_order(entry for entry in self.scores if entry.source != PUBLISHED)

    @property
    def published(self) -> list[Entry]:
        return in_order(entry for entry in self.scores if entry.source == PUBLISHED)

    @property
    def groups(self) -> dict[Group, list[Case]]:
        """The cases that averages use, which leaves out the leaky table. The usual caps come first."""
        groups = defaultdict(list)
        for case in self.cases:
            if not case.leaks:
                groups[case.group].append(case)
        return {group: groups[group] for group in sorted(groups, key=lambda group: (not group.usual, group))}

    @property
    def leak_note(self) -> str:
        return f" Without {LEAKY_TABLE}." if any(case.leaks for case in self.n_train) else ""

    def folds(self, entry: Entry, case: Case) -> set[int]:
        return set(self.scores.get(entry, {}).get(case, ()))

    def measures(self, entry: Entry, case: Case, folds: list[int]) -> Measures:
        return Measures(*np.mean([self.scores[entry][case][fold] for fold in folds], axis=0))

    def score(self, entry: Entry, case: Case, folds: list[int]) -> float:
        return sum(self.scores[entry][case][fold].test_score for fold in folds) / len(folds)


def _name_methods(runs: pd.DataFrame) -> dict[tuple[str, str], Entry]:
    rows = list(runs.drop_duplicates(METHOD)[[*METHOD, "model", "backbone", "retrieval"]].itertuples())
    names = [display_name(row.method, row.model, row.retrieval) for row in rows]
    uses = Counter((row.source, name) for row, name in zip(rows, names, strict=True))
    mixed = len({row.source for row in rows}) > 1
    methods = {}
    for row, name in zip(rows, names, strict=True):
        distinct = name if uses[row.source, name] == 1 else row.method
        mark = " (reference)" if mixed and row.source == REFERENCE else ""
        entry = Entry(distinct + mark, row.method, row.model, row.backbone, row.retrieval, row.source)
        methods[row.source, row.method] = entry
    return methods


def _add_runs(results: Results) -> None:
    runs = results.runs
    trial, fold, ok, val, n_train = (runs[name].to_numpy() for name in ["trial", "fold", "ok", "val_score", "n_train"])
    values = runs[list(Measures._fields)].to_numpy()
    seconds = (runs.fit_seconds + runs.predict_seconds).to_numpy()
    by_seed: dict[tuple[Entry, Case, int], list[int]] = defaultdict(list)
    for (source, method, _, *table), rows in runs.groupby([*METHOD, "seed", *Case._fields]).indices.items():
        entry = results.methods[source, method]
        case = Case(*(each.item() if isinstance(each, np.generic) else each for each in table))
        results.n_train[case] = max(results.n_train.get(case, 0), int(n_train[rows].max()))
        for row in rows[ok[rows] & (trial[rows] == 0)]:
            by_seed[entry, case, int(fold[row])].append(row)
        if not trial[rows].any():
            continue
        folds, positions = eligible_trials(trial[rows], fold[rows], ok[rows] & np.isfinite(val[rows]))
        eligible = rows[positions]
        if lacking := len(np.setdiff1d(rows[ok[rows] & (trial[rows] > 0)], eligible)):
            results.set_aside.append(SetAside("A search trial that lacks a fold", source, method, case.title, lacking))
        if not trial[eligible].any():
            continue
        has_default = bool(trial[eligible[0, 0]] == 0)
        search = Search(folds, val[eligible].mean(1), values[eligible, 0], seconds[eligible].mean(1), has_default)
        searched = entry._replace(searched=True)
        results.searches.setdefault(searched, {}).setdefault(case, []).append(search)
        for row in eligible[search.chosen]:
            by_seed[searched, case, int(fold[row])].append(row)
    for (entry, case, number), seeds in by_seed.items():
        results.scores.setdefault(entry, {}).setdefault(case, {})[number] = Measures(*values[seeds].mean(axis=0))


def _add_published(results: Results, pool: pd.DataFrame | None) -> None:
    cases = [case for case in results.cases if case.as_published]

    def add(entry: Entry, case: Case, score: float) -> None:
        results.scores.setdefault(entry, {})[case] = dict.fromkeys(range(case.n_folds), Measures(score))

    for entry, scores in published_scores().items():
        for case in cases:
            if case.key in scores:
                add(entry, case, scores[case.key])
    if pool is None:
        return
    default_first = pool.sort_values("default", ascending=False, kind="stable")
    for (suite, dataset, model), runs in default_first.groupby(["suite", "dataset", "model"]):
        for case in [case for case in cases if case.key == (suite, dataset) and not runs.default.all()]:
            test = np.repeat(runs.test.to_numpy()[:, None], case.n_folds, axis=1)
            seconds = runs.seconds.fillna(runs.seconds.median()).to_numpy()
            search = Search(list(range(case.n_folds)), runs.val.to_numpy(), test, seconds, bool(runs.default.any()))
            entry = published_entry(model, searched=True)
            results.searches.setdefault(entry, {})[case] = [search]
            add(entry, case, test[search.chosen, 0])


def reduce_runs(runs: pd.DataFrame, set_aside: list[SetAside], pool: pd.DataFrame | None = None) -> Results:
    """`runs` and `set_aside` come from `current_runs`; `pool` from `read_pool`."""
    results = Results(runs, list(set_aside), _name_methods(runs))
    _add_runs(results)
    _add_published(results, pool)
    return results
