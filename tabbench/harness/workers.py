"""A long-lived process that does one run at a time, so that its death costs only that run.

This module imports no numerical library: a worker must set its thread limits before any of them loads.
"""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil

if TYPE_CHECKING:
    from tabbench.harness.plan import Run

Outcome = dict[str, Any]
_STARTED = "started"
_ERROR_LENGTH = 500


class Worker:
    """The parent's handle. The process starts with the first run, and again after it has died."""

    def __init__(self, environment: dict[str, str], device: str, time_limit: float | None) -> None:
        self.environment, self.device, self.time_limit = environment, device, time_limit
        self.run: Run | None = None
        self.connection: Any = None
        self._process: Any = None
        self._deadline: float | None = None

    def submit(self, run: Run) -> None:
        if self._process is None or not self._process.is_alive():
            self._start()
        self.run, self._deadline = run, None
        # A worker that died just now is found out by `poll`.
        with suppress(ConnectionError):
            self.connection.send_bytes(pickle.dumps(run))

    def _start(self) -> None:
        self.stop()
        context = multiprocessing.get_context("spawn")
        self.connection, far_end = context.Pipe()
        process = context.Process(target=_serve, args=(far_end, self.environment, self.device))
        process.start()
        self._process = process
        far_end.close()

    def poll(self) -> Outcome | None:
        """How the run ended, or None while it goes on."""
        # Asked first, so that a result sent just before death is still read.
        alive = self._process.is_alive()
        try:
            while self.connection.poll():
                message = self.connection.recv()
                if message != _STARTED:
                    if message.pop("spoiled", False):
                        self.stop()
                    return message
                self._deadline = self.time_limit and time.monotonic() + self.time_limit
        except EOFError, OSError:
            alive = False
        if not alive:
            self._process.join(timeout=5)
            return self._fail(_cause_of_death(self._process.exitcode))
        if self._deadline and time.monotonic() > self._deadline:
            return self._fail(f"Passed the time limit of {self.time_limit:g} s. Raise time_limit=.")
        return None

    def _fail(self, cause: str) -> Outcome:
        self.stop()
        return {"status": "failed", "error": cause}

    def stop(self) -> None:
        if self._process is not None:
            if self._process.is_alive():
                _kill_children(self._process.pid)
                self._process.kill()
            self._process.join()
            self.connection.close()
            self._process = None


def _cause_of_death(code: int | None) -> str:
    if code is None or code >= 0:
        return f"The worker exited with status {code}."
    if code == -signal.SIGKILL:
        return "The worker was killed (SIGKILL), most often for lack of memory. Try fewer workers=."
    return f"The worker was killed by signal {-code} ({signal.strsignal(-code)})."


def _kill_children(pid: int) -> None:
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                child.kill()


def _die_with_parent() -> None:
    parent: Any = multiprocessing.parent_process()
    parent.join()
    _kill_children(os.getpid())
    os._exit(1)


def _serve(connection: Connection, environment: dict[str, str], device: str) -> None:
    # Ctrl-C and Slurm's warning reach the whole process group; acting on them is the parent's job.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    if "SLURM_JOB_ID" in os.environ:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Pre-emption is no failure of the run.
    threading.Thread(target=_die_with_parent, daemon=True).start()
    os.environ.update(environment)
    from tqdm import tqdm  # It reads its settings from the environment on import.

    # tqdm's own lock is a named semaphore, which a killed worker would leak.
    tqdm.set_lock(threading.RLock())
    # When memory runs out, Linux should pick a worker and spare the sweep.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    with suppress(EOFError, ConnectionError):
        while True:
            connection.send(_attempt(connection.recv_bytes(), connection, device))


def _attempt(message: bytes, connection: Connection, device: str) -> Outcome:
    from tabbench.harness.evaluate import Evaluation, environment

    outcome: Outcome
    try:
        evaluation = Evaluation(pickle.loads(message), device)
        connection.send(_STARTED)
        outcome = {"status": "ok", **evaluation.scores()}
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split()).removeprefix("InputError: ")
        outcome = {
            "status": "failed",
            "error": cause[:_ERROR_LENGTH].rstrip(":"),
            "traceback": traceback.format_exc(),
            # After these, the next run is safer in a new process.
            "spoiled": isinstance(error, MemoryError) or "CUDA" in cause,
        }
    sys.stdout.flush()  # A worker ends by being killed, which would drop what the model printed.
    outcome |= environment()
    outcome["hardware"]["threads"] = int(os.environ["OMP_NUM_THREADS"])
    return outcome
