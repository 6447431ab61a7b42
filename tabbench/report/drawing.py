"""The figures' common look: one colour per model, and labels that stay text."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import cycle
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, FuncFormatter, NullLocator

from tabbench.report.entries import PUBLISHED, Entry, in_order
from tabbench.report.tables import one_line

# From Okabe and Ito's palette and Paul Tol's, both made for colour-blind readers. Each model has a marker too.
MODEL_LOOKS = {
    "finetune": ("#D55E00", "o"),
    "icl": ("#E69F00", "s"),
    "scratch": ("#CC79A7", "D"),
    "xgboost": ("#0072B2", "^"),
    "gradient_boosting": ("#009E73", "v"),
    "random_forest": ("#56B4E9", "<"),
    "hist_gradient_boosting": ("#999933", ">"),
    "catboost": ("#000000", "P"),
    "ft_transformer": ("#332288", "X"),
    "saint": ("#882255", "p"),
    "resnet": ("#117733", "h"),
    "mlp": ("#888888", "d"),
}
_OUTSIDE_LOOKS = [("#AA4499", "*"), ("#44AA99", "H"), ("#663333", "8"), ("#6699CC", "*"), ("#997700", "H")]
_DASHES = [(5, 1.5), (2.5, 1.5), (6, 1.5, 1, 1.5), (9, 3), (4, 1, 1, 1, 1, 1)]
_STYLE = {
    "text.parse_math": False,  # a `$` in a name is a dollar sign
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#ececec",
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "lines.markersize": 5,
    "savefig.dpi": 200,
}


class Picture(NamedTuple):
    name: str
    title: str
    caption: str
    figure: Figure
    folded: bool = False  # closed on the page until it is clicked


@contextmanager
def paper_style() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]):
        yield


def looks(entries: Iterable[Entry]) -> dict[Entry, dict[str, Any]]:
    """Line properties. The colour tells the model; a search is solid, and dashes tell a model's settings apart."""
    outside = cycle(_OUTSIDE_LOOKS)
    by_model = dict(MODEL_LOOKS)
    dashes: dict[tuple[str, bool], Iterator[tuple[float, ...]]] = {}
    found = {}
    for entry in sorted(in_order(entries), key=lambda entry: (entry.retrieval != "10k", len(entry.method))):
        model = entry.model if entry.model in MODEL_LOOKS else entry.method
        colour, marker = by_model.get(model) or by_model.setdefault(model, next(outside))
        line: Any = (0, (1, 1.8))
        if entry.searched or entry.source != PUBLISHED:
            choices = [(), *_DASHES[2:]] if entry.searched else _DASHES
            line = (0, next(dashes.setdefault((model, entry.searched), cycle(choices))))
        minor = entry.retrieves and entry.size < 10_000
        bold = entry.searched or (entry.retrieves and entry.source != PUBLISHED and not minor)
        found[entry] = {
            "color": colour,
            "marker": marker,
            "markerfacecolor": "white" if entry.source == PUBLISHED else colour,
            "linestyle": line,
            "linewidth": 1.7 if bold else 1.0,
            "markersize": 3 if minor else 5,
        }
    return found


def short(text: str, most: int = 44) -> str:
    """Cut in the middle, since similar names tend to differ at their ends."""
    text = one_line(text)
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-most // 2 :]}"


def log_x(axes: Axes, low: float, high: float) -> None:
    """A logarithmic x axis with plain numbers, which need no maths parser."""
    steps = [1, 2, 5] if high / low < 150 else [1]
    powers = range(int(np.floor(np.log10(low))), int(np.ceil(np.log10(high))) + 1)
    axes.set_xscale("log")
    axes.set_xlim(low, high)
    axes.xaxis.set_major_locator(FixedLocator([step * 10.0**power for power in powers for step in steps]))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x / 1000:g}k" if x >= 1000 else f"{x:g}"))
    axes.xaxis.set_minor_locator(NullLocator())


def label_ends(axes: Axes, ends: list[tuple[float, str, str]], gap: float) -> None:
    """Name each line at the right edge. `ends` holds (y, text, colour); `gap` is a label's share of the height."""
    low, high = axes.get_ylim()
    ends = sorted(ends)
    wanted = np.array([(y - low) / (high - low) for y, _, _ in ends])
    steps = gap * np.arange(len(ends))
    # Halfway between pushing crowded labels up and pushing them down.
    free = wanted - steps
    places = (np.maximum.accumulate(free) + np.minimum.accumulate(free[::-1])[::-1]) / 2
    places = places.clip(0, max(1 - steps[-1], 0)) + steps
    for (_, text, colour), start, place in zip(ends, wanted, places, strict=True):
        leader = Line2D([1.005, 1.06], [start, place], color=colour, linewidth=0.8, transform=axes.transAxes)
        axes.add_artist(leader).set_clip_on(False)
        axes.text(1.07, place, short(text), transform=axes.transAxes, va="center", fontsize=8.5)


def panel_grid(count: int, legend: dict[str, dict[str, Any]]) -> tuple[Figure, list[Axes]]:
    """Panels over one legend. Placed by hand: a layout engine takes seconds on twenty panels."""
    columns = count if count < 4 else 2 if count == 4 else 3 if count < 10 else 4
    rows = -(-count // columns)
    width = max(3.0 * columns, 7.0)
    labels = [short(label) for label in legend]
    legend_columns = max(1, min(len(labels), int(width / (0.8 + 0.068 * max(map(len, labels))))))
    below = 0.7 + 0.19 * -(-len(labels) // legend_columns)
    height = (2.5 if count > 2 else 3.2) * rows + below - 0.3
    figure = Figure(figsize=(width, height))
    margins = {"left": 0.8 / width, "right": 1 - 0.2 / width, "top": 1 - 0.5 / height, "bottom": below / height}
    grid = figure.add_gridspec(rows, columns, wspace=0.4, hspace=0.6, **margins)
    handles = [Line2D([], [], **look) for look in legend.values()]
    figure.legend(handles, labels, loc="lower center", ncols=legend_columns, handlelength=3.5)
    return figure, [figure.add_subplot(grid[divmod(place, columns)]) for place in range(count)]
