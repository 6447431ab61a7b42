"""A user's file as named columns of cells that are not yet interpreted."""

import csv
import io
import logging
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, fields
from itertools import islice, zip_longest
from pathlib import Path
from statistics import mode
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from tabbench.columns.cells import label, loose
from tabbench.columns.limits import check_size
from tabbench.data.layout import HEAD_ROWS, find_header, tidy
from tabbench.errors import InputError, unknown

# On a tie the comma loses, since it also occurs inside numbers.
SEPARATORS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ","}
UNREAD_FORMATS = (".xls", ".xlsb", ".ods", ".numbers", ".json", ".jsonl", ".feather", ".pkl", ".zip")
TEXT = pd.StringDtype("pyarrow")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReadOptions:
    """Each option settles something that a file can leave open. None means: see what the file shows."""

    sheet: str | None = None
    header_row: int | None = None  # counted from 1
    separator: str | None = None
    encoding: str | None = None  # UTF-8 unless given
    decimal: str | None = None  # "point" or "comma"
    date_order: str | None = None  # "dmy" or "mdy"


def read_options(given: dict[str, Any]) -> ReadOptions:
    known = [field.name for field in fields(ReadOptions)]
    for option in given.keys() - known:
        raise unknown("reading option", option, known)
    header_row = given.get("header_row")
    if header_row is not None and not (isinstance(header_row, int) and header_row >= 1):
        raise InputError(f"header_row={header_row} must be the number of a row, counted from 1.")
    texts: dict[str, Any] = {option: str(value) for option, value in given.items() if value is not None}
    return ReadOptions(**{**texts, "header_row": header_row})


def read_cells(path: Path, options: ReadOptions, wanted: str | None = None) -> pd.DataFrame:
    """Text from a CSV, and the stored types from a workbook or Parquet. `wanted` is a column that marks the sheet.

    The index counts the rows below the header from 1, and `attrs` has a text file's separator.
    """
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    suffix = path.suffix.lower()
    if suffix in UNREAD_FORMATS:
        raise InputError(f"{path.name}: {suffix} files are not read. Save the table as .csv, .xlsx or .parquet.")
    try:
        if suffix in (".parquet", ".pq"):
            cells = _read_parquet(path)
        elif suffix in (".xlsx", ".xlsm"):
            cells = _read_workbook(path, options, wanted)
        else:
            cells = _read_text(path, options)
        if cells.empty:
            raise InputError("There are no rows of data. Check the export.")
        if cells.columns.has_duplicates:
            repeated = cells.columns[cells.columns.duplicated()][0]
            raise InputError(f"Several columns are named {repeated!r}. Rename them, or give the names' header_row=.")
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error
    return cells


def _read_parquet(path: Path) -> pd.DataFrame:
    try:
        frame = pd.read_parquet(path)
    except (pa.ArrowException, OSError) as error:
        raise InputError("This is not a readable Parquet file. Save it again.") from error
    check_size(*frame.shape)
    frame = frame.reset_index([name for name in frame.index.names if name and name not in frame.columns])
    for place, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.StringDtype):
            frame.isetitem(place, frame.iloc[:, place].str.strip())
    return frame.rename(columns=label).set_axis(range(1, len(frame) + 1))


def _read_text(path: Path, options: ReadOptions) -> pd.DataFrame:
    try:
        with io.TextIOWrapper(pa.input_stream(str(path)), encoding=options.encoding or "utf-8") as file:
            text = file.read().removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"This is not {options.encoding or 'UTF-8'} text. Save it as CSV UTF-8, or name its encoding, "
            "such as encoding=cp1252 or encoding=utf-16."
        ) from error
    except OSError as error:
        raise InputError(f"The file cannot be read ({error}). Save it again.") from error
    csv.field_size_limit(2**31 - 1)
    lines = [match[0] for match in islice(re.finditer(r".*\n|.+", text), 20 * HEAD_ROWS)]
    separator = _separator(lines, options.separator)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    head, ends = [], []
    for row in islice(reader, HEAD_ROWS + (options.header_row or 0)):
        head.append([label(cell) for cell in row])
        ends.append(reader.line_num)
    place = find_header(head, options.header_row)
    names = head[place]
    # Some programs end only the header, or only the other rows, with a separator.
    width = mode(_widths(head[place + 1 :]) or [len(names)])
    if any(names[width:]):
        width = len(names)
    check_size(0, width)
    body = text[sum(map(len, lines[: ends[place]])) :]
    if f"{separator} " in lines[ends[place] - 1]:  # Arrow sees a quote only at the very start of a field
        body = re.sub(f'{re.escape(separator)} +"', f'{separator}"', body)

    cells = _parse_rows(body, separator, width)
    if any((cells[column] != "").any() for column in range(len(names), width)):
        raise InputError(f"The header has {len(names)} names and the rows have {width} fields. Name every column.")
    cells = tidy(cells, names, trusted=options.header_row is not None)
    cells.attrs["separator"] = separator
    return cells


def _widths(rows: Iterable[list[str]]) -> list[int]:
    return [len(row) for row in rows if any(cell.strip() for cell in row)]


def _separator(lines: list[str], given: str | None) -> str:
    """The one given, or else the one that cuts the most rows into the same number of fields."""

    def agreement(separator: str) -> int:
        widths = _widths(islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), HEAD_ROWS))
        return max(Counter(width for width in widths if width > 1).values(), default=0)

    if given is None:
        best = max(SEPARATORS.values(), key=agreement)
        return best if agreement(best) else ","
    separator = SEPARATORS.get(given, given)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise InputError(f"separator={given!r} must be one character, or one of {', '.join(SEPARATORS)}.")
    return separator


def _parse_rows(body: str, separator: str, width: int) -> pd.DataFrame:
    ragged = []

    def on_ragged_row(row: Any) -> str:
        if row.text.replace(separator, "").strip():
            ragged.append(row)
            return "error"
        return "skip"

    names = [str(place) for place in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader((body or "\n").encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=width > 1,
                invalid_row_handler=on_ragged_row,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise InputError("The rows cannot be told apart. Look for a quote that is never closed.") from error
        row = ragged[0]
        raise InputError(
            f"Row {row.number} below the header has {row.actual_columns} fields, not {width}: {row.text[:80]!r}. "
            f"Put quotes around values that hold {separator!r}, delete the row if it is a note, or give separator=."
        ) from error
    check_size(table.num_rows, width)
    cells = table.to_pandas(types_mapper={pa.string(): TEXT}.get).set_axis(range(width), axis=1)
    # Arrow lets a stray quote swallow the rows after it.
    if '"' in body and table.num_rows < body.count("\n") + (not body.endswith("\n")):
        strict = csv.reader(io.StringIO(body), delimiter=separator, strict=True)
        n_whole = 0
        try:
            for _ in strict:
                n_whole += 1
        except csv.Error as error:
            raise InputError(
                f"Row {n_whole + 1} below the header opens a quote and never closes it. Close it."
            ) from error
    return pd.DataFrame({place: column.str.strip() for place, column in cells.items()})


def _read_workbook(path: Path, options: ReadOptions, wanted: str | None) -> pd.DataFrame:
    from openpyxl import load_workbook

    # openpyxl warns of the styles and extensions that it skips.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore", category=UserWarning):
        try:
            book = load_workbook(file, read_only=True, data_only=True)
            sheet = _choose_sheet(book.worksheets, options.sheet, wanted)
            rows = [list(row) for row in sheet.iter_rows()]
            _refuse_uncalculated(rows, load_workbook(file, read_only=True)[sheet.title])
        except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
            raise InputError("This is not a readable workbook. Save it again as .xlsx, with no password.") from error
    values = [[label(cell.value) if _is_text(cell.value) else cell.value for cell in row] for row in rows]
    head = [[label(cell) for cell in row] for row in values[: HEAD_ROWS + (options.header_row or 0)]]
    place = find_header(head, options.header_row)
    cells = pd.DataFrame(dict(enumerate(zip_longest(*values[place + 1 :], fillvalue=""))), dtype=object)
    check_size(*cells.shape)
    return tidy(cells, head[place], trusted=options.header_row is not None)


def _is_text(value: object) -> bool:
    return value is None or isinstance(value, str)


def _choose_sheet(sheets: list[Any], name: str | None, wanted: str | None) -> Any:
    """The named sheet, or else the only visible one that holds a table."""
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs record a wrong size, and openpyxl would stop reading there
    if name is not None:
        for sheet in sheets:
            if loose(sheet.title) == loose(name):
                return sheet
        raise unknown("sheet", name, [sheet.title for sheet in sheets])
    heads = {
        sheet: [[label(cell) for cell in row] for row in islice(sheet.iter_rows(values_only=True), HEAD_ROWS)]
        for sheet in sheets
        if sheet.sheet_state == "visible"
    }
    filled = [sheet for sheet, head in heads.items() if any(map(any, head))]
    marked = [each for each in filled if wanted and any(loose(wanted) in map(loose, row) for row in heads[each])]
    found = marked or filled or sheets[:1]
    if len(found) > 1:
        raise InputError(f"Several sheets could hold the table: {[each.title for each in found]}. Give sheet=.")
    if len(filled) > 1:
        logger.info("Reading the sheet %r.", found[0].title)
    return found[0]


def _refuse_uncalculated(rows: list[list[Any]], formulas: Any) -> None:
    """A script can save a formula without its value, and the cell would then pass for an empty one."""
    suspects = {
        cell.coordinate
        for row in rows
        for cell in row
        if cell.value is None and cell.data_type == "n" and hasattr(cell, "coordinate")
    }
    formulas.reset_dimensions()
    for row in formulas.iter_rows() if suspects else []:
        for cell in row:
            if cell.data_type == "f" and cell.coordinate in suspects:
                raise InputError(
                    f"Cell {cell.coordinate} holds a formula with no stored value. "
                    "Open the workbook in a spreadsheet and save it, or use CSV."
                )
