"""python scripts/restore_runs.py RESULTS_CSV OUTPUT_DIR

Adds the rows of a results.csv to a store, so that sweeps count them as done. Runs that the store has are left alone.
"""

import sys
from pathlib import Path

from tabbench.store import read_results_csv, read_run, save_run, write_results_csv


def restore(results_csv: Path, output_dir: Path) -> None:
    results = read_results_csv(results_csv)
    for record in results.astype(object).where(results.notna(), None).to_dict("records"):
        if read_run(output_dir, record["run_id"]) is None:
            save_run(output_dir, record)
    write_results_csv(output_dir)


if __name__ == "__main__":
    restore(*map(Path, sys.argv[1:]))
