"""Dates and times, typed or written as text, as UTC instants and as the numbers that a model reads."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tabbench.errors import InputError

DATE_ORDERS = ("dmy", "mdy")
_YEAR_LAST = r"^(\d{1,2})[./-] ?(\d{1,2})[./-] ?(\d{4}|\d\d),?($| +\d.*)"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?\.?"
_TIME = r"(?:,?[ t]+\d{1,2}:\d\d.*)?"
# The date parser completes "May" or "3rd" from today's date, so only whole dates may reach it.
_DATE = re.compile(
    rf"(?:\d{{4}}[./-]\d{{1,2}}[./-]\d{{1,2}}|(?:19|20)\d\d-(?:0[1-9]|1[0-2])"
    rf"|\d{{1,2}}[./-] ?\d{{1,2}}[./-] ?\d{{4}}|\d{{1,2}}/\d{{1,2}}/\d\d|\d\d[.-]\d\d[.-]\d\d"
    rf"|(?:[a-z]+, )?(?:{_DAY}[ -]{_MONTH}|{_MONTH} {_DAY}),?[ -]\d\d(?:\d\d)?|{_MONTH}[ -]\d{{4}}){_TIME}",
    re.IGNORECASE,
)


class UnknownDateOrder(InputError):
    """Dates such as 01/02/2024 that do not show whether the day or the month comes first."""


def looks_like_date(text: str) -> bool:
    return _DATE.fullmatch(text) is not None


def date_order(texts: Sequence[str]) -> str | None:
    """The order, "dmy" or "mdy", if a number above 12 shows it, else None."""
    dates = pd.Series(texts, dtype=str)
    parts = dates[dates.str.match(_YEAR_LAST)].str.extract(_YEAR_LAST)[[0, 1]].astype(float)
    day_first, month_first = (parts > 12).any()
    return None if day_first == month_first else "dmy" if day_first else "mdy"


def parse_dates(texts: Sequence[str], order: str | None, name: str) -> np.ndarray:
    """UTC instants, with NaT for whatever is not a date. Text with no time zone is read as UTC."""
    dates = pd.Series(texts, dtype=str)
    dates = dates.where(dates.str.fullmatch(_DATE.pattern, case=False), "")
    year_last = dates.str.match(_YEAR_LAST)
    if year_last.any():
        order = order or date_order(dates[year_last])
        if order is None:
            raise UnknownDateOrder(
                f"Column {name!r} has dates such as {dates[year_last].iloc[0]!r}, "
                "and they do not settle whether the day or the month comes first. Write them as YYYY-MM-DD."
            )
        iso = dates[year_last].str.replace(_YEAR_LAST, r"\3-\2-\1\4" if order == "dmy" else r"\3-\1-\2\4", regex=True)
        # Two-digit years turn at 69, as in POSIX.
        iso = iso.str.replace(r"^((?:69|[7-9]\d)-)", r"19\1", regex=True).str.replace(r"^(\d\d-)", r"20\1", regex=True)
        dates[year_last] = iso
    # One cell with nanoseconds would put the year 9999 out of range for all of them.
    dates = dates.str.replace(r"(\.\d{6})\d+", r"\1", regex=True)
    moments = instants(pd.to_datetime(dates, format="ISO8601", errors="coerce", utc=True))
    # The slow parser gets only what the quick one left: month names, and AM or PM.
    worded = np.isnat(moments) & dates.str.contains("[A-Za-z]{2}").to_numpy(bool)
    if worded.any():
        moments[worded] = instants(pd.to_datetime(dates[worded], format="mixed", errors="coerce", utc=True))
    return moments


def instants(column: pd.Series) -> np.ndarray:
    """A column of a datetime dtype in UTC."""
    if not isinstance(column.dtype, np.dtype):
        column = pd.to_datetime(column, utc=True).dt.tz_localize(None)
    return column.to_numpy().astype("datetime64[us]")


def date_parts(moments: np.ndarray) -> np.ndarray:
    """Days since 1970, month, day of the month, day of the week (Monday is 0) and hour of the day."""
    days, months = moments.astype("datetime64[D]"), moments.astype("datetime64[M]")
    parts = np.column_stack(
        [
            (moments - np.datetime64(0, "us")) / np.timedelta64(1, "D"),
            months.astype(np.int64) % 12 + 1,
            (days - months).astype(np.int64) + 1,
            (days.astype(np.int64) + 3) % 7,
            (moments - days) / np.timedelta64(1, "h"),
        ]
    )
    parts[np.isnat(moments)] = np.nan
    return parts
