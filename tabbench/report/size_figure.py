"""Score against retrieval size, with XGBoost on the same training rows."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from tabbench.report.blocks import blocks, describe, shared_cells
from tabbench.report.comparisons import variants_by_backbone
from tabbench.report.drawing import MODEL_LOOKS, Picture, log_x, panel_grid, short
from tabbench.report.entries import METRICS, REFERENCE, TITLES, Case, Entry
from tabbench.report.results import Results
from tabbench.report.scales import Scales

MOST_PANELS = 12
_CAPTION = (
    "The x axis is the rows in one support draw. A solid line retrieves all training rows, and XGBoost at its defaults"
    " is trained on those same rows; each point has its own split. A dashed line keeps the training rows fixed and"
    " shrinks the draw, with XGBoost on all of those rows as a level."
)


class _Line(NamedTuple):
    entry: Entry
    fixed_rows: bool
    points: list[tuple[float, float]]


class _Panel(NamedTuple):
    title: str
    measure: str
    lines: list[_Line]

    @property
    def sizes(self) -> set[float]:
        return {x for line in self.lines for x, _ in line.points}


def _family(entry: Entry) -> tuple[str, str, str]:
    return entry.source, entry.backbone, entry.model


def _candidates(results: Results, cases: list[Case]) -> list[Entry]:
    ours = [entry for variants in variants_by_backbone(results, cases).values() for entry in variants.values()]
    return ours + [entry for entry in results.entries if entry.method == "xgboost" and not entry.searched]


def _fixed_rows_lines(points: dict[Entry, tuple[float, float]]) -> list[_Line]:
    families = defaultdict(list)
    for entry in points:
        families[_family(entry)].append(entry)
    lines = [
        _Line(entries[0], True, sorted(points[entry] for entry in entries))
        for entries in families.values()
        if len({points[entry][0] for entry in entries}) > 1
    ]
    sizes = [x for line in lines for x, _ in line.points]
    trees = [(entry, y) for entry, (_, y) in points.items() if lines and not entry.retrieves]
    return lines + [_Line(entry, True, [(min(sizes), y), (max(sizes), y)]) for entry, y in trees]


def _average_panels(results: Results, scales: Scales) -> Iterator[_Panel]:
    for group, cases in results.groups.items():
        scale = scales.main(group.task, cases)
        covered = list(filter(scale.covers, cases))
        panels = []
        for block in blocks(results, _candidates(results, covered), covered):
            most = max(results.n_train[case] for case in block.cells)
            points = {
                entry: (min(entry.size, most), float(scale.scores(results, entry, block.cells).mean()))
                for entry in block.entries
            }
            if len(block.cells) > 1 and (lines := _fixed_rows_lines(points)):
                measure = f"Mean {scale.name}" if scale.bounds is None else f"Normalised\n({scale.name})"
                panels.append(_Panel(f"{group.title}\n{describe(block.cells)}", measure, lines))
        yield from sorted(panels, key=lambda panel: -len(panel.lines))[:1]


def _table_panel(results: Results, cases: list[Case]) -> _Panel:
    """`cases` are one table under its different caps on training rows."""
    lines = []
    growing: dict[tuple[str, str, str], tuple[Entry, dict[float, float]]] = {}
    for case in cases:
        n_train = results.n_train[case]
        for block in list(blocks(results, _candidates(results, [case]), [case]))[:1]:
            points = {e: (min(e.size, n_train), results.score(e, case, block.cells[case])) for e in block.entries}
            fixed = _fixed_rows_lines(points)
            lines += fixed
            for entry, (size, score) in points.items():
                if size == n_train:
                    growing.setdefault(_family(entry), (entry, {}))[1][size] = score
                elif _family(entry) not in {_family(line.entry) for line in fixed}:
                    lines.append(_Line(entry, True, [(size, score)]))
    if len(cases) > 1:
        lines += [_Line(entry, False, sorted(scores.items())) for entry, scores in growing.values()]
    case = cases[0]
    return _Panel(f"{short(case.name, 34)}\n{case.suite.replace('_', ' ')}", f"Test {METRICS[case.task]}", lines)


def _table_panels(results: Results, averaged: bool) -> Iterator[_Panel]:
    """A panel for each table that was run at more than the sizes which the averages show."""
    tables = defaultdict(list)
    for case in results.cases:
        if any(entry.retrieves and results.folds(entry, case) for entry in results.entries):
            tables[case.key, case.table_hash].append(case)
    for cases in tables.values():
        sizes = {entry.retrieval for entry in results.entries if shared_cells(results, [entry], cases)}
        if len(cases) > 1 or not averaged or cases[0].suite == "file" or sizes - {"", "1k", "10k"}:
            panel = _table_panel(results, cases)
            if len(panel.sizes) > 1:
                yield panel


def size_figure(results: Results, scales: Scales) -> Iterator[Picture]:
    panels = list(_average_panels(results, scales))
    panels += sorted(_table_panels(results, averaged=bool(panels)), key=lambda panel: -len(panel.sizes))
    caption = _CAPTION + (" Only the tables with the most sizes are drawn." if len(panels) > MOST_PANELS else "")
    panels = panels[:MOST_PANELS]
    if not panels:
        return
    families = sorted({_family(line.entry) for panel in panels for line in panel.lines})
    several_sources = len({source for source, _, _ in families}) > 1
    several_backbones = len({backbone for _, backbone, _ in families} - {""}) > 1

    def legend_entry(line: _Line) -> tuple[str, dict[str, Any]]:
        source, backbone, model = family = _family(line.entry)
        label = TITLES[model] + (f", {backbone}" if backbone and several_backbones else "")
        label += " (reference)" if several_sources and source == REFERENCE else ""
        colour, marker = MODEL_LOOKS[model]
        sibling = [each for each in families if each[2] == model].index(family)
        look = {"color": colour, "marker": [marker, "x", "+", "*"][sibling % 4]}
        if not line.fixed_rows:
            return f"{label}, every training row", look
        hollow = {"linestyle": "--", "linewidth": 1.1, "markerfacecolor": "white"}
        return f"{label}, training rows fixed", look | hollow | ({} if line.entry.retrieves else {"marker": ""})

    legend = dict(sorted(dict(legend_entry(line) for panel in panels for line in panel.lines).items()))
    figure, grid = panel_grid(len(panels), legend)
    for axes, panel in zip(grid, panels, strict=True):
        for line in panel.lines:
            axes.plot(*zip(*line.points, strict=True), **legend_entry(line)[1])
        log_x(axes, min(panel.sizes) / 1.25, max(panel.sizes) * 1.25)
        axes.set_title(panel.title, fontsize=8.5)
        axes.set(xlabel="Rows retrieved", ylabel=panel.measure)
    yield Picture("retrieval_size", "Score against retrieval size", caption, figure)
