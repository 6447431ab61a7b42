"""Where the table stands among a sheet's titles, blank rows and totals."""

import logging
import re

import numpy as np
import pandas as pd

from tabbench.columns.cells import BLANKS, MOSTLY, label
from tabbench.errors import InputError

HEAD_ROWS = 100
HEADER_FILL = 0.6  # a title fills fewer cells than this share of the fullest row's

_FIGURE = re.compile(r"[-+(\u2212]?[$€£¥]?[\d.,\s]*\d(?:[eE][-+]?\d+)?[%)]?")
_TOTAL = re.compile(r"(?:grand |sub)?(?:totals?|totale|totaal|sum|summe|gesamt|итого|合计|合計):?", re.IGNORECASE)

logger = logging.getLogger(__name__)


def find_header(head: list[list[str]], header_row: int | None) -> int:
    """The place of the row of names among a file's first rows."""
    fills = [sum(map(bool, row)) for row in head]
    if not any(fills):
        raise InputError("The file is empty. Check the export.")
    if header_row is not None:
        if header_row > len(head) or not fills[header_row - 1]:
            raise InputError(f"header_row={header_row} is not a row of names. Rows count from 1.")
        return header_row - 1
    least = max(min(2, max(fills)), HEADER_FILL * max(fills))
    # pandas and R leave the first name blank, above the row labels.
    full = [
        fill >= least or (fill > 0 and all(row[1:]) and len(row) == max(fills))
        for row, fill in zip(head, fills, strict=True)
    ]
    place = full.index(True)
    if any(fills[:place]):
        logger.info("Taking the column names from row %d, and skipping the rows above it.", place + 1)
    return place


def tidy(cells: pd.DataFrame, names: list[str], trusted: bool) -> pd.DataFrame:
    """Names the columns and leaves out what is not data. `trusted` says that the user chose the header row."""
    width = max(len(names), cells.shape[1])
    # A file that has been through pandas twice spells its blank name out.
    names = [" ".join(name.split()) if name != "Unnamed: 0" else "" for name in names] + [""] * (width - len(names))
    cells = cells.reindex(columns=range(width), fill_value="").set_axis(range(1, len(cells) + 1))
    filled = (cells != "").to_numpy(bool)
    used = [place for place in range(width) if names[place] or filled[:, place].any()]
    cells, names = cells[used], [names[place] for place in used]

    rows = filled.any(axis=1)
    if len(used) == 1 and rows.any():  # here a blank row between others is a missing value
        rows = np.maximum.accumulate(rows) & np.maximum.accumulate(rows[::-1])[::-1]
    # Files joined end to end repeat their header.
    suspects = cells[(cells.iloc[:, -1] == names[-1]).to_numpy(bool)]
    rows[suspects.index[(suspects == names).all(axis=1)] - 1] = False
    cells = cells if rows.all() else cells[rows]
    if cells.empty:
        return cells

    _check_header(cells, names, trusted)
    cells = cells.set_axis([name or f"column {place + 1}" for place, name in zip(used, names, strict=True)], axis=1)
    cells = _without_totals(cells)
    if len(names) > 1 and not names[0] and all(label(cell).isdecimal() for cell in cells.iloc[:HEAD_ROWS, 0]):
        # In a file sorted by its target, the row numbers would give the answer away.
        logger.info("Leaving out the first column, which has no name and numbers the rows.")
        cells = cells.iloc[:, 1:]
    return cells


def _figures(cells: pd.Series) -> np.ndarray:
    return np.array([bool(_FIGURE.fullmatch(label(cell))) for cell in cells], dtype=bool)


def _check_header(cells: pd.DataFrame, names: list[str], trusted: bool) -> None:
    """Refuses a header that looks like data, and a first row of data that looks like a header."""
    numeric = []
    for place in range(len(names)):
        below = cells.iloc[1:HEAD_ROWS, place]
        below = below[[label(cell).lower() not in BLANKS for cell in below]]
        if len(below) and _figures(below).mean() >= MOSTLY:
            numeric.append(place)
    numeric_names = [names[place] for place in numeric if _FIGURE.fullmatch(names[place])]
    whole = [int(name) for name in numeric_names if name.isdecimal()]
    counting = len(whole) == len(numeric_names) and (whole == [0] or (len(whole) > 1 and set(np.diff(whole)) == {1}))
    if not trusted and len(numeric_names) > len(numeric) / 2 and not counting:
        raise InputError(
            f"The row taken for the header looks like data: {names[:5]}. "
            "Add a row of column names, or give its number with header_row=."
        )
    first = {place: label(cells.iloc[0, place]) for place in numeric}
    if any(map(_FIGURE.match, first.values())):
        return
    # A word that comes again further down is a placeholder, and no name or unit.
    words = [
        text
        for place, text in first.items()
        if text.lower() not in BLANKS and (cells.iloc[:, place] == text).sum() == 1
    ]
    if len(words) > int(trusted):
        raise InputError(
            f"The row below the header has {words[:5]} above columns of numbers. Delete it if it holds units; "
            "otherwise give the number of the row of names with header_row=."
        )


def _without_totals(cells: pd.DataFrame) -> pd.DataFrame:
    """Drops a last row that is labelled as a total, or whose numbers are all their columns' sums."""
    last = {place: text for place, text in enumerate(map(label, cells.iloc[-1])) if text.lower() not in BLANKS}
    if not last:
        return cells
    first_place, first_text = next(iter(last.items()))
    labelled = bool(_TOTAL.fullmatch(first_text)) and (cells.iloc[:, first_place] == first_text).sum() == 1
    figures = {place: text for place, text in last.items() if _FIGURE.fullmatch(text)}
    if labelled:
        # A row that is merely called "Total" has words in its other text columns.
        is_total = bool(figures) and len(last) == len(figures) + 1
    else:
        is_total = len(cells) > 5 and len(figures) > 1 and all(_is_sum(cells.iloc[:, place]) for place in figures)
    if not is_total:
        return cells
    logger.warning("Leaving out the last row, which holds totals: %s.", list(last.values())[:5])
    return cells.iloc[:-1]


def _is_sum(column: pd.Series) -> bool:
    values = pd.to_numeric(column.iloc[-HEAD_ROWS:], errors="coerce").to_numpy(float, na_value=np.nan)
    if not (values[:-1] < values[-1]).any() or (values[:-1] >= values[-1]).any():  # most rows are ruled out here
        return False
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    return bool(np.isclose(np.nansum(values[:-1]), values[-1]))
