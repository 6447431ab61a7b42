"""What one cell means, whatever dtype it arrived in."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from datetime import timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from tabbench.errors import InputError

# These mean "no value" among numbers and dates only. Among other text, "NA" is Namibia and "None" an answer.
BLANKS = frozenset(
    ["", "-", "--", "\u2013", "\u2014", ".", "?", "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "none", "\\n"]
    + [f"#{error}" for error in ("n/a", "div/0!", "value!", "ref!", "num!", "name?", "null!")]
)
MOSTLY = 0.9

ZERO_PADDED = re.compile(r"0\d+")
_NUMBER = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf(?:inity)?)")
_CLOCK = re.compile(r"(?:(\d+) days?,? )?(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)?")
_TRUTHS = {"true": 1.0, "false": 0.0}


def label(cell: Any) -> str:
    """The cell as text, the same for 1, 1.0 and " 1 ". A missing cell is empty."""
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell.strip().replace("\u00a0", " "))
    if isinstance(cell, bytes):
        return label(cell.decode(errors="replace"))
    if isinstance(cell, timedelta | np.timedelta64):
        return label(pd.Timedelta(cell) / pd.Timedelta(seconds=1))
    if isinstance(cell, float | np.floating | Decimal):
        if not math.isfinite(cell):
            return ""
        return str(int(cell)) if cell == int(cell) and abs(float(cell)) < 1e20 else str(cell)
    return "" if pd.isna(cell) is True else str(cell)


def distinct_labels(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's place in a list of labels, so that the work on text is done once per distinct value."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes, [*map(label, column.dtype.categories.tolist()), ""]
    try:
        places, cells = pd.factorize(column.array)
    except TypeError:  # lists and dicts cannot be hashed
        places, cells = pd.factorize(column.map(label).array)
    # A missing cell's place is -1, which picks the empty label at the end.
    return places, [*map(label, cells.tolist()), ""]


def number(text: str) -> float:
    """The number that a label spells, or NaN. True is 1, and a clock time or a duration is its seconds."""
    text = text.lower()
    if _NUMBER.fullmatch(text):
        return float(text)
    if clock := _CLOCK.fullmatch(text):
        days, hours, minutes, seconds = (float(part or 0) for part in clock.groups()[:4])
        hours = hours % 12 + 12 * (clock[5] == "pm") if clock[5] else hours
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    return _TRUTHS.get(text, math.nan)


def mostly(counts: Mapping[str, int], chosen: Collection[str]) -> bool:
    """Whether the chosen labels are nearly all the cells, or nearly all the labels: one placeholder can fill many."""
    return len(chosen) >= MOSTLY * len(counts) or sum(counts[text] for text in chosen) >= MOSTLY * sum(counts.values())


def loose(text: str) -> str:
    """What is left of a name without its letter case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("_", " ").split())


def find_column(name: str, names: Iterable[str]) -> int | None:
    """The place of the column called `name`: spelt exactly so or, failing that, in another case or spacing."""
    names = list(names)
    found = [place for place, each in enumerate(names) if each == name]
    found = found or [place for place, each in enumerate(names) if loose(each) == loose(name)]
    if len(found) > 1:
        raise InputError(f"{len(found)} columns could be {name!r}: {[names[place] for place in found]}. Rename them.")
    return found[0] if found else None
