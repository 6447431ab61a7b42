"""A file's cells as numbers, dates and categories, with no guess at what the file leaves open."""

import logging
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tabbench.columns.cells import BLANKS, distinct_labels, mostly, number
from tabbench.columns.dates import DATE_ORDERS, UnknownDateOrder, date_order, parse_dates
from tabbench.columns.rules import Dates, choose_rule
from tabbench.data.amounts import DECIMAL_MARKS, Amounts, as_text, only
from tabbench.data.reader import ReadOptions
from tabbench.errors import InputError, unknown

SAMPLE_CELLS = 500
MAX_PLACEHOLDERS = 20

logger = logging.getLogger(__name__)


@dataclass
class Spelling:
    """How a training file wrote its values, which settles what a later file leaves open."""

    decimal: str | None = None
    date_order: str | None = None
    units: dict[str, str] = field(default_factory=dict)
    placeholders: dict[str, list[str]] = field(default_factory=dict)  # words such as "unknown" among numbers


def as_category(column: pd.Series) -> pd.Series:
    places, texts = distinct_labels(column)
    categories = pd.Categorical([text or None for text in texts])
    return pd.Series(categories[places], index=column.index).cat.remove_unused_categories()


def _likely_kind(column: pd.Series) -> str:
    """Judged from a sample, so that plain text is spared the attempt to read numbers."""
    text = as_text(column)
    filled = text[text != ""]
    sample = filled.iloc[:: max(1, len(filled) // SAMPLE_CELLS)]
    words = {cell for cell in sample if cell.lower() not in BLANKS}
    if not words:
        return "number"
    if isinstance(choose_rule(sample), Dates):
        return "date"
    with_digits = [word for word in words if any(map(str.isdigit, word)) or not np.isnan(number(word))]
    return "number" if len(with_digits) >= len(words) / 2 else "text"


def _stray_words(name: str, text: pd.Series, unread: np.ndarray, kind: str, expected: list[str]) -> list[str]:
    """The commonest cells that could not be read and so count as missing. Too many unexpected ones are an error."""
    stray = text[unread]
    stray = stray[~stray.str.lower().isin(BLANKS) & ~stray.isin(expected)]
    if stray.empty:
        return []
    counts = text[~unread].value_counts().to_dict()
    if not mostly(counts | stray.value_counts().to_dict(), counts):
        raise InputError(
            f"Column {name!r} should hold {kind}, and {len(stray):,} cell(s) do not, such as {stray.iloc[0]!r} in row "
            f"{stray.index[0]} below the header. Correct them, or check decimal= and date_order=."
        )
    logger.warning(
        "Column %r holds %s; %d other cell(s) count as missing, such as %r.", name, kind, len(stray), stray.iloc[0]
    )
    return stray.value_counts().index[:MAX_PLACEHOLDERS].tolist()


def interpret(
    cells: pd.DataFrame, options: ReadOptions, kinds: dict[str, str] | None = None, trained: Spelling | None = None
) -> tuple[pd.DataFrame, Spelling]:
    """Each column as numbers, dates or categories. `kinds` fixes some columns as "number", "date" or "text".

    A doubt is settled by the option, the column's other cells, the file's other columns or the training file, in
    that order. One that remains is an error.
    """
    for option, known in (("decimal", DECIMAL_MARKS), ("date_order", DATE_ORDERS)):
        if getattr(options, option) not in (None, *known):
            raise unknown(option, getattr(options, option), known)
    kinds, trained = kinds or {}, trained or Spelling()
    columns: dict[str, pd.Series] = dict(cells.items())
    amounts: dict[str, Amounts] = {}
    dates: dict[str, pd.Series] = {}
    for name, column in cells.items():
        written = column.dtype == object or isinstance(column.dtype, pd.StringDtype)
        if not written and name not in kinds:
            continue
        kind = kinds.get(name) or _likely_kind(column)
        if kind == "text":
            columns[name] = as_category(column)
        elif column.dtype.kind in "biufmM":
            continue
        elif kind == "date":
            dates[name] = as_text(column)
        else:
            found = Amounts(column)
            if name in kinds or not found.filled.any() or found.are_numbers(name):
                amounts[name] = found
            else:
                columns[name] = as_category(column)

    marks = {mark for each in amounts.values() for mark in each.marks()}
    orders = {name: date_order(text.unique()) for name, text in dates.items()}
    spelling = Spelling(
        options.decimal or (only(marks) if marks else trained.decimal),
        options.date_order or (only(orders.values()) if any(orders.values()) else trained.date_order),
        {name: each.unit for name, each in amounts.items() if each.unit},
    )

    def note_unread(name: str, text: pd.Series, unread: np.ndarray, kind: str) -> None:
        if words := _stray_words(name, text, unread, kind, trained.placeholders.get(name, [])):
            spelling.placeholders[name] = words

    # Spreadsheets separate by semicolons just where the comma is the decimal mark.
    plain_point = cells.attrs.get("separator") != ";" and "comma" not in marks
    for name, each in amounts.items():
        values = each.resolve(name, options.decimal, spelling.decimal, plain_point)
        note_unread(name, each.text, np.isnan(values), "numbers")
        columns[name] = pd.Series(values, index=cells.index)
    for name, text in dates.items():
        places, texts = pd.factorize(text)
        try:
            moments = parse_dates(texts, options.date_order or orders[name] or spelling.date_order, name)
        except UnknownDateOrder as error:
            raise InputError(f"{str(error).rstrip('.')}, or give date_order=dmy or date_order=mdy.") from error
        note_unread(name, text, np.isnat(moments)[places], "dates")
        columns[name] = pd.Series(moments[places], index=cells.index)
    return pd.DataFrame(columns, index=cells.index), spelling
