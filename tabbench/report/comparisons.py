"""Entries against each other: the leaderboard, the paper's findings, and head-to-head records."""

from collections import defaultdict

import numpy as np

from tabbench.report.blocks import (
    Block,
    Cells,
    blocks,
    count_folds,
    describe,
    describe_folds,
    list_tables,
    shared_cells,
)
from tabbench.report.entries import METRICS, REFERENCE, TITLES, Case, Entry
from tabbench.report.intervals import FEWEST_TABLES, estimate, verdict
from tabbench.report.results import Results
from tabbench.report.scales import Scales, raw_scale
from tabbench.report.tables import Row, Table

# The paper's claims, as (what should be better, what should be worse).
FINDINGS = [
    (("finetune", "10k"), ("icl", "10k")),
    (("icl", "10k"), ("scratch", "10k")),
    (("finetune", "10k"), ("scratch", "10k")),
    (("finetune", "1k"), ("icl", "1k")),
    (("finetune", "10k"), ("finetune", "1k")),
    (("icl", "10k"), ("icl", "1k")),
]
_INTERVALS = f"Intervals are 95%, by bootstrap over tables, given {FEWEST_TABLES} or more."


def _raw(results: Results, entry: Entry, cells: Cells) -> np.ndarray:
    # Rounded, so that equal accuracies summed in another order still tie.
    return np.array([results.score(entry, case, folds) for case, folds in cells.items()]).round(12)


def _standings(results: Results, scales: Scales, task: str, block: Block) -> list[Row]:
    scores = np.array([_raw(results, entry, block.cells) for entry in block.entries])  # (entries, tables)
    rivals = len(block.entries) - 1
    beaten = (np.sign(scores[:, None] - scores[None]).sum(axis=1) + rivals) / 2  # a tie counts half
    ranks = 1 + rivals - beaten
    order = np.argsort(ranks.mean(axis=1), kind="stable")
    rows = []
    for place in order:
        entry = block.entries[place]
        behind = verdict(estimate(ranks[place] - ranks[order[0]]), "behind", "ahead")
        row = {
            "Method": entry.label,
            "Mean rank": estimate(ranks[place]),
            "Against the first": None if place == order[0] else behind,
            "Win rate": estimate(beaten[place] / rivals),
            "Mean raw score": raw_scale(task).scores(results, entry, block.cells).mean(),
        }
        for scale in (scales.published, scales.pool):
            cells = scale.within(block.cells)
            row[f"Normalised: {scale.name}"] = estimate(scale.scores(results, entry, cells)) if cells else None
        rows.append(row)
    return rows


def leaderboard(results: Results, scales: Scales) -> Table:
    table = Table(
        "leaderboard",
        "Leaderboard",
        "Within a part, all methods use the same tables and folds; a method that ran on far fewer tables is ranked in a"
        " later part. The win rate is the share of the other methods beaten on a table, a tie counting half. 'Against"
        " the first' tests the paired difference in rank. Raw scores are accuracy, or R² floored at 0. "
        + _INTERVALS
        + results.leak_note,
    )
    for group, cases in results.groups.items():
        found = blocks(results, results.entries, cases, partners=results.entries)
        ranked = [block for block in found if len(block.entries) > 1 and len(block.cells) > 1]
        for number, block in enumerate(ranked, start=1):
            part = f"{group.title}, part {number}: {describe(block.cells)}"
            for scale in (scales.published, scales.pool):
                if cells := scale.within(block.cells):
                    part += f"; {scale.title(cells)}: {len(cells)} of them"
            table.parts[part] = _standings(results, scales, group.task, block)
            table.notes[part] = list_tables(block.cells)
        placed = {entry for block in ranked for entry in block.entries}
        left = [e.label for e in results.entries if e not in placed and shared_cells(results, [e], cases)]
        if ranked and left:
            table.notes[part] += f" Unranked, for sharing fewer than two tables with another method: {'; '.join(left)}."
    return table


def variants_by_backbone(results: Results, cases: list[Case]) -> dict[tuple[str, str], dict[tuple[str, str], Entry]]:
    """For each (source, backbone), one entry per variant: the nearest to default settings, then the most run."""

    def distance(entry: Entry) -> tuple[bool, int, int]:
        named = entry.name.startswith(entry.method)
        return named, entry.method.count("="), -count_folds(shared_cells(results, [entry], cases))

    found: dict[tuple[str, str], dict[tuple[str, str], Entry]] = defaultdict(dict)
    for entry in sorted(results.entries, key=distance):
        if entry.retrieves and not entry.searched and shared_cells(results, [entry], cases):
            found[entry.source, entry.backbone].setdefault(entry.variant, entry)
    return dict(sorted(found.items()))


def _pairing(first: Entry, second: Entry, cells: Cells, difference: np.ndarray) -> Row:
    return {
        "Method": first.label,
        "Against": second.label,
        "Tables": len(cells),
        "Folds": describe_folds(cells).removesuffix(" folds"),
        "Wins": int((difference > 0).sum()),
        "Ties": int((difference == 0).sum()),
    }


def findings(results: Results, scales: Scales) -> Table:
    table = Table(
        "findings",
        "Do the paper's findings hold?",
        "The paper finds fine-tuned better than in-context, in-context better than scratch, and 10k better than 1k."
        " Each row is the mean paired difference on the tables and folds that its two methods share. A finding holds"
        " when the interval lies above 0. " + _INTERVALS + results.leak_note,
        digits=4,
    )
    for group, cases in results.groups.items():
        main, raw = scales.main(group.task, cases), raw_scale(group.task)
        for (source, backbone), variants in variants_by_backbone(results, cases).items():
            for scale in [raw] if main == raw else [raw, main]:
                part = f"{group.title}, {backbone}{' (reference)' if source == REFERENCE else ''}: {scale.name}"
                for better, worse in FINDINGS:
                    pair = [variants[each] for each in (better, worse) if each in variants]
                    if len(pair) == 2 and (cells := scale.within(shared_cells(results, pair, cases))):
                        first, second = pair
                        gain = estimate(scale.scores(results, first, cells) - scale.scores(results, second, cells))
                        row = _pairing(first, second, cells, _raw(results, first, cells) - _raw(results, second, cells))
                        table.add(part, row | {"Difference": gain, "Finding": verdict(gain, "holds", "reversed")})
    return table


def _error_ratios(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(ours == theirs, 1.0, (1 - ours) / (1 - theirs))


def head_to_head(results: Results) -> Table:
    table = Table(
        "head_to_head",
        "Head to head",
        "Each retrieval method, and each outside estimator, against each baseline on the tables and folds that the two"
        " share. Error is 1 - accuracy or 1 - R²; a ratio under 1 means less error than the baseline. "
        + _INTERVALS
        + results.leak_note,
    )
    challengers = [entry for entry in results.entries[::-1] if entry.retrieves or entry.model not in TITLES]
    for group, cases in results.groups.items():
        for first in challengers:
            for second in results.entries:
                if second == first or second.retrieves or not (cells := shared_cells(results, [first, second], cases)):
                    continue
                ours, theirs = _raw(results, first, cells), _raw(results, second, cells)
                ratios = _error_ratios(ours, theirs)
                defined = ((ratios > 0) & np.isfinite(ratios)).all()
                row = _pairing(first, second, cells, ours - theirs)
                row["Error ratio: median"] = estimate(ratios, np.median)
                row["Error ratio: geometric mean"] = np.exp(np.log(ratios).mean()) if defined else None
                table.add(f"{group.title} ({METRICS[group.task]})", row)
    return table
