"""One row per method: the leaderboard's ranks, and the scores on a user's own file."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tabbench.report.blocks import blocks, describe_folds
from tabbench.report.drawing import Picture, looks, short
from tabbench.report.entries import METRICS
from tabbench.report.results import Results
from tabbench.report.tables import Row, Table

MOST_PANELS = 6
_MEASURES = {
    "classification": {"test_score": "Accuracy", "test_loss": "Log loss (lower is better)", "test_auc": "ROC AUC"},
    "regression": {"test_score": METRICS["regression"], "test_loss": "RMSE (lower is better)"},
}


def _name_rows(axes: Axes, labels: list[str]) -> None:
    axes.set_yticks(range(len(labels)), [short(label) for label in labels])
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def _ranks(results: Results, parts: dict[str, list[Row]]) -> Figure:
    look = {entry.label: each for entry, each in looks(results.scores).items()}
    heights = [len(rows) + 0.2 for rows in parts.values()]
    figure = Figure(figsize=(7, 0.2 * sum(heights) + 0.6 * len(parts) + 0.3), layout="constrained")
    grid = figure.subplots(len(parts), squeeze=False, height_ratios=heights)[:, 0]
    for axes, (part, rows) in zip(grid, parts.items(), strict=True):
        for place, row in enumerate(rows):
            rank, style = row["Mean rank"], look[row["Method"]]
            axes.plot([rank.low, rank.high], [place, place], color=style["color"], linewidth=1.6)
            axes.plot(rank.value, place, color=style["color"], marker=style["marker"], markersize=6)
        _name_rows(axes, [row["Method"] for row in rows])
        axes.set_xlim(0.8, len(rows) + 0.2)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set_title(part.partition(";")[0], loc="left")
    grid[-1].set_xlabel("Mean rank (1 is best)")
    return figure


def leaderboard_figures(results: Results, leaderboard: Table) -> Iterator[Picture]:
    """Each group's first part, and the later ones that have tables enough for intervals."""
    for group in results.groups:
        parts = [(part, rows) for part, rows in leaderboard.parts.items() if part.startswith(f"{group.title}, part ")]
        shown = parts[:1] + [(part, rows) for part, rows in parts[1:] if not np.isnan(rows[0]["Mean rank"].low)]
        if shown and group.usual:
            figure = _ranks(results, dict(shown[:MOST_PANELS]))
            caption = "Bars are 95% intervals, by bootstrap over tables."
            yield Picture(f"ranks_{group.slug}", f"Mean ranks: {group.title.lower()}", caption, figure)


def file_figures(results: Results) -> Iterator[Picture]:
    look = looks(results.scores)
    cases = results.own_files
    found = [(case, block) for case in cases for block in list(blocks(results, results.entries, [case]))[:1]]
    for number, (case, block) in enumerate(found[:MOST_PANELS], start=1):
        folds = block.cells[case]
        entries = sorted(block.entries, key=lambda entry: -results.score(entry, case, folds))
        measures = _MEASURES[case.task]
        figure = Figure(figsize=(2.0 + 2.4 * len(measures), 1.1 + 0.28 * len(entries)), layout="constrained")
        grid = figure.subplots(1, len(measures), sharey=True)
        for axes, (field, title) in zip(grid, measures.items(), strict=True):
            for place, entry in enumerate(entries):
                values = [getattr(results.scores[entry][case][fold], field) for fold in folds]
                colour = look[entry]["color"]
                axes.plot(values, [place] * len(values), "|", color=colour, markersize=9, alpha=0.7)
                axes.plot(np.mean(values), place, color=colour, marker=look[entry]["marker"], markersize=7)
            axes.xaxis.set_major_locator(MaxNLocator(4))
            axes.margins(x=0.1)
            axes.set_xlabel(title)
        _name_rows(grid[0], [entry.label for entry in entries])
        for axes in grid[1:]:
            axes.tick_params(axis="y", length=0)
        figure.suptitle(
            f"{short(case.dataset, 60)}: {results.n_train[case]:,} training rows, {describe_folds(block.cells)}"
        )
        yield Picture(f"your_scores_{number}", case.title, "Test scores: the mean, and a tick for each fold.", figure)
