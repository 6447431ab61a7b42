"""The command line from start to exit, on a small and a large file, and the main job."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.measure import Figures, show
from benchmarks.synthetic import synthetic_frame

COMMANDS = [
    "tabbench --help",
    "tabbench model=xgboost",
    "tabbench model=xgboost dry_run=true",
    "tabbench model=icl",
    "tabbench model=finetune retrieval=10k",
    "tabbench.report",
    "tabbench.predict model=icl train=500.csv target=y test=500.csv out=p.csv",
    "tabbench.predict model=icl train=10000.csv target=y test=10000.csv out=p.csv save=model",
    "tabbench.predict load=model test=500.csv out=p.csv",
]


def command(words: str, folder: Path) -> Figures:
    """Wall-clock time, and the highest sum of the resident memory of the command and its workers."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, "-m", *words.split()], cwd=folder)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
        time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, words)
    return {"seconds": time.perf_counter() - start, "peak GB": peak / 1e9}


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        for n_rows in (500, 10_000):
            synthetic_frame(n_rows).to_csv(Path(name, f"{n_rows}.csv"), index=False)
        show("Commands", {words: command(words, Path(name)) for words in COMMANDS})


if __name__ == "__main__":
    main()
