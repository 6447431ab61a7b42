"""The four ways to read a column, and the choice among them. docs/your-data.md states the same rule for users."""

import logging
import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from tabbench.columns.cells import BLANKS, MOSTLY, ZERO_PADDED, distinct_labels, label, loose, mostly, number
from tabbench.columns.dates import date_order, date_parts, instants, looks_like_date, parse_dates
from tabbench.errors import InputError

FEW_LABELS = 20  # up to here, a column of text is a category even if no label repeats
MANY_LABELS = 100  # past here, labels seen once count as missing, which teaches a model what an unseen one means
UNIQUE_SHARE = 0.8  # identifiers and free text: more than this share of the cells occur once
MAX_WORDS = 32
MIN_WORD_ROWS = 5
MIN_WORD_SHARE = 0.01

_WORD = re.compile(r"\b[^\W\d_]{2,}\b")


def _report_unread(name: str, texts: list[str], unread: np.ndarray, kind: str, from_text: bool) -> None:
    """Stray words are expected in a column that was text in training; in any other they mean a mix-up."""
    stray = [texts[place] for place in np.flatnonzero(unread) if texts[place].lower() not in BLANKS]
    if stray and not from_text:
        raise InputError(f"Column {name!r} held {kind} in training and now holds {stray[0]!r}. Correct or empty it.")
    if stray:
        logging.getLogger(__name__).warning("Column %r holds %s; cells like %r count as missing.", name, kind, stray[0])


@dataclass
class Numbers:
    kind: ClassVar = "number"
    from_text: bool = False

    def read(self, column: pd.Series, name: str) -> np.ndarray:
        if column.dtype.kind in "biuf":
            plain = isinstance(column.dtype, np.dtype)
            values = column.to_numpy(np.float64) if plain else column.to_numpy(np.float64, na_value=np.nan)
        else:
            places, texts = distinct_labels(column)
            values = np.array([number(text) for text in texts])
            _report_unread(name, texts, np.isnan(values), "numbers", self.from_text)
            values = values[places]
        return np.where(np.isinf(values), np.nan, values)[:, None]


@dataclass
class Dates:
    kind: ClassVar = "date"
    from_text: bool = False
    order: str | None = None

    def read(self, column: pd.Series, name: str) -> np.ndarray:
        if column.dtype.kind == "M":
            return date_parts(instants(column))
        places, texts = distinct_labels(column)
        moments = parse_dates(texts, self.order, name)
        _report_unread(name, texts, np.isnat(moments), "dates", self.from_text)
        return date_parts(moments)[places]


def _alias(text: str) -> str:
    """The same for "007" and 7, for "TRUE" and 1, and for "Paris" and "paris"."""
    value = number(text)
    return label(value) if abs(value) < 2**53 else loose(text).removesuffix(" 00:00:00")


@dataclass
class Categories:
    kind: ClassVar = "text"
    labels: list[str]

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {text: code for code, text in enumerate(self.labels)}

    @cached_property
    def _codes_by_alias(self) -> dict[str, int]:
        aliases = [_alias(text) for text in self.labels]
        uses = Counter(aliases)
        return {alias: code for code, alias in enumerate(aliases) if alias and uses[alias] == 1}

    def read(self, column: pd.Series, name: str) -> np.ndarray:
        places, texts = distinct_labels(column)
        exact = self._codes
        codes = [exact[text] if text in exact else self._codes_by_alias.get(_alias(text), math.nan) for text in texts]
        return np.array(codes, dtype=np.float64)[places, None]


@dataclass
class Words:
    kind: ClassVar = "text"
    words: list[str]

    def read(self, column: pd.Series, name: str) -> np.ndarray:
        if not self.words:
            return np.empty((len(column), 0))
        places, texts = distinct_labels(column)
        present = np.array([[word in found for word in self.words] for found in map(_words, texts)], dtype=np.float64)
        present[[not text for text in texts]] = np.nan
        return present[places]


Rule = Numbers | Dates | Categories | Words
RULES: dict[str, type[Rule]] = {"Numbers": Numbers, "Dates": Dates, "Categories": Categories, "Words": Words}


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


def _common_words(counts: Counter[str]) -> list[str]:
    """The words that split the rows most evenly. Identifiers have none."""
    rows: Counter[str] = Counter()
    for text, count in counts.items():
        for word in _words(text):
            rows[word] += count
    n_rows = counts.total()
    least = max(MIN_WORD_ROWS, MIN_WORD_SHARE * n_rows)
    common = [word for word, count in rows.items() if least <= count <= n_rows - least]
    return sorted(common, key=lambda word: (abs(rows[word] - n_rows / 2), word))[:MAX_WORDS]


def in_value_order(texts: Iterable[str]) -> list[str]:
    """Numbers by their size, so "2" before "10", and then other text."""
    return sorted(texts, key=lambda text: (math.inf if math.isnan(value := number(text)) else value, text))


def _rule_for_typed_text(counts: Counter[str]) -> Numbers | Dates | None:
    """The rule for numbers or dates that arrived as text, or None for other text."""
    filled = {text: count for text, count in counts.items() if text.lower() not in BLANKS}
    numbers = [text for text in filled if not math.isnan(number(text))]
    numeric = len(numbers) == len(filled) or (len(numbers) > FEW_LABELS and mostly(filled, numbers))
    if numbers and numeric and not any(map(ZERO_PADDED.fullmatch, numbers)):
        return Numbers(from_text=True)
    dates = [text for text in filled if looks_like_date(text)]
    if dates and mostly(filled, dates):
        order = date_order(dates)
        # Codes such as 40-47-84 only look like dates.
        real = ~np.isnat(parse_dates(dates, order or "dmy", "")) | ~np.isnat(parse_dates(dates, order or "mdy", ""))
        if real.mean() >= MOSTLY:
            return Dates(from_text=True, order=order)
    return None


def choose_rule(column: pd.Series) -> Rule:
    if column.dtype.kind in "biufm":
        return Numbers()
    if column.dtype.kind == "M":
        return Dates()
    places, texts = distinct_labels(column)
    uses = np.bincount(places[places >= 0], minlength=len(texts)).tolist()
    counts: Counter[str] = Counter()
    for text, count in zip(texts, uses, strict=True):
        if text and count:
            counts[text] += count

    declared = isinstance(column.dtype, pd.CategoricalDtype)
    if declared and column.dtype.ordered:
        return Categories(list(counts))
    if not declared and (rule := _rule_for_typed_text(counts)):
        return rule
    n_once = sum(count == 1 for count in counts.values())
    if n_once > max(FEW_LABELS, UNIQUE_SHARE * counts.total()):
        # Zero-padded numbers that never repeat are useless as codes, but their size can still tell something.
        return Numbers(from_text=True) if all(map(str.isdecimal, counts)) else Words(_common_words(counts))
    kept = [text for text, count in counts.items() if count > 1 or len(counts) <= MANY_LABELS]
    return Categories(in_value_order(kept))
