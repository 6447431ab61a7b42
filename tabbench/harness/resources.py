"""How many workers a machine takes, and each one's share of its threads and GPUs."""

import logging
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from tabbench.harness.estimators import constructor_defaults
from tabbench.harness.plan import Run

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",  # what n_jobs=-1 means to scikit-learn
)
# A worker's memory: its libraries and model, then the table and the copies that encoding makes of it.
RETRIEVAL_BYTES = {"histpfn": 1.6e9, "tabpfn": 6e9}
OTHER_BYTES = 0.6e9
TABLE_COPIES = 4
# Retrieval models use several threads well, and a process per core would double their memory.
RETRIEVAL_THREADS = 2


def visible_gpus(device: str) -> list[str]:
    """The GPUs to spread over, as CUDA_VISIBLE_DEVICES names them."""
    # Asking torch takes seconds, which a machine without a GPU driver need not pay.
    if device == "cpu" or (device == "auto" and not (shutil.which("nvidia-smi") or shutil.which("rocm-smi"))):
        return []
    import torch

    from tabbench.devices import resolve_device

    chosen = resolve_device(device)
    if chosen.type == "cpu":
        return []
    count = torch.cuda.device_count()
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = listed.split(",")[:count] if listed else [str(index) for index in range(count)]
    return names if chosen.index is None else [names[chosen.index]]


def takes_device(run: Run) -> bool:
    return "device" in constructor_defaults(run.method.targets[run.table.task])


def worker_environments(runs: Sequence[Run], workers: int | None, gpus: Sequence[str]) -> list[dict[str, str]]:
    """One environment per worker. By default there is one per GPU, or as many as the cores and memory take."""
    cores = usable_cores()
    limit = os.environ.get("OMP_NUM_THREADS", "")
    most_threads = max(1, int(limit)) if limit.isdecimal() else cores
    if workers is None:
        cores_each = RETRIEVAL_THREADS if any(run.method.backbone for run in runs) else 1
        fitting = int(usable_memory() // max(map(_memory_need, runs)))
        workers = max(1, min(len(gpus) or cores // cores_each, fitting))
    elif workers > cores and len(runs) > cores:
        logging.getLogger(__name__).warning("workers=%d is more than the %d cores here.", workers, cores)
    workers = min(workers, len(runs))
    threads = max(1, min(cores // workers, most_threads))
    return [
        dict.fromkeys(THREAD_VARIABLES, str(threads))
        | {"TQDM_POSITION": str(index + 1)}  # its progress bars get a line of their own, under the sweep's
        | ({"CUDA_VISIBLE_DEVICES": gpus[index % len(gpus)]} if gpus else {})
        for index in range(workers)
    ]


def usable_cores() -> int:
    from joblib import cpu_count  # It follows affinity masks and containers' quotas.

    return min(cpu_count(), int(os.environ.get("SLURM_CPUS_PER_TASK") or cpu_count()))


def usable_memory() -> float:
    limits = [psutil.virtual_memory().available]
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    if megabytes := int(os.environ.get("SLURM_MEM_PER_NODE") or 0):
        limits.append(megabytes * 2**20)
    return min(limits)


def _memory_need(run: Run) -> float:
    return RETRIEVAL_BYTES.get(run.method.backbone or "", OTHER_BYTES) + TABLE_COPIES * run.table.memory_bytes
