"""Writing files so that a reader never sees half of one, and a spreadsheet never runs one."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

# A sign starts a formula only when a name or a call follows it; "-", "+1" and "-1e-3" are data.
_FORMULA = re.compile(r"\s*(?:[=@]|[+-](?![\d.]+[eE][+-]?\d+$).*[A-Za-z(])", re.DOTALL)


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden sibling of `path` to write; it replaces `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def write_csv(frame: pd.DataFrame, path: Path, separator: str = ",") -> None:
    """Write atomically, with an apostrophe before any text that a spreadsheet would run as a formula."""
    safe = frame.rename(columns=_as_text)
    for place, dtype in enumerate(safe.dtypes):
        if dtype.kind == "O":
            safe.isetitem(place, safe.iloc[:, place].astype(object).map(_as_text))
    with atomic_path(path) as partial:
        safe.to_csv(partial, index=False, sep=separator)
