"""The paper's Table 1 and the headline mean, each measured row beside the published one on the same tables."""

from typing import NamedTuple

from tabbench.report.blocks import (
    Block,
    Cells,
    blocks,
    count_folds,
    count_short,
    covering,
    describe,
    list_tables,
    shared_cells,
)
from tabbench.report.entries import LEAKY_TABLE, METRICS, SUITES, Case, Entry, in_order
from tabbench.report.intervals import estimate
from tabbench.report.published import printed_table1, published_entry
from tabbench.report.results import Results
from tabbench.report.scales import Scale, Scales, raw_scale
from tabbench.report.tables import Row, Table

PAPER_BEST = published_entry("finetune", "10k")
_PARTS = (
    "Within a part, all measured rows use the same tables and folds; a method that ran on far fewer tables is compared"
    " in a later part."
)
_BESIDE = (
    "Each published row is recomputed from the authors' per-table scores on the same tables, and always uses all folds."
    f" The {LEAKY_TABLE} tables leak their label, so classification is shown with and without them."
)


class _Column(NamedTuple):
    name: str
    scale: Scale
    cases: list[Case]


def _columns(cases: list[Case], scales: dict[str, Scale]) -> list[_Column]:
    columns = []
    for task, scale in scales.items():
        of_task = [case for case in cases if case.task == task and scale.covers(case)]
        heading = f"{task.capitalize()} ({scale.title(of_task)})"
        versions = {heading: of_task}
        if any(case.leaks for case in of_task):
            versions[f"Same, without {LEAKY_TABLE}"] = [case for case in of_task if not case.leaks]
        for over, kept in versions.items():
            for suite in sorted({case.suite for case in of_task}):
                name = f"{over}: {suite.removesuffix(f'_{task}')}"
                columns.append(_Column(name, scale, [case for case in kept if case.suite == suite]))
    return columns


def _describe_variant(entry: Entry) -> Row:
    return {
        "Method": entry.label,
        "Pretrained": "no" if entry.model == "scratch" else "yes",
        "Trained on the table": "no" if entry.model == "icl" else "yes",
    }


def _fill(table: Table, results: Results, cases: list[Case], scales: dict[str, Scale], beside: bool) -> Table:
    columns = _columns(cases, scales)
    variants = [entry for entry in results.entries if entry.retrieves and entry.retrieval in ("1k", "10k")]
    covered = [case for case in cases if scales[case.task].covers(case)]
    for number, block in enumerate(blocks(results, variants, covered), start=1):
        part = f"Part {number}: {describe(block.cells)}"
        table.notes[part] = list_tables(block.cells)
        in_column = [{case: block.cells[case] for case in column.cases if case in block.cells} for column in columns]
        entries = list(block.entries)
        if beside:
            entries += {published_entry(*entry.variant) for entry in entries}.intersection(results.scores)
        variant_order = list(dict.fromkeys(entry.variant for entry in in_order(entries)))
        for entry in sorted(entries, key=lambda entry: variant_order.index(entry.variant)):
            row = _describe_variant(entry)
            for column, cells in zip(columns, in_column, strict=True):
                row[column.name] = column.scale.scores(results, entry, cells).mean() if cells else None
            table.add(part, row)
        for label, count in {"Tables averaged": len, "of which on fewer folds": count_short}.items():
            counts = {column.name: count(cells) or None for column, cells in zip(columns, in_column, strict=True)}
            if any(counts.values()):
                table.add(part, {"Method": label} | counts)
    return table


def ablation_tables(results: Results, scales: Scales) -> list[Table]:
    """Table 1 on the main scale and on the pool's; and the same layout over all tables, partial ones included."""
    papers = [case for case in results.cases if results.folds(PAPER_BEST, case)]
    main = {task: scales.main(task, [case for case in papers if case.task == task]) for task in METRICS}
    caption = f"Mean score over the paper's tables, where the full published table was run. {_PARTS} {_BESIDE}"
    tables = [_fill(Table("table1", "Table 1", caption, digits=4), results, papers, main, beside=True)]
    if any(scales.pool.covers(case) and main[case.task] is not scales.pool for case in papers):
        pooled = Table("table1_pool", "Table 1 on the pool's scale", caption, digits=4, folded=True)
        tables.append(_fill(pooled, results, papers, dict.fromkeys(METRICS, scales.pool), beside=True))
    usual = [case for case in results.cases if case.group.usual]
    if usual != papers and sum(entry.retrieves for entry in results.entries) > 1:
        caption = f"Mean raw score over every table, including those that the paper has no score for. {_PARTS}"
        everything = Table("ablation", "The variants on all tables", caption, digits=4, folded=bool(papers))
        tables.append(_fill(everything, results, usual, {task: raw_scale(task) for task in METRICS}, beside=False))
    if papers:
        tables.append(_as_printed())
    return tables


def _as_printed() -> Table:
    caption = (
        "Published, not measured: normalised scores on all 55 tables. The bounds behind the regression columns are not"
        " published; pool=published rebuilds them."
    )
    table = Table("table1_as_printed", "Table 1 as the paper prints it", caption, digits=4, folded=True)
    for printed in printed_table1().to_dict("records"):
        row = _describe_variant(published_entry(printed["model"], printed["retrieval"]))
        for suite in SUITES:
            kind, task = suite.split("_")
            row[f"{task.capitalize()}: {kind}"] = printed[suite]
        table.add("", row)
    return table


def _headline_row(results: Results, scale: Scale, entry: Entry, cells: Cells) -> Row:
    scores = scale.scores(results, entry, cells)
    row: Row = {"Method": entry.label, "Mean": estimate(scores)}
    for other in covering(results, results.published, cells):
        if other != entry and (other.variant, other.searched) == (entry.variant, entry.searched):
            theirs = scale.scores(results, other, cells)
            row["Published, same tables"] = theirs.mean()
            row["Difference"] = None if count_short(cells) else estimate(scores - theirs)
    return row


def _by_coverage(results: Results, entries: list[Entry], cases: list[Case]) -> list[Block]:
    """Entries with exactly the same tables and folds together, widest first. Unlike `blocks`, nothing is cut."""
    found: dict[str, Block] = {}
    for entry in entries:
        if cells := shared_cells(results, [entry], cases):
            found.setdefault(repr(cells), Block([], cells)).entries.append(entry)
    return sorted(found.values(), key=lambda block: (-len(block.cells), -count_folds(block.cells)))


def _means(table: Table, results: Results, scale: Scale, cases: list[Case]) -> Table:
    table.caption += (
        " Beside it is the published score of the same variant (with the paper's TabPFN) or baseline, on all folds;"
        " a difference is given only where ours has all folds too."
        " Rows in one part share their tables and folds. Intervals are 95%, by bootstrap over tables."
    )
    measured = _by_coverage(results, results.entries, cases)
    published = _by_coverage(results, results.published, list(measured[0].cells)) if measured else []
    for source, found in {"Measured": measured, "Published": published}.items():
        for number, (entries, cells) in enumerate(found, start=1):
            part = f"{source}, part {number}: {describe(cells)}"
            rows = [_headline_row(results, scale, entry, cells) for entry in entries]
            table.parts[part] = sorted(rows, key=lambda row: -row["Mean"].value)
            table.notes[part] = list_tables(cells)
    return table


def headline(results: Results, scales: Scales) -> Table:
    caption = (
        f"Mean normalised accuracy (published bounds) over the full published tables, without {LEAKY_TABLE}; 1 is the"
        " best single run of the benchmark's whole search."
    )
    table = Table("headline", "Headline: classification on the published scale", caption)
    cases = [case for case in results.cases if scales.published.covers(case) and not case.leaks]
    return _means(table, results, scales.published, cases)


def regression_headline(results: Results, scales: Scales) -> Table:
    cases = [case for case in results.cases if case.task == "regression" and results.folds(PAPER_BEST, case)]
    scale = scales.main("regression", cases)
    caption = f"Mean score ({scale.name}) over the paper's regression tables, where the full published table was run."
    table = Table("headline_regression", f"Regression beside the published scores ({scale.name})", caption)
    return _means(table, results, scale, list(filter(scale.covers, cases)))
