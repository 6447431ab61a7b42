import itertools

import pandas as pd
import pytest

from tabbench import store
from tabbench.report.results import reduce_runs
from tabbench.report.runs import combine, current_runs


@pytest.fixture
def run():
    """Makes a stored run's record. Each one finishes after the one before."""
    clock = itertools.count()

    def make(method, dataset="t0", score=0.8, suite="numerical_classification", **changes):
        tick = next(clock)
        model, *words = method.split(" ")
        settings = dict(word.split("=", 1) for word in words if "=" in word)
        retrieves = model in ("scratch", "icl", "finetune")
        return (
            dict.fromkeys(store.COLUMNS)
            | {
                "run_id": f"{tick:016x}",
                "suite": suite,
                "dataset": dataset,
                "task": "regression" if "regression" in suite else "classification",
                "table_hash": f"{suite}/{dataset}",
                "published": suite not in ("file", "sample"),
                "train_rows": None if suite == "file" else 10_000,
                "n_train": 10_000,
                "fold": 0,
                "n_folds": 1,
                "method": method,
                "model": model,
                "backbone": settings.get("backbone", "histpfn") if retrieves else None,
                "retrieval": settings.get("retrieval", "10k") if retrieves else None,
                "settings_hash": method,
                "version": "1",
                "seed": 0,
                "trial": 0,
                "status": "ok",
                "val_score": score,
                "test_score": score,
                "fit_seconds": 1.0,
                "predict_seconds": 0.5,
                "finished_at": f"2027-01-01T00:00:00.{tick:06d}Z",
                "format": store.FORMAT,
            }
            | changes
        )

    return make


@pytest.fixture
def reduce():
    """Turns records into the report's results."""

    def make(records, reference=None, pool=None, exclude=()):
        runs = combine(pd.DataFrame(records), reference and pd.DataFrame(reference))
        return reduce_runs(*current_runs(runs, list(exclude)), pool)

    return make


@pytest.fixture
def stored(tmp_path):
    """Saves records as a store, and returns its folder."""

    def save(records, name="store"):
        for record in records:
            store.save_run(tmp_path / name, record)
        return tmp_path / name

    return save
