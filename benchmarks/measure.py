"""What the benchmarks share: clocks, and a process for each measurement."""

import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import pandas as pd
import torch

Figures = dict[str, float]
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median wall-clock time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        if DEVICE == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def _with_peak(measure: Callable[..., Figures], *arguments: Any) -> Figures:
    return measure(*arguments) | {"peak GB": peak_gigabytes()}


def isolated(measure: Callable[..., Figures], *arguments: Any) -> Figures:
    """Measure in a new process, so that nothing is warm from another case and the peak memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_with_peak, measure, *arguments).result()


def show(title: str, cases: dict[str, Figures]) -> None:
    table = pd.DataFrame.from_dict(cases, orient="index").to_string(float_format="{:.4g}".format, na_rep="")
    print(f"\n{title} ({DEVICE}, {torch.get_num_threads()} threads)\n{table}", flush=True)
