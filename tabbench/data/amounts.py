"""Numbers as people write them: decimal commas, thousands marks, currency signs, units, accountants' brackets."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tabbench.columns.cells import BLANKS, ZERO_PADDED, label, mostly, number
from tabbench.columns.rules import FEW_LABELS
from tabbench.data.reader import TEXT
from tabbench.errors import InputError

MAX_UNITS = 5  # with more endings than this, cells such as "12 AB" are codes

_CURRENCIES = "$€£¥₹"
_AMOUNT = (
    rf"^(?P<before>[-+(]?)(?P<currency>[{_CURRENCIES}]?) ?(?P<sign>[-(]?)"
    rf"(?P<digits>[\d.,' ]*\d\.?(?:[eE][-+]?\d+)?)"
    rf"(?P<unit> ?[%{_CURRENCIES}]| ?°[CF]?| [\pL/]{{1,8}}|[a-z]{{2,3}}|)(?P<after>[-)]?)$"
)
DECIMAL_MARKS = {
    "point": r"^(?:\d*|[1-9]\d{0,2}(?:[,' ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d*)?(?:[eE][-+]?\d+)?$",
    "comma": r"^(?:\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,\d+)?(?:[eE][-+]?\d+)?$",
}
_NOT_DECIMAL = {"point": "[,' ]", "comma": "[.' ]"}


def as_text(column: pd.Series) -> pd.Series:
    """The labels of a column that the reader returned, with an empty one for a missing cell."""
    if isinstance(column.dtype, pd.StringDtype):
        return column.astype(TEXT).fillna("")
    return pd.Series([label(cell) for cell in column.astype(object)], index=column.index, dtype=TEXT)


def _matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(texts, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def _floats(texts: pa.Array, valid: np.ndarray) -> np.ndarray:
    return pc.if_else(valid, texts, None).cast(pa.float64()).to_numpy(zero_copy_only=False)


class Amounts:
    """A column's cells read both ways, with a decimal point and with a decimal comma. NaN marks no number."""

    def __init__(self, column: pd.Series) -> None:
        self.text = as_text(column)
        texts = pa.chunked_array(pa.array(self.text)).combine_chunks().cast(pa.large_string())
        self.filled = ~pc.is_in(pc.ascii_lower(texts), pa.array(BLANKS)).to_numpy(zero_copy_only=False)
        self.padded = _matches(texts, f"^{ZERO_PADDED.pattern}$").any()
        self.unit = ""
        self.other_units: list[str] = []
        self.shaped = self.filled  # written as an amount, whatever its unit
        self.stored = np.zeros(len(column), dtype=bool)
        if column.dtype == object:  # a workbook's own numbers have no spelling
            self.stored = np.array([isinstance(cell, int | float) for cell in column], dtype=bool)
        try:
            point = _floats(texts, self.filled)
            grouped = _matches(texts, r"^[-+]?[1-9]\d{0,2}\.\d{3}$")
            pointed = pc.match_substring(texts, ".").to_numpy(zero_copy_only=False)
            comma = np.where(grouped, np.round(point * 1000), np.where(pointed, np.nan, point))
            self.values = {"point": point, "comma": comma}
        except pa.ArrowInvalid:
            self.values = self._decorated(texts)
        if self.stored.any():
            exact = column.where(self.stored, np.nan).to_numpy(float)
            self.values = {mark: np.where(self.stored, exact, each) for mark, each in self.values.items()}
        self.readable = ~np.isnan(self.values["point"]) | ~np.isnan(self.values["comma"])

    def _decorated(self, texts: pa.Array) -> dict[str, np.ndarray]:
        plain = pc.utf8_normalize(texts, "NFKC")
        for fancy, simple in (("\u2212", "-"), ("\u2019", "'")):
            plain = pc.replace_substring(plain, fancy, simple)
        parts = pc.extract_regex(plain, _AMOUNT)
        before, currency, sign, digits, unit, after = (part.fill_null("") for part in parts.flatten())
        signs = pc.binary_join_element_wise(before, sign, after, pa.scalar("", before.type))
        valid = parts.is_valid().to_numpy(zero_copy_only=False) & _matches(signs, r"^(?:[-+]?|\(\))$")

        units = pc.binary_join_element_wise(currency, pc.utf8_trim_whitespace(unit), pa.scalar("", before.type))
        counts = pd.Series(units.filter(valid), dtype=TEXT).value_counts()
        currencies = [each for each in counts.index if each and each in _CURRENCIES]
        # Amounts of money are often written with and without their sign.
        accepted = ["", currencies[0]] if currencies else list(counts.index[:1])
        self.unit = max(accepted, default="")
        self.other_units = [each for each in counts.index if each not in accepted]
        self.shaped = valid & (_matches(digits, DECIMAL_MARKS["point"]) | _matches(digits, DECIMAL_MARKS["comma"]))
        valid &= pc.is_in(units, pa.array(accepted, units.type)).to_numpy(zero_copy_only=False)

        direction = np.where(_matches(signs, "[-(]"), -1, 1)
        # Truth values, clock times and infinity are spelt alike under both marks.
        worded = _matches(plain, "(?i)^(?:true|false)$|inf|:")
        places, words = pd.factorize(self.text[worded])
        named = np.full(len(texts), np.nan)
        named[worded] = np.array([number(word) for word in words])[places]
        self.shaped |= ~np.isnan(named)
        values = {}
        for mark, pattern in DECIMAL_MARKS.items():
            bare = pc.replace_substring(pc.replace_substring_regex(digits, _NOT_DECIMAL[mark], ""), ",", ".")
            values[mark] = np.where(worded, named, direction * _floats(bare, valid & _matches(digits, pattern)))
        return values

    def are_numbers(self, name: str) -> bool:
        """The encoder's rule for numbers stored as text, extended to these spellings."""
        if self.padded or not self.readable.any():
            return False
        if self.readable.sum() == self.filled.sum():
            return True
        if self.text[self.shaped].nunique() <= FEW_LABELS or len(self.other_units) > MAX_UNITS:
            return False
        if self.covers(self.readable):
            return True
        if self.covers(self.shaped):
            first, second = self.text[self.readable].iloc[0], self.text[self.shaped & ~self.readable].iloc[0]
            raise InputError(
                f"Column {name!r} mixes units, as in {first!r} and {second!r}. "
                "Convert them to one unit, or list the column under categorical=."
            )
        return False

    def covers(self, rows: np.ndarray) -> bool:
        return mostly(self.text[self.filled].value_counts().to_dict(), self.text[rows].unique().tolist())

    def marks(self) -> set[str]:
        """The decimal marks that some cell can only be read with."""
        point, comma = np.isnan(self.values["point"]), np.isnan(self.values["comma"])
        return {mark for mark, shown in (("point", comma & ~point), ("comma", point & ~comma)) if shown.any()}

    def resolve(self, name: str, given: str | None, likely: str | None, plain_point: bool) -> np.ndarray:
        if given:
            return self.values[given]
        point, comma = self.values["point"], self.values["comma"]
        open_cells = np.flatnonzero((point != comma) & ~np.isnan(point) & ~np.isnan(comma))
        marks = self.marks()
        mark = only(marks) if marks else likely
        if mark is None and len(open_cells):
            examples = self.text.iloc[open_cells]
            if not plain_point or "comma" in marks or examples.str.contains(",", regex=False).any():
                raise InputError(
                    f"Column {name!r} has {examples.iloc[0]!r}, which is {point[open_cells[0]]:g} with decimal=point "
                    f"and {comma[open_cells[0]]:g} with decimal=comma. Give one of the two."
                )
        first, second = (comma, point) if mark == "comma" else (point, comma)
        return np.where(np.isnan(first), second, first)


def only(found: Iterable[str | None]) -> str | None:
    distinct = set(found) - {None}
    return distinct.pop() if len(distinct) == 1 else None
