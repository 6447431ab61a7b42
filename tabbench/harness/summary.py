"""What a command prints: the scores of its runs, or the work that is left."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from tabbench.harness.plan import Run

_METHOD = ["suite", "dataset", "table_hash", "train_rows", "method"]
_MEASURES = ["val_score", "test_score", "test_loss", "test_auc", "test_cover", "seconds"]


def score_table(results: pd.DataFrame) -> str:
    """Test scores: the mean over folds, of each seed's best trial on validation, then the mean over seeds."""
    done = results[results["status"] == "ok"].assign(seconds=lambda runs: runs["fit_seconds"] + runs["predict_seconds"])
    keys = [*_METHOD, "task", "n_folds", "seed"]
    trials = done.groupby([*keys, "trial"], dropna=False).agg(
        folds=("fold", "size"), **{name: (name, "mean") for name in _MEASURES}
    )
    # A trial that lacks a fold does not compete with those that have it.
    ranked = trials.reset_index().sort_values(["folds", "val_score", "trial"], ascending=[False, False, True])
    best = ranked.drop_duplicates(keys).groupby(keys[:-1], dropna=False)
    rows = best.agg(folds=("folds", "min"), trial=("trial", list), **{name: (name, "mean") for name in _MEASURES})
    rows = rows.reset_index()

    blocks = []
    for (suite, task), block in rows.groupby(["suite", "task"]):
        classifies = task == "classification"
        columns = {"table": block["dataset"], "method": block["method"]}
        if rows["train_rows"].nunique(dropna=False) > 1:
            columns["train_rows"] = block["train_rows"].astype("string").fillna("all")
        columns["accuracy" if classifies else "R²"] = _numbers(block["test_score"], ".4f")
        columns["log loss" if classifies else "RMSE"] = _numbers(block["test_loss"], ".4f" if classifies else ".4g")
        if classifies:
            columns["ROC AUC"] = _numbers(block["test_auc"], ".4f")
        elif block["test_cover"].notna().any():
            columns["in 80% interval"] = _numbers(block["test_cover"], ".1%")
        columns["folds"] = block["folds"].astype(str) + "/" + block["n_folds"].astype(str)
        if done["trial"].any():
            columns["best trial"] = block["trial"].map(lambda chosen: ",".join(map(str, chosen)))
        columns["s/fold"] = _numbers(block["seconds"], ".1f")
        blocks.append(
            f"{suite}: {task}, test scores\n{_aligned({key: list(cells) for key, cells in columns.items()}, 2)}"
        )
    return "\n\n".join(blocks)


def work_table(runs: Sequence[Run], results: pd.DataFrame, left: set[str]) -> str:
    """Each table and method with its runs that are done, and left; a failed run is left."""
    failed = set(results.loc[results["status"] == "failed", "run_id"])
    counts: dict[tuple[str, str, str], Counter[str]] = {}
    for run in runs:
        count = counts.setdefault((run.table.source.suite, run.table.source.name, run.method.label), Counter())
        count["left" if run.run_id in left else "done"] += 1
        count["of which failed"] += run.run_id in failed
    ordered = sorted(counts)
    columns = {name: [key[place] for key in ordered] for place, name in enumerate(["suite", "table", "method"])}
    columns |= {name: [str(counts[key][name]) for key in ordered] for name in ("done", "left", "of which failed")}
    return _aligned(columns, 3)


def _numbers(values: pd.Series, style: str) -> pd.Series:
    return values.map(lambda value: "-" if pd.isna(value) else format(value, style))


def _aligned(columns: dict[str, list[str]], text_columns: int) -> str:
    padded = []
    for place, (name, cells) in enumerate(columns.items()):
        width = max(map(len, [name, *cells]))
        padded.append([cell.ljust(width) if place < text_columns else cell.rjust(width) for cell in [name, *cells]])
    return "\n".join("  " + "  ".join(row) for row in zip(*padded, strict=True))
