"""Time `python -m tabbench.report` on a store of 100,000 runs. The target is 30 seconds.

usage: python -m benchmarks.report [runs]

Writing the store is not timed, and takes minutes on a slow disk; TMPDIR=/dev/shm avoids that.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

import numpy as np

from tabbench import store
from tabbench.report.entries import PAPER_BASELINES, PROTOCOL_ROWS
from tabbench.report.paper_tables import PAPER_BEST
from tabbench.report.published import printed_table1, published_scores


def synthetic_runs() -> Iterator[store.Record]:
    """The paper's sweep without end: its five variants on its 55 tables, then ever more trials of its baselines."""
    rng = np.random.default_rng(0)
    tables = published_scores()[PAPER_BEST]
    variants = [(row.model, "histpfn", row.retrieval) for row in printed_table1().itertuples()]
    baselines = [(model, None, None) for model in PAPER_BASELINES]
    for trial in count():
        for place, ((suite, dataset), typical) in enumerate(tables.items()):
            n_folds = 1 + place % 3
            for model, backbone, retrieval in baselines if trial else variants + baselines:
                quality, method = (
                    typical - rng.exponential(0.03),
                    f"{model} retrieval={retrieval}" if backbone else model,
                )
                for fold in range(n_folds):
                    val, test = quality + rng.normal(0, 0.003, size=2)
                    yield dict.fromkeys(store.COLUMNS, 0.5) | {
                        "run_id": rng.bytes(12).hex(),
                        "suite": suite,
                        "dataset": dataset,
                        "task": suite.split("_")[1],
                        "table_hash": f"{suite}/{dataset}",
                        "published": True,
                        "train_rows": PROTOCOL_ROWS,
                        "n_train": PROTOCOL_ROWS,
                        "fold": fold,
                        "n_folds": n_folds,
                        "method": method,
                        "model": model,
                        "backbone": backbone,
                        "retrieval": retrieval,
                        "settings_hash": method,
                        "version": "1",
                        "seed": 0,
                        "trial": trial,
                        "status": "ok",
                        "val_score": val,
                        "test_score": test,
                        "fit_seconds": rng.lognormal(1, 1),
                        "finished_at": "2027-01-01T00:00:00Z",
                        "error": None,
                        "format": store.FORMAT,
                        # As bulky as a real run's settings, hardware and versions.
                        "settings": {f"setting_{number}": val for number in range(25)},
                    }


def main() -> None:
    n_runs = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    with tempfile.TemporaryDirectory() as folder:
        for record in islice(synthetic_runs(), n_runs):
            # Not `save_run`, whose wait for the disk would take minutes here.
            path = store.run_path(Path(folder), record["run_id"])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(record))
        start = time.perf_counter()
        command = [sys.executable, "-m", "tabbench.report", f"output_dir={folder}"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        seconds, used = time.perf_counter() - start, os.times()
        figures = len(list(Path(folder).glob("figures/*.png")))
    cpu = used.children_user + used.children_system
    print(f"{n_runs:,} runs, {figures} figures: {seconds:.1f} s ({cpu:.1f} s of CPU)")


if __name__ == "__main__":
    main()
