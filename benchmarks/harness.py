"""Time the harness through its command line, beside the same work without it.

usage: python -m benchmarks.harness [runs]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor

from tabbench.data import find_tables, fold_count, split

# A model that costs next to nothing, with a search space so that `trials` multiplies its runs.
DUMMY = """
_target_: {classification: sklearn.dummy.DummyClassifier, regression: sklearn.dummy.DummyRegressor}
_input_: frame
search: {constant: {uniform: [0, 1], round: true}}
"""
SINGLE_THREADED = ["-m", "model=gradient_boosting", "datasets=[california_housing]", "seed=range(24)"]


def command_seconds(output_dir: Path, *words: str) -> float:
    start = time.perf_counter()
    command = [sys.executable, "-m", "tabbench", f"output_dir={output_dir}", *words]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env={**os.environ, "OMP_NUM_THREADS": "1"})
    return time.perf_counter() - start


def plain_loop(n_runs: int) -> tuple[int, float]:
    """The sample suite's number of folds, and the seconds of a bare fit and two predictions on one."""
    folds = []
    for table in (source.load() for source in find_tables("sample")):
        model = DummyClassifier if table.task == "classification" else DummyRegressor
        for fold in range(fold_count(table, 10_000)):
            parts = [(table.features.iloc[rows], table.target.iloc[rows]) for rows in split(table, fold, 10_000)]
            folds.append((model, parts))
    start = time.perf_counter()
    for index in range(n_runs):
        model, (train, val, test) = folds[index % len(folds)]
        fitted = model().fit(*train)
        fitted.predict(val[0]), fitted.predict(test[0])
    return len(folds), (time.perf_counter() - start) / n_runs


def main(n_runs: int = 10_000) -> None:
    n_folds, bare = plain_loop(n_runs)
    n_runs -= n_runs % n_folds
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "dummy.yaml").write_text(DUMMY)
        sweep = [f"model={folder / 'dummy.yaml'}", f"trials={n_runs // n_folds - 1}", "workers=1"]
        first, repeat = (command_seconds(folder / "dummy", *sweep) for _ in range(2))
        one, two = (command_seconds(folder / str(count), *SINGLE_THREADED, f"workers={count}") for count in (1, 2))
    each = first / n_runs
    rows = [
        (
            "overhead, ms a run",
            (each - bare) * 1e3,
            "under 50",
            f"{each * 1e3:.1f} ms in all; {bare * 1e3:.1f} ms in a plain loop",
        ),
        (f"repeat of {n_runs:,} finished runs, s", repeat, "under 10", f"{first:.1f} s the first time"),
        ("two workers against one, times", one / two, "1.7 or more", f"{two:.1f} s against {one:.1f} s"),
    ]
    table = pd.DataFrame(rows, columns=["", "measured", "target", "beside"]).set_index("")
    print(f"\nThe harness, start-up included\n{table.to_string(float_format='{:.2f}'.format)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
