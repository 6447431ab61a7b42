"""The result store: one JSON file per run, and the table of all of them.

runs/<first two characters>/<run_id>.json   a run, written atomically when it ends
methods/<settings_hash>.json                the label that these settings last ran under
results.csv                                 one row per run, rebuilt from the above
"""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd

from tabbench.errors import InputError
from tabbench.files import atomic_path, write_csv

FORMAT = 1
DTYPES = {
    "run_id": "str",
    "suite": "str",
    "dataset": "str",
    "task": "str",
    "table_hash": "str",
    "published": "bool",
    "train_rows": "Int64",
    "n_train": "int64",
    "fold": "int64",
    "n_folds": "int64",
    "method": "str",
    "model": "str",
    "backbone": "str",
    "retrieval": "str",
    "settings_hash": "str",
    "version": "str",
    "seed": "int64",
    "trial": "int64",
    "status": "str",
    "val_score": "float64",
    "test_score": "float64",
    "val_loss": "float64",
    "test_loss": "float64",
    "val_auc": "float64",
    "test_auc": "float64",
    "test_cover": "float64",
    "fit_seconds": "float64",
    "predict_seconds": "float64",
    "finished_at": "str",
    "error": "str",
    "format": "int64",
}
COLUMNS = list(DTYPES)
_TEXT = [column for column, dtype in DTYPES.items() if dtype == "str"]
_ORDER = ["suite", "dataset", "method", "seed", "trial", "fold", "run_id"]

Record = dict[str, Any]
log = logging.getLogger(__name__)


def run_path(output_dir: Path, run_id: str) -> Path:
    return output_dir / "runs" / run_id[:2] / f"{run_id}.json"


def read_run(output_dir: Path, run_id: str, fresh: bool = False) -> Record | None:
    """The stored run, or None. `fresh` also sees a run that another machine stored a moment ago."""
    path = run_path(output_dir, run_id)
    if fresh:
        # NFS remembers that a file was absent until its folder is opened again.
        for folder in (output_dir, path.parent.parent, path.parent):
            with suppress(FileNotFoundError):
                os.scandir(folder).close()
    return _read(path, "run_id")


def save_run(output_dir: Path, record: Record) -> None:
    _write(run_path(output_dir, record["run_id"]), record)


def save_label(output_dir: Path, settings_hash: str, method: str) -> None:
    """Name every run of these settings, stored or to come."""
    path = output_dir / "methods" / f"{settings_hash}.json"
    before = _read(path, "method")
    if before and before["method"] == method:
        return
    _write(path, {"method": method})
    if before:
        log.info("%r has the same settings as the stored %r, whose runs take the new name.", method, before["method"])


def read_results(output_dir: Path) -> pd.DataFrame:
    """One row per stored run, in a stable order."""
    records = (_read(path, "run_id") for path in output_dir.glob("runs/*/*.json"))
    rows = [[record.get(column) for column in COLUMNS] for record in records if record]
    frame = pd.DataFrame(rows, columns=COLUMNS, dtype=object)
    labels = {
        path.stem: label["method"] for path in output_dir.glob("methods/*.json") if (label := _read(path, "method"))
    }
    frame["method"] = [labels.get(*pair) for pair in zip(frame["settings_hash"], frame["method"], strict=True)]
    return _typed(frame).sort_values(_ORDER, ignore_index=True)


def write_results_csv(output_dir: Path) -> pd.DataFrame:
    results = read_results(output_dir)
    with _writing(output_dir / "results.csv"):
        write_csv(results, output_dir / "results.csv")
    return results


def read_results_csv(path: Path) -> pd.DataFrame:
    """A results.csv, as `read_results` gave it."""
    frame = pd.read_csv(path, dtype=dict.fromkeys(_TEXT, object), keep_default_na=False, na_values=[""])
    if "format" in frame and len(frame):
        _check_format(frame["format"].max(), path)
    if missing := [column for column in COLUMNS if column not in frame]:
        raise InputError(f"{path} is not a results.csv: it lacks {', '.join(missing)}.")
    # Undo the apostrophe that keeps a spreadsheet from running a name.
    frame[_TEXT] = frame[_TEXT].replace(r"^'(?=\s*[=@+-])", "", regex=True)
    return _typed(frame[COLUMNS])


def _typed(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.astype(DTYPES).where(frame.notna())


def _check_format(found: int, path: Path) -> None:
    if found > FORMAT:
        raise InputError(f"{path} has format {found}, and this tabbench reads up to {FORMAT}. Upgrade tabbench.")


def _read(path: Path, required: str) -> Record | None:
    try:
        record: Record = json.loads(path.read_bytes())
        found, _ = int(record["format"]), record[required]
    except FileNotFoundError:
        return None
    except ValueError, KeyError, TypeError:
        log.warning("%s is damaged and is ignored. Repeating its command replaces it.", path)
        return None
    _check_format(found, path)
    return record


def _write(path: Path, record: Record) -> None:
    with _writing(path), atomic_path(path) as partial:
        partial.write_text(json.dumps({**record, "format": FORMAT}), encoding="utf-8")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Could not write {path}: {error.strerror}. The runs stored so far are intact; "
            "free some space or change output_dir=, then repeat the command."
        ) from error
