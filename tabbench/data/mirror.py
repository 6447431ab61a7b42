"""Tables in a folder: a mirror of the benchmark, or the bundled sample."""

import csv
import logging
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tabbench.data.catalogue import Entry
from tabbench.data.table import Table, TableSource, benchmark_table
from tabbench.errors import InputError

SAMPLE_FOLDER = Path(__file__).with_name("sample")
SAMPLE_TASKS = {
    "magic_telescope": "classification",
    "adult": "classification",
    "california_housing": "regression",
    "bike_sharing": "regression",
}

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class StoredTable(TableSource):
    task: str
    path: Path
    published: bool = False

    def load(self) -> Table:
        try:
            frame = pd.read_parquet(self.path)
        except (pa.ArrowException, OSError) as error:
            raise _damaged(self.path) from error
        return benchmark_table(self, self.task, frame, self.published)


def sample_table(name: str) -> StoredTable:
    return StoredTable("sample", name, SAMPLE_TASKS[name], SAMPLE_FOLDER / f"{name}.parquet")


def table_path(folder: Path, entry: Entry) -> Path:
    return folder / entry.suite / f"{entry.name}.parquet"


def mirror_tables(folder: Path, entries: list[Entry], by_name: bool) -> list[TableSource]:
    """The entries that the mirror holds. The others are logged, or are an error if they were asked for by name."""
    missing = [entry for entry in entries if not table_path(folder, entry).is_file()]
    names = ", ".join(entry.name for entry in missing)
    if missing == entries or (missing and by_name):
        raise InputError(
            f"The mirror {folder} lacks {names}: there is no {table_path(folder, missing[0])}. "
            "Correct data_dir=, or leave it out to use OpenML."
        )
    if missing:
        logger.warning("Skipping the tables of %s that the mirror lacks: %s.", missing[0].suite, names)

    fidelities = _fidelities(folder / "manifest.csv")
    sources: list[TableSource] = []
    for entry in entries:
        if entry in missing:
            continue
        path = table_path(folder, entry)
        difference = entry.shortfall(*_shape(path))
        # A rebuilt table can have the published shape, which only the manifest reveals.
        if not difference and (fidelity := fidelities.get((entry.suite, entry.name), "exact")) != "exact":
            difference = f"its manifest says {fidelity!r}"
        if difference:
            logger.warning("The mirror's %s/%s is not the published table (%s).", entry.suite, entry.name, difference)
        sources.append(StoredTable(entry.suite, entry.name, entry.task, path, published=not difference))
    return sources


def _fidelities(manifest: Path) -> dict[tuple[str, str], str]:
    if not manifest.is_file():
        return {}
    rows = csv.DictReader(manifest.read_text(encoding="utf-8-sig").splitlines())
    if not {"suite", "name", "fidelity"} <= set(rows.fieldnames or []):
        raise InputError(f"{manifest} needs the columns suite, name and fidelity. Add them, or remove the file.")
    return {(row["suite"], row["name"]): row["fidelity"] for row in rows}


def _shape(path: Path) -> tuple[int, int]:
    try:
        with pq.ParquetFile(path) as file:
            columns, n_rows = file.schema_arrow.empty_table().to_pandas().columns, file.metadata.num_rows
    except (pa.ArrowException, OSError) as error:
        raise _damaged(path) from error
    if list(columns[-1:]) != ["target"]:
        raise InputError(f"The last column of {path} must be the target, named 'target'.")
    return n_rows, len(columns)


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is not a readable Parquet file. Replace it with a whole copy.")
