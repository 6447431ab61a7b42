"""A table, and its Markdown, LaTeX and CSV forms. Whatever a user named stays text in each."""

import math
import re
from dataclasses import dataclass, field
from itertools import groupby
from numbers import Real
from typing import Any

import pandas as pd

from tabbench.report.intervals import Estimate

Row = dict[str, Any]

_MARKDOWN = re.compile(r"[\\`*\[\]|$~#!@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # LaTeX reads these as options of the line break before
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "²": r"\textsuperscript{2}",
    }
)


def one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text)).translate(_ENTITIES)


def latex_text(text: str) -> str:
    return one_line(text).translate(_LATEX)


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


@dataclass
class Table:
    """Rows in titled parts. A column named "Group: name" has a two-line heading."""

    name: str
    title: str
    caption: str
    parts: dict[str, list[Row]] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)  # small print under a part
    digits: int = 3
    folded: bool = False  # closed on the page until it is clicked

    def add(self, part: str, row: Row) -> None:
        self.parts.setdefault(part, []).append(row)

    @property
    def rows(self) -> list[Row]:
        return [row for rows in self.parts.values() for row in rows]

    @property
    def columns(self) -> list[str]:
        """The columns that hold anything, in the order of the row that names the most."""
        rows = sorted(self.rows, key=len, reverse=True)
        filled = {name for row in rows for name, value in row.items() if not _is_missing(value)}
        return [name for name in dict.fromkeys(name for row in rows for name in row) if name in filled]

    @property
    def numeric(self) -> list[bool]:
        rows = self.rows
        return [any(isinstance(row.get(name), Real | Estimate) for row in rows) for name in self.columns]

    @property
    def headings(self) -> tuple[list[tuple[str, int]], list[str]]:
        """The upper line as (text, columns spanned), empty if no column has one, and the lower line."""
        split = [name.rpartition(": ") for name in self.columns]
        upper = [(text, len(list(run))) for text, run in groupby(each[0] for each in split)]
        return upper if any(text for text, _ in upper) else [], [each[2] for each in split]

    def _text(self, value: Any) -> str:
        if isinstance(value, Estimate):
            interval = "" if math.isnan(value.low) else f" ({self._text(value.low)} to {self._text(value.high)})"
            return self._text(value.value) + interval
        if _is_missing(value):
            return ""
        return f"{value:z.{self.digits}f}" if isinstance(value, float) else str(value)

    def cells(self) -> dict[str, list[list[str]]]:
        columns = self.columns
        return {
            part: [[self._text(row.get(name)) for name in columns] for row in rows] for part, rows in self.parts.items()
        }

    def frame(self) -> pd.DataFrame:
        """The numbers unformatted, each interval as two more columns."""
        records, columns = [], self.columns
        with_interval = {name for row in self.rows for name, value in row.items() if isinstance(value, Estimate)}
        for part, rows in self.parts.items():
            for row in rows:
                record: Row = {"Part": part} if any(self.parts) else {}
                for name in columns:
                    value = row.get(name)
                    if name in with_interval:
                        triple = value if isinstance(value, Estimate) else (value, None, None)
                        record |= zip([name, f"{name} low", f"{name} high"], triple, strict=True)
                    else:
                        record[name] = value
                records.append({name: round(v, 6) if isinstance(v, float) else v for name, v in record.items()})
        return pd.DataFrame(records, dtype=object)

    def markdown(self) -> str:
        def line(cells: list[str]) -> str:
            return "| " + " | ".join(map(markdown_text, cells)) + " |"

        head = [line(self.columns), "|" + "|".join("---:" if right else "---" for right in self.numeric) + "|"]
        lines = [f"# {markdown_text(self.title)}", "", markdown_text(self.caption)]
        for part, rows in self.cells().items():
            lines += (["", f"## {markdown_text(part)}"] if part else []) + ["", *head, *map(line, rows)]
            lines += ["", markdown_text(self.notes[part])] if part in self.notes else []
        return "\n".join(lines) + "\n"

    def latex(self) -> str:
        """A `tabular` for booktabs. The caption is a comment, so that the paper can bring its own."""

        def line(cells: list[str]) -> str:
            return " & ".join(map(latex_text, cells)) + r" \\"

        upper, lower = self.headings
        lines = [f"% {one_line(self.title)}. {one_line(self.caption)}"]
        lines += [rf"\begin{{tabular}}{{{''.join('r' if right else 'l' for right in self.numeric)}}}", r"\toprule"]
        if upper:
            lines.append(" & ".join(rf"\multicolumn{{{n}}}{{c}}{{{latex_text(text)}}}" for text, n in upper) + r" \\")
        lines.append(line(lower))
        for part, rows in self.cells().items():
            lines.append(r"\midrule")
            if part:
                lines.append(rf"\multicolumn{{{len(lower)}}}{{l}}{{\emph{{{latex_text(part)}}}}} \\")
            lines += map(line, rows)
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"]) + "\n"

    def plain(self) -> str:
        """Aligned text for a terminal."""
        lines = [self.title]
        for part, rows in self.cells().items():
            frame = pd.DataFrame([[one_line(cell) for cell in row] for row in rows], columns=self.columns)
            lines += ["", one_line(part), frame.loc[:, (frame != "").any()].to_string(index=False)]
        return "\n".join(lines)
