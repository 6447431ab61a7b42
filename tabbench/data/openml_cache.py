"""The benchmark's tables from OpenML, each fetched once into a cache that is laid out as a mirror."""

import logging
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
from filelock import FileLock

from tabbench import downloads
from tabbench.data.catalogue import Entry
from tabbench.data.mirror import table_path
from tabbench.data.table import Table, TableSource, benchmark_table
from tabbench.errors import InputError
from tabbench.files import atomic_path

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class OpenMLTable(TableSource):
    entry: Entry

    @property
    def path(self) -> Path:
        return table_path(downloads.cache_dir() / "tables", self.entry)

    def load(self) -> Table:
        # A whole copy is read with no lock, so a read-only cache works.
        if table := self._cached():
            return table
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")):
            return self._cached() or self._fetch()

    def _table(self, frame: pd.DataFrame) -> Table:
        return benchmark_table(self, self.entry.task, frame, published=not self.entry.shortfall(*frame.shape))

    def _cached(self) -> Table | None:
        try:
            frame = pd.read_parquet(self.path)
            table = self._table(frame)
        except pa.ArrowException, OSError, ValueError, KeyError, TypeError:  # damage can surface at any depth
            return None
        return table if frame.attrs.get("content_hash") == table.content_hash else None

    def _fetch(self) -> Table:
        if self.path.exists():
            logger.warning("%s is damaged; fetching it again.", self.path)
        logger.info("Fetching %s/%s from OpenML.", self.suite, self.name)
        frame = self._download()
        table = self._table(frame)
        if difference := self.entry.shortfall(*frame.shape):
            logger.warning("OpenML's %s/%s is not the published table (%s).", self.suite, self.name, difference)
        stored = table.features.assign(target=table.target)
        # Parquet keeps the category dtype for text labels only.
        for name in stored.select_dtypes("category"):
            stored[name] = stored[name].cat.rename_categories(str)
        stored.attrs["content_hash"] = table.content_hash
        with atomic_path(self.path) as partial:
            stored.to_parquet(partial)
        return table

    def _download(self) -> pd.DataFrame:
        """The client's settings are global and its cache is not atomic, so it gets its own process and folder."""
        with tempfile.TemporaryDirectory(prefix="tabbench-openml-") as folder:
            result = Path(folder) / "table.pickle"
            arguments = [str(self.entry.openml_id), str(result), str(downloads.TIMEOUT_SECONDS)]
            client = subprocess.run(
                [sys.executable, "-P", str(Path(__file__).with_name("openml_client.py")), *arguments],
                env={**os.environ, "OPENML_CACHE_DIR": folder},
                capture_output=True,
                text=True,
                check=False,
            )
            if client.returncode:
                cause = client.stdout.strip() or f"its client ended with status {client.returncode}"
                raise InputError(
                    f"Could not fetch {self.suite}/{self.name} (dataset {self.entry.openml_id}) from OpenML: {cause}. "
                    "Run `python -m tabbench.prefetch` where there is a network, give a mirror with data_dir=, "
                    "or use suite=sample, which is bundled."
                )
            return pd.read_pickle(result)
