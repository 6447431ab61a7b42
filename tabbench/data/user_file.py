"""A user's file as a table to learn from, or as rows to predict."""

import logging
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tabbench.columns import ColumnEncoder, encode_classes, encode_values
from tabbench.columns.cells import BLANKS, find_column, loose, number
from tabbench.columns.encoder import SPELLING
from tabbench.columns.holdout import group_codes, time_values
from tabbench.data.amounts import as_text
from tabbench.data.reader import ReadOptions, read_cells, read_options
from tabbench.data.spelling import Spelling, interpret
from tabbench.data.table import FILE_SUITE, TASKS, Table, TableSource
from tabbench.errors import InputError, unknown

MAX_INFERRED_CLASSES = 20
_WHOLE = r"[-+]?(?:0|[1-9]\d{0,14})(?:[.,]00?)?"
_HEADINGS = {"number": "Numbers", "date": "Dates", "text": "Text"}
_LISTED_NAMES = 12

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class FileTable(TableSource):
    path: Path
    target: str
    task: str | None = None
    group: str | None = None
    time: str | None = None
    categorical: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    options: ReadOptions = ReadOptions()  # noqa: RUF009 (it is frozen)

    def load(self) -> Table:
        cells = read_cells(self.path, self.options, wanted=self.target)
        target = column_name(cells, self.target)
        group, time = (None if name is None else column_name(cells, name) for name in (self.group, self.time))
        categorical, drop = ([column_name(cells, name) for name in names] for names in (self.categorical, self.drop))
        if target in (group, time):
            raise InputError(f"The target {target!r} cannot be the group or the time column too.")
        # No group is on both sides of a split, so the group column could only mislead a model.
        features = [name for name in cells if name not in (target, group, *drop)]
        if not features:
            raise InputError(f"{self.path.name} has no column to learn from besides {target!r}. Check separator=.")

        kinds = dict.fromkeys(categorical + [target] * (self.task == "classification"), "text")
        used = [name for name in cells if name in (*features, target, time)]
        frame, spelling = interpret(cells[used], self.options, kinds)
        frame = frame.reset_index(drop=True)
        task = self.task or _infer_task(frame[target], as_text(cells[target]))
        try:
            if task == "regression":
                values = pd.Series(_values(frame[target], cells[target]), name=target)
            else:
                values = _labels(cells[target], literal=target in categorical).reset_index(drop=True).rename(target)
        except InputError as error:
            raise InputError(f"{self.path.name}, column {target!r}: {error}") from error

        inputs = frame[features]
        inputs.attrs[SPELLING] = asdict(spelling)
        self._describe(inputs, values, task)
        groups = None if group is None else group_codes(cells[group])
        times = None if time is None else time_values(frame[time])
        return Table(self.suite, self.name, task, inputs, values, groups=groups, times=times)

    def _describe(self, features: pd.DataFrame, target: pd.Series, task: str) -> None:
        if not logger.isEnabledFor(logging.INFO):
            return
        detail = f" into {target.nunique()} classes" if task == "classification" else ""
        inferred = "" if self.task else " (inferred; task= overrides it)"
        logger.info(f"{self.path.name}: {len(target):,} rows; {task} of {target.name!r}{detail}{inferred}.")
        kinds = ColumnEncoder().fit(features).kinds()
        for kind, heading in (*_HEADINGS.items(), (None, "Not used (empty, constant or an identifier)")):
            if names := [name for name in features if kinds.get(name) == kind]:
                more = f" and {len(names) - _LISTED_NAMES} more" if len(names) > _LISTED_NAMES else ""
                logger.info("  %s: %s%s", heading, ", ".join(names[:_LISTED_NAMES]), more)


def file_table(
    path: str | None = None,
    target: str | None = None,
    task: str | None = None,
    group: str | None = None,
    time: str | None = None,
    categorical: Iterable[str] | str | None = None,
    drop: Iterable[str] | str | None = None,
    **options: Any,
) -> FileTable:
    """Checks what can be checked without reading the file. `options` are the fields of `ReadOptions`."""
    if path is None or target is None:
        raise InputError(
            "suite=file needs suite.path= and suite.target=, as in suite.path=churn.csv suite.target=churned."
        )
    if task not in (None, *TASKS):
        raise unknown("task", task, TASKS)
    file = Path(str(path)).expanduser().absolute()
    # A command line turns a column called 2024 into a number.
    group, time = (None if name is None else str(name) for name in (group, time))
    return FileTable(
        FILE_SUITE,
        file.stem,
        file,
        str(target),
        task,
        group,
        time,
        _names(categorical),
        _names(drop),
        read_options(options),
    )


def _names(names: Iterable[str] | str | None) -> tuple[str, ...]:
    return () if names is None else (str(names),) if isinstance(names, str | int) else tuple(map(str, names))


def column_name(cells: pd.DataFrame, name: str) -> str:
    place = find_column(name, cells.columns)
    if place is None:
        raise unknown("column", name, cells.columns)
    return cells.columns[place]


def _infer_task(column: pd.Series, text: pd.Series) -> str:
    """Text, two values, or a few whole numbers that repeat are classes."""
    if column.dtype.kind not in "iuf":
        return "classification"
    values = column.dropna().unique().astype(float)
    few_whole = 2 < len(values) <= min(MAX_INFERRED_CLASSES, len(column) / 2) and (values == values.round()).all()
    one_truth = len(values) == 1 and text.str.lower().isin(["true", "false"]).any()
    return "classification" if len(values) == 2 or few_whole or one_truth else "regression"


def _values(column: pd.Series, written: pd.Series) -> np.ndarray:
    """A cell that could not be read is named, not merely counted as missing."""
    unread = written[column.isna().to_numpy()]
    for text in as_text(unread):
        if text.lower() not in BLANKS:
            raise InputError(f"A regression target must be numbers, and this one holds {text!r}. Correct it.")
    return encode_values(column)


def _labels(column: pd.Series, literal: bool) -> pd.Series:
    """The classes as the file writes them; whole numbers become integers, so that 1 and 1.0 are one class."""
    text = as_text(column)
    if not literal:
        blank = text.str.lower().isin(BLANKS)
        # "None" and "-" are common names of a class, but not beside numbers.
        if not text[~blank].str.fullmatch(_WHOLE).all():
            blank &= ~text.str.lower().isin(["none", "-"])
        text = text.mask(blank, "")
    classes, codes = encode_classes(text.to_numpy(object))
    if literal:
        return pd.Series(classes[codes])
    if all(pd.Series(classes, dtype=str).str.fullmatch(_WHOLE)):
        return pd.Series(np.array([number(each.replace(",", ".")) for each in classes], dtype=np.int64)[codes])
    seen: dict[str, str] = {}
    for each in classes:
        if seen.setdefault(loose(each), each) != each:
            raise InputError(
                f"The classes {seen[loose(each)]!r} and {each!r} differ only in case or spacing. "
                "Spell them alike, or list the column under categorical= to keep both."
            )
    return pd.Series(classes[codes])


def query_features(cells: pd.DataFrame, options: ReadOptions, encoder: ColumnEncoder) -> pd.DataFrame:
    """Rows to predict, with each column read as its training column was, so that the code 007 never becomes 7."""
    kinds, trained = encoder.kinds(), Spelling(**encoder.spelling_)
    places = encoder.places(list(cells.columns))
    frame, spelling = interpret(cells.iloc[:, places].set_axis(list(kinds), axis=1), options, kinds, trained)
    for name in kinds:
        before, now = trained.units.get(name, ""), spelling.units.get(name, "")
        # A bare number takes the other file's unit, unless that is per cent: 12% may be stored as 0.12.
        if before != now and ((before and now) or "%" in (before, now)) and frame[name].notna().any():
            raise InputError(
                f"Column {name!r} is written with {before or 'no unit'} in the training file and with "
                f"{now or 'no unit'} in this one. Write both alike."
            )
    rows = frame.reindex(columns=encoder.names)
    encoder.transform(rows)  # refuses a stored type that training did not have, such as numbers for dates
    return rows
