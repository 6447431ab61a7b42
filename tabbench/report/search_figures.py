"""Score against search effort: the paper's Figure 2 and its Appendices A and B."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tabbench.report.blocks import Block, Cells, blocks, count_short, covering, describe, describe_folds, shared_cells
from tabbench.report.curves import by_seconds, by_trials
from tabbench.report.drawing import Picture, label_ends, log_x, looks, panel_grid, short
from tabbench.report.entries import LEAKY_TABLE, METRICS, PUBLISHED, Case, Entry, in_order
from tabbench.report.published import published_entry
from tabbench.report.results import Results
from tabbench.report.scales import Scale, Scales, raw_scale
from tabbench.report.selection import MAX_TRIALS

# Further parts hold ever fewer tables, which the panels per table show better.
MOST_PARTS = 2
_CURVES = (
    "A curve is the test score of the best trial on validation so far, the default first and the others drawn with"
    " replacement; its ribbon spans the 10th to the 90th percentile of 100 such searches. A level is a method at its"
    " default settings. Hollow marks are published, not measured, and always use all folds."
)
_TIMED = (
    "The same against the time to fit and predict. Each table gets the same budget of seconds, and a level starts at"
    " its method's cost. Seconds are as stored, on whatever machine made each run."
)
_PAPER_FIGURES = {"classification": ("figure2", "Figure 2"), "regression": ("appendix_a", "Appendix A")}
# The variant that the paper draws for each task.
_PAPER_LEVELS = {"classification": published_entry("finetune", "10k"), "regression": published_entry("scratch", "10k")}

Looks = dict[Entry, dict[str, Any]]


def _drawn(results: Results, entries: list[Entry], cells: Cells) -> list[Entry]:
    """`entries` less the defaults that start a curve, plus the paper's level and the published baselines they lack."""
    kept = [entry for entry in entries if entry.searched or entry._replace(searched=True) not in entries]
    level = _PAPER_LEVELS[next(iter(cells)).task]
    present = {entry.model for entry in kept if not entry.retrieves}
    searched = {entry.model for entry in kept if entry.searched}
    for entry in sorted(covering(results, results.published, cells), key=lambda entry: not entry.searched):
        if entry == level or not (entry.retrieves or entry.model in (searched if entry.searched else present)):
            kept.append(entry)
            present.add(entry.model)
    return in_order(kept)


def _plot(
    axes: Axes, results: Results, block: Block, scale: Scale, look: Looks, timed: bool = False, reach: int = 0
) -> list[tuple[float, str, str]]:
    """Draw curves and levels. The x axis goes at least to `reach`. Returns where each line ends, for `label_ends`."""
    ends, xs, levels = [], [], []
    for entry in block.entries:
        if entry.searched:
            curve = (by_seconds if timed else by_trials)(results, entry, block.cells, scale)
            axes.fill_between(curve.x, curve.low, curve.high, color=look[entry]["color"], alpha=0.13, linewidth=0)
            axes.plot(curve.x, curve.mean, markevery=[0, -1], **look[entry])
            x, y = curve.x[-1], curve.mean[-1]
            xs += [curve.x[0], x]
        else:
            measures = [results.measures(entry, case, folds) for case, folds in block.cells.items()]
            x = np.median([each.fit_seconds + each.predict_seconds for each in measures]) if timed else 1
            y = scale.scores(results, entry, block.cells).mean()
            if np.isnan(x):  # published defaults come without seconds
                continue
            xs.append(x)
        levels.append((entry, x, y))
        ends.append((y, entry.label, look[entry]["color"]))
    xs = [x for x in xs if x > 0] or [1]
    right = max(1.15 * max(*xs, reach), 5 * min(xs))
    for entry, x, y in levels:
        if not entry.searched:
            axes.plot([x, right], [y, y], markevery=[0], **look[entry])
        elif x < right / 1.2:  # leads the eye from a short curve to its label
            axes.plot([x, right], [y, y], color=look[entry]["color"], linewidth=0.5, alpha=0.5)
    log_x(axes, min(xs) / 1.15, right)
    return ends


def _averaged(results: Results, block: Block, task: str, scale: Scale, look: Looks, timed: bool) -> Figure:
    suites = sorted({case.suite for case in block.cells})
    panels = [{case: folds for case, folds in block.cells.items() if case.suite == suite} for suite in suites]
    drawn = [_drawn(results, block.entries, cells) for cells in panels]
    height = max(4.0, 1.2 + 0.17 * max(map(len, drawn)))
    figure = Figure(figsize=(6.0 * len(panels), height), layout="constrained")
    for place, (suite, cells, entries) in enumerate(zip(suites, panels, drawn, strict=True), start=1):
        axes = figure.add_subplot(1, len(panels), place)
        ends = _plot(axes, results, Block(entries, cells), scale, look, timed)
        label_ends(axes, ends, gap=0.16 / (height - 1))
        unlike = count_short(cells) and any(e.source == PUBLISHED and (e.searched or not timed) for e in entries)
        folds_note = " (published: all folds)" if unlike else ""
        names = short(", ".join(case.dataset for case in cells))
        heading = names if suite == "file" else suite.replace("_", " ").capitalize()
        axes.set_title(f"{heading}\n{describe(cells)}{folds_note}")
        axes.set_xlabel("Seconds per fold, median over tables" if timed else "Search trials, the default first")
        normalised = f"Normalised {METRICS[task]}\n({scale.title(cells)})"
        axes.set_ylabel(f"Mean {scale.name}" if scale.bounds is None else normalised)
    return figure


def _search_blocks(results: Results, scale: Scale, cases: list[Case]) -> Iterator[Block]:
    """Blocks led by the searches, on tables that our widest-run method has too; one block of levels if none."""
    cases = list(filter(scale.covers, cases))
    by_width = sorted(results.entries, key=lambda entry: len(shared_cells(results, [entry], cases)))[::-1]
    ours = [entry for entry in by_width if entry.retrieves]
    anchored = list(shared_cells(results, (ours or by_width)[:1], cases)) or cases
    searches = [entry for entry in in_order(results.searches) if shared_cells(results, [entry], anchored)]
    for block in islice(blocks(results, searches or by_width, anchored), MOST_PARTS if searches else 1):
        entries, cells = list(block.entries), block.cells
        for entry in by_width:
            narrowed = shared_cells(results, [*entries, entry], cells)
            if entry not in entries and len(narrowed) == len(cells):
                entries, cells = [*entries, entry], narrowed
        # Published searches are added by `_drawn`, for the models with no search of our own.
        if measured := [entry for entry in entries if entry.source != PUBLISHED]:
            yield Block(measured, cells)


def _picture(results: Results, name: str, title: str, scale: Scale, block: Block, timed: bool = False) -> Picture:
    group = next(iter(block.cells)).group
    covered = [case for case in results.cases if case.group == group and scale.covers(case)]
    absent = [e.label for e in results.entries if e not in block.entries and shared_cells(results, [e], covered)]
    caption = _TIMED if timed else _CURVES
    if group.task == "classification" and not any(case.leaks for case in block.cells):
        caption += results.leak_note
    if absent:
        caption += f" Not run on all of these tables: {'; '.join(absent)}."
    figure = _averaged(results, block, group.task, scale, looks(results.scores), timed)
    heading = f"{title}: {group.title.lower()} ({scale.title(block.cells)})"
    return Picture(name, heading, caption, figure, folded=name.endswith(("_pool", LEAKY_TABLE)))


def average_figures(results: Results, scales: Scales) -> Iterator[Picture]:
    """Figure 2 and Appendix A in each of their versions, and their like for any other group that was searched."""
    for group, cases in results.groups.items():
        papers = group.collection == "benchmark" and group.usual
        if not papers and not any(shared_cells(results, [entry], cases) for entry in results.searches):
            continue
        name, title = _PAPER_FIGURES[group.task] if papers else (f"search_{group.slug}", "Search")
        scale = scales.main(group.task, cases)
        for number, block in enumerate(_search_blocks(results, scale, cases), start=1):
            if number == 1:
                yield _picture(results, name, title, scale, block)
                yield _picture(results, f"{name}_seconds", f"{title}, against seconds", scale, block, timed=True)
            else:
                yield _picture(results, f"{name}_part{number}", f"{title}, part {number}", scale, block)
        if not papers:
            continue
        for block in islice(_search_blocks(results, scale, [c for c in results.cases if c.group == group]), 1):
            if any(case.leaks for case in block.cells):
                yield _picture(results, f"{name}_with_{LEAKY_TABLE}", f"{title}, with {LEAKY_TABLE}", scale, block)
        if scale is not scales.pool:
            for block in islice(_search_blocks(results, scales.pool, cases), 1):
                yield _picture(results, f"{name}_pool", f"{title}, on the pool's scale", scales.pool, block)


def _table_block(results: Results, case: Case) -> Block | None:
    """As many entries as share a fold on this table."""
    for entries, cells in blocks(results, results.entries, [case]):
        # One published failure would flatten every other line in the panel.
        failed = [e for e in covering(results, results.published, cells) if results.score(e, case, cells[case]) <= 0]
        return Block([entry for entry in _drawn(results, entries, cells) if entry not in failed], cells)
    return None


def table_figures(results: Results) -> Iterator[Picture]:
    """Appendix B: one figure per suite, one panel per table, in raw scores."""
    look = looks(results.scores)
    cases = [case for case in results.cases if case.group.usual and case.suite != "file"]
    for suite in dict.fromkeys(case.suite for case in cases):
        panels = {case: block for case in cases if case.suite == suite and (block := _table_block(results, case))}
        if not panels:
            continue
        entries = in_order({entry for block in panels.values() for entry in block.entries})
        figure, grid = panel_grid(len(panels), {entry.label: look[entry] for entry in entries})
        searches = [each for found in results.searches.values() for case in panels for each in found.get(case, [])]
        reach = min(1 + max((search.n_random for search in searches), default=0), MAX_TRIALS)
        for axes, (case, block) in zip(grid, panels.items(), strict=True):
            _plot(axes, results, block, raw_scale(case.task), look, reach=reach)
            leak = ", leaks its label" if case.leaks else ""
            axes.set_title(f"{short(case.name, 34)}\n{describe_folds(block.cells)}{leak}", fontsize=8.5)
            axes.yaxis.set_major_locator(MaxNLocator(4))
            axes.set(xlabel="Search trials", ylabel=f"Test {METRICS[case.task]}")
        title = f"Appendix B: {suite.replace('_', ' ')}"
        caption = f"Raw test scores. R² is floored at 0, and a published R² of 0 or less is not drawn. {_CURVES}"
        yield Picture(f"appendix_b_{suite}", title, caption, figure)
