"""What the report rests on: every table's scores, and what is partial, missing, failed or set aside."""

from collections import Counter, defaultdict

import numpy as np

from tabbench.report.blocks import blocks, count_folds, count_short, describe_folds
from tabbench.report.entries import LEAKY_TABLE, METRICS, PUBLISHED, Case, Entry
from tabbench.report.results import Results
from tabbench.report.runs import METHOD
from tabbench.report.scales import SMALLEST_POOL, TRUSTED_POOL, Scales
from tabbench.report.tables import Row, Table


def _score_row(results: Results, scales: Scales, entry: Entry, case: Case, folds: list[int]) -> Row:
    measures = results.measures(entry, case, folds)
    by_fold = [results.score(entry, case, [fold]) for fold in folds]
    classification = case.task == "classification"
    row = {
        "Method": entry.label,
        "Accuracy": measures.test_score if classification else None,
        "R²": None if classification else measures.test_score,
        "SD over folds": np.std(by_fold, ddof=1) if len(folds) > 1 and entry.source != PUBLISHED else None,
        "Log loss": measures.test_loss if classification else None,
        "ROC AUC": measures.test_auc,
        "RMSE": None if classification else measures.test_loss,
        "Seconds: fit": measures.fit_seconds,
        "Seconds: predict": measures.predict_seconds,
    }
    for scale in (scales.published, scales.pool):
        row[f"Normalised: {scale.name}"] = float(scale.apply(case, measures.test_score)) if scale.covers(case) else None
    return row


def score_table(results: Results, scales: Scales, cases: list[Case], table: Table) -> Table:
    """Fill `table` with a part for each case and set of folds, best first."""
    uses = Counter(case.title for case in cases)
    for case in cases:
        name = case.title + (f", content {case.table_hash[:8]}" if uses[case.title] > 1 else "")
        doubt = "" if scales.pool.trusted([case]) else f"; {scales.pool.title([case])}"
        parts = {}
        for entries, cells in blocks(results, results.entries, [case], size=count_folds):
            numbers = f" ({', '.join(map(str, cells[case]))})" if count_short(cells) else ""
            size = f"{results.n_train[case]:,} training rows, {describe_folds(cells)}{numbers}"
            parts[f"{name}: {size}{doubt}"] = entries, cells[case]
        if parts and (published := [entry for entry in results.published if results.folds(entry, case)]):
            parts[f"{name}: published, all folds"] = published, list(range(case.n_folds))
        for part, (entries, folds) in parts.items():
            for entry in sorted(entries, key=lambda entry: -results.score(entry, case, folds)):
                table.add(part, _score_row(results, scales, entry, case, folds))
    return table


def score_tables(results: Results, scales: Scales) -> tuple[Table, Table]:
    """The scores on the user's own files, and those on all other tables."""
    caption = (
        "Test scores, averaged over seeds and then over the folds named. A searched method's row is its best trial on"
        " validation, with that trial's own seconds. Lower log loss and RMSE are better."
    )
    files = results.own_files
    others = [case for case in results.cases if case not in files]
    return (
        score_table(results, scales, files, Table("your_scores", "Scores on your files", caption, digits=4)),
        score_table(results, scales, others, Table("scores", "Scores on each table", caption, digits=4, folded=True)),
    )


def _span(counts: list[int]) -> str | None:
    return " to ".join(map(str, sorted({min(counts), max(counts)}))) if counts else None


def coverage(results: Results) -> Table:
    table = Table(
        "coverage",
        "What each method ran on",
        "A table is missing when some method has a run on it and this one has no score. 'Fewer folds' lists the tables"
        " where it has fewer than the protocol's. Random trials are the eligible ones per table and seed.",
        folded=True,
    )
    by_suite = defaultdict(list)
    for case in results.cases:
        by_suite[case.suite, case.group].append(case)
    entries = list(dict.fromkeys([*results.entries, *results.methods.values()]))
    for (suite, group), cases in by_suite.items():
        part = suite + ("" if group.usual else f", {group.cap}") + ("" if group.task in suite else f", {group.task}")
        for entry in entries:
            folds = {case: len(results.folds(entry, case)) for case in cases}
            if not group.usual and not any(folds.values()):
                continue
            searches = [search for case in cases for search in results.searches.get(entry, {}).get(case, [])]
            missing = [case.name for case, count in folds.items() if not count]
            short = [f"{case.name} {count}/{case.n_folds}" for case, count in folds.items() if 0 < count < case.n_folds]
            row = {
                "Method": entry.label,
                "In results.csv": entry.method,
                "Source": entry.source,
                "Tables": f"{len(cases) - len(missing)} of {len(cases)}",
                "Random trials": _span([search.n_random for search in searches]),
                "Missing": "all" if len(missing) == len(cases) else ", ".join(missing) or None,
                "Fewer folds": ", ".join(short) or None,
            }
            table.add(part, row)
    return table


def table_list(results: Results, scales: Scales) -> Table:
    table = Table(
        "tables",
        "The tables and their bounds",
        "A partial table is a subsample or a rebuild of the benchmark's, so no published score or bound applies to it."
        f" A pool gives bounds from {SMALLEST_POOL} runs, and is trusted from {TRUSTED_POOL}.",
        digits=4,
        folded=True,
    )
    for case in results.cases:
        row: Row = {
            "Table": case.title,
            "Metric": METRICS[case.task],
            "Content": "full, as published" if case.published else "partial" if case.partial else "not published",
            "Training rows": results.n_train[case],
            "Protocol's folds": case.n_folds,
        }
        for scale in (scales.published, scales.pool):
            low, high = (scale.bounds or {}).get(case, (None, None))
            row |= {f"{scale.name.capitalize()}: low": low, f"{scale.name.capitalize()}: high": high}
        table.add("", row | {f"{scales.pool.name.capitalize()}: runs": scales.pool.pool_sizes.get(case)})
    return table


def failures(results: Results) -> Table:
    table = Table("failures", "Failed runs", "No average includes them. Running the command again retries them.")
    failed = results.runs[~results.runs.ok]
    for (source, method, suite, dataset), errors in failed.groupby([*METHOD, "suite", "dataset"]).error:
        row = {"Method": results.methods[source, method].label, "Table": f"{suite}/{dataset}", "Runs": len(errors)}
        table.add("", row | {"Commonest error": errors.mode()[0] or "The score is not a finite number."})
    return table


def set_aside(results: Results) -> Table:
    table = Table("set_aside", "Runs set aside", "They stay in the store, and no average includes them.")
    found = defaultdict(list)
    for each in results.set_aside:
        found[each.reason, each.method, each.source].append(each)
    for (reason, method, source), items in found.items():
        tables = ", ".join(dict.fromkeys(each.table for each in items))
        table.add(reason, {"Method": method, "Source": source, "Runs": sum(e.runs for e in items), "Tables": tables})
    return table


def cautions(results: Results, scales: Scales) -> list[str]:
    """What a reader must know before trusting a number."""
    cases, pool = results.cases, scales.pool
    counts = {
        "Failed runs": int((~results.runs.ok).sum()),
        "Runs set aside": sum(each.runs for each in results.set_aside),
        "Tables where a method has fewer folds than the protocol's": sum(
            any(0 < len(results.folds(entry, case)) < case.n_folds for entry in results.scores) for case in cases
        ),
        "Searches whose default run is missing, so that their curves start at 0": sum(
            not search.has_default for found in results.searches.values() for each in found.values() for search in each
        ),
        f"Tables whose pool is too small to trust (under {TRUSTED_POOL} baseline runs)": sum(
            not pool.trusted([case]) for case in cases
        ),
        f"Tables with no published bounds and no pool of {SMALLEST_POOL} baseline runs, so with raw scores only": sum(
            not (pool.covers(case) or scales.published.covers(case)) for case in cases if case.suite != "file"
        ),
    }
    notes = [f"{text}: {count:,}." for text, count in counts.items() if count]
    if partial := dict.fromkeys("/".join(case.key) for case in cases if case.partial):
        notes.append(f"Partial tables, never compared with published figures: {', '.join(partial)}.")
    if any(case.leaks for case in cases):
        notes.append(
            f"{LEAKY_TABLE} leaks its label through identifier columns. Averages leave it out unless they say."
        )
    return notes
