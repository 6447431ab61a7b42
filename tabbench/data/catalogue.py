"""The 59 tables of the benchmark by Grinsztajn, Oyallon and Varoquaux (2022)."""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path


@dataclass(frozen=True)
class Entry:
    suite: str
    name: str  # unique within a suite only
    openml_id: int
    rows: int
    features: int
    default: bool  # the paper leaves out the four tables with over 100 features

    @property
    def task(self) -> str:
        return self.suite.split("_")[1]

    def shortfall(self, rows: int, columns: int) -> str | None:
        """How a copy of this shape, target included, differs from the published table."""
        if (rows, columns - 1) == (self.rows, self.features):
            return None
        return f"{rows:,} rows by {columns - 1} features, not {self.rows:,} by {self.features}"


@cache
def catalogue() -> dict[str, dict[str, Entry]]:
    """The entries by suite and name."""
    suites: dict[str, dict[str, Entry]] = {}
    for row in csv.DictReader(Path(__file__).with_suffix(".csv").read_text().splitlines()):
        suite, name, default = row["suite"], row["name"], row["default"] == "yes"
        entry = Entry(suite, name, int(row["openml_id"]), int(row["rows"]), int(row["features"]), default)
        suites.setdefault(suite, {})[name] = entry
    return suites
