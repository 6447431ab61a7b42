"""The runs that a report uses: each method's newest settings, on one content of each table."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from tabbench.errors import unknown
from tabbench.report.entries import MEASURED, REFERENCE

METHOD = ["source", "method"]
_TABLE = ["source", "suite", "dataset"]
_TEXT = ["suite", "dataset", "task", "table_hash", "method", "model", "backbone", "retrieval", "settings_hash", "error"]
_NUMBERS = ["val_score", "test_score", "test_loss", "test_auc", "fit_seconds", "predict_seconds"]


class SetAside(NamedTuple):
    reason: str
    source: str
    method: str
    table: str
    runs: int


def listed(runs: pd.DataFrame, reason: str) -> list[SetAside]:
    counts = runs.groupby([*METHOD, "suite", "dataset"]).size()
    return [
        SetAside(reason, source, method, f"{suite}/{dataset}", count)
        for (source, method, suite, dataset), count in counts.items()
    ]


def combine(own: pd.DataFrame, reference: pd.DataFrame | None = None) -> pd.DataFrame:
    """Both kinds of runs, told apart by `source`, in plain dtypes; `ok` marks those with a usable score."""
    frames = {MEASURED: own, REFERENCE: reference}
    runs = pd.concat(
        [frame.assign(source=source) for source, frame in frames.items() if frame is not None and len(frame)],
        ignore_index=True,
    )
    runs[_TEXT] = runs[_TEXT].astype(object).fillna("")
    runs[_NUMBERS] = runs[_NUMBERS].astype(float)
    counts = ["train_rows", "n_train", "fold", "n_folds", "seed", "trial"]
    runs[counts] = runs[counts].astype(float).fillna(0).astype(int)
    # An outside estimator's version is not a count; the time of its runs orders it.
    runs["version"] = pd.to_numeric(runs.version.where(runs.version.astype(str).str.isdigit()))
    runs["ok"] = runs.status.isin(["ok"]) & np.isfinite(runs.test_score)
    return runs


def _is_newest(runs: pd.DataFrame, within: list[str], what: list[str], by: list[str]) -> pd.Series:
    newest = runs.sort_values(by, na_position="first").groupby(within)[what].transform("last")
    return (newest.reindex(runs.index) == runs[what]).all(axis=1)


def current_runs(runs: pd.DataFrame, exclude: list[str]) -> tuple[pd.DataFrame, list[SetAside]]:
    """The runs to report, and a list of the others. `exclude` holds table names, bare or as suite/name."""
    full_names = runs.suite + "/" + runs.dataset
    known = {*runs.dataset.unique(), *full_names.unique()} if exclude else set()
    if strangers := [name for name in exclude if name not in known]:
        raise unknown("table", strangers[0], sorted(known))
    aside: list[SetAside] = []

    def keep(kept: pd.Series, reason: str) -> pd.DataFrame:
        aside.extend(listed(runs[~kept], reason))
        return runs[kept]

    runs = keep(~(runs.dataset.isin(exclude) | full_names.isin(exclude)), "Left out by exclude=")
    older = "An older version or other settings under the same method name"
    runs = keep(_is_newest(runs, METHOD, ["model"], ["finished_at"]), older)
    runs = keep(_is_newest(runs, METHOD, ["settings_hash"], ["version", "finished_at"]), older)
    runs = keep(
        _is_newest(runs, _TABLE, ["table_hash", "task"], ["published", "finished_at"]),
        "Another content of the table than the published or newest one",
    )
    cell = [*METHOD, "suite", "dataset", "train_rows", "fold", "seed", "trial"]
    repeated = runs.sort_values(["ok", "finished_at"]).duplicated(cell, keep="last").reindex(runs.index)
    return keep(~repeated, "Replaced by a later run"), aside
