"""From a suite's name to its tables."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from tabbench.data.catalogue import catalogue
from tabbench.data.mirror import SAMPLE_TASKS, mirror_tables, sample_table
from tabbench.data.openml_cache import OpenMLTable
from tabbench.data.table import FILE_SUITE, TableSource
from tabbench.data.user_file import file_table
from tabbench.errors import unknown

SUITES = ("sample", *catalogue(), FILE_SUITE)


def find_tables(
    suite: str, datasets: list[str] | None = None, data_dir: str | None = None, **file_options: Any
) -> list[TableSource]:
    """The suite's default tables, or those named in `datasets`. Nothing is downloaded until a table is loaded."""
    if suite not in SUITES:
        raise unknown("suite", suite, SUITES)
    if suite == FILE_SUITE:
        source = file_table(**file_options)
        _checked(datasets, [source.name])
        return [source]
    if suite == "sample":
        return [sample_table(name) for name in _checked(datasets, SAMPLE_TASKS) or SAMPLE_TASKS]
    known = catalogue()[suite]
    entries = [known[name] for name in _checked(datasets, known)] or [each for each in known.values() if each.default]
    if data_dir:
        return mirror_tables(Path(data_dir).expanduser().resolve(), entries, by_name=bool(datasets))
    return [OpenMLTable(suite, entry.name, entry) for entry in entries]


def _checked(datasets: list[str] | None, known: Collection[str]) -> list[str]:
    for name in datasets or []:
        if name not in known:
            raise unknown("table", name, known)
    return list(dict.fromkeys(datasets or []))
