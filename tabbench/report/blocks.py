"""Fair comparisons from ragged results: sets of entries that all ran on the same tables and folds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from tabbench.report.entries import Case, Entry
from tabbench.report.results import Results

# An entry may cost a block this share of its size. One that would cost more gets a block of its own.
MOST_LOST = 0.2

Cells = dict[Case, list[int]]  # the folds in use on each case


class Block(NamedTuple):
    entries: list[Entry]
    cells: Cells


def shared_cells(results: Results, entries: Sequence[Entry], cases: Iterable[Case]) -> Cells:
    """The cases, and their folds, that every entry has a score on."""
    cells = {case: sorted(results.folds(entry, case)) for entry in entries[:1] for case in cases}
    for entry in entries:
        cells = _narrowed(results, cells, entry)
    return cells


def _narrowed(results: Results, cells: Cells, entry: Entry) -> Cells:
    scores = results.scores.get(entry, {})
    narrowed = {case: [fold for fold in folds if fold in scores.get(case, ())] for case, folds in cells.items()}
    return {case: folds for case, folds in narrowed.items() if folds}


def count_folds(cells: Cells) -> int:
    return sum(map(len, cells.values()))


def count_short(cells: Cells) -> int:
    """How many cases have fewer folds than the protocol's."""
    return sum(len(folds) < case.n_folds for case, folds in cells.items())


def covering(results: Results, entries: Iterable[Entry], cells: Cells) -> list[Entry]:
    return [entry for entry in entries if _narrowed(results, cells, entry) == cells]


def blocks(
    results: Results,
    entries: Sequence[Entry],
    cases: Sequence[Case],
    size: Callable[[Cells], int] = len,
    partners: Sequence[Entry] = (),
) -> Iterator[Block]:
    """Blocks, widest first, until each entry that ran on `cases` is in one. `size` counts tables, or folds.

    If `partners` are given, a block is narrowed as far as it takes to hold one of them besides its first entry.
    """
    own = {entry: shared_cells(results, [entry], cases) for entry in entries}
    widest = sorted(filter(own.get, entries), key=lambda entry: (-size(own[entry]), -count_folds(own[entry])))
    waiting = widest
    while waiting:
        first = waiting[0]
        overlaps = [_narrowed(results, own[first], other) for other in partners if other != first]
        cells = max(overlaps, key=size, default={}) or own[first]
        least = (1 - MOST_LOST) * size(cells)
        for entry in waiting + widest:
            narrowed = _narrowed(results, cells, entry)
            if size(narrowed) >= (least if entry in waiting else size(cells)):
                cells = narrowed
        members = covering(results, entries, cells)
        waiting = [entry for entry in waiting if entry not in members]
        yield Block(members, cells)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def describe_folds(cells: Cells) -> str:
    short = count_short(cells)
    if not short:
        return "all folds"
    if len(cells) == 1:
        return f"{count_folds(cells)} of {next(iter(cells)).n_folds} folds"
    return "fold 0 only" if all(folds == [0] for folds in cells.values()) else f"fewer folds on {short}"


def describe(cells: Cells) -> str:
    return f"{counted(len(cells), 'table')}, {describe_folds(cells)}"


def list_tables(cells: Cells) -> str:
    suites = groupby(sorted(cells), key=lambda case: case.suite)
    return " ".join(f"{suite}: {', '.join(case.name for case in cases)}." for suite, cases in suites)
