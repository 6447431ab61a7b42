"""The executor: it does the runs that the store lacks, and stores each the moment it ends."""

import logging
import sys
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

from tabbench import store
from tabbench.harness.claims import Claims
from tabbench.harness.plan import Run
from tabbench.harness.resources import takes_device, visible_gpus, worker_environments
from tabbench.harness.workers import Outcome, Worker
from tabbench.progress import progress

# How often deadlines, and runs that another sweep holds, are looked at.
TICK_SECONDS = 0.2

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    output_dir: Path
    device: str = "auto"
    workers: int | None = None
    time_limit: float | None = None


@dataclass(frozen=True)
class Task:
    """A run that is left to do, and the stamp of its stored record when that was decided."""

    run: Run
    stamp: str | None
    had_result: bool


def tasks_left(runs: Sequence[Run], output_dir: Path, force: bool = False) -> list[Task]:
    tasks = []
    for run in runs:
        record = store.read_run(output_dir, run.run_id)
        had_result = record is not None and record["status"] == "ok"
        if force or not had_result:
            tasks.append(Task(run, stamp_of(record), had_result))
    return tasks


def stamp_of(record: store.Record | None) -> str | None:
    """It changes whenever an attempt at the run ends."""
    return None if record is None else record.get("retried_at", record["finished_at"])


def execute(tasks: Sequence[Task], options: Options) -> None:
    """Return when every task has ended, here or in another sweep that shares the folder."""
    gpus = visible_gpus(options.device)
    on_gpu = [task for task in tasks if gpus and takes_device(task.run)]
    on_cpu = [task for task in tasks if not (gpus and takes_device(task.run))]
    with Claims(options.output_dir) as claims, progress(None, "Runs", total=len(tasks), unit="run") as bar:
        bar.smoothing = 0  # The clock ticks between runs, which would fool a moving average of their rate.
        for group, devices in ((on_gpu, gpus), (on_cpu, [])):
            if group:
                # Each worker sees one GPU, which is its cuda:0.
                device = options.device.partition(":")[0]
                environments = worker_environments([task.run for task in group], options.workers, devices)
                workers = [Worker(environment, device, options.time_limit) for environment in environments]
                _Pool(group, workers, claims, options.output_dir, bar).drain()


class _Pool:
    def __init__(self, tasks: list[Task], workers: list[Worker], claims: Claims, output_dir: Path, bar: Any) -> None:
        # A table's runs follow each other, so that a worker loads it once.
        place = {source: index for index, source in enumerate(dict.fromkeys(task.run.table.source for task in tasks))}
        self.queue = deque(sorted(tasks, key=lambda task: place[task.run.table.source]))
        self.held_elsewhere: list[Task] = []
        self.workers, self.claims, self.output_dir, self.bar = workers, claims, output_dir, bar
        self.busy: dict[Worker, Task] = {}
        self.said_waiting = False

    def drain(self) -> None:
        try:
            while self.queue or self.busy:
                for worker in self.workers:
                    self._feed(worker)
                if self.busy:
                    wait([worker.connection for worker in self.busy], timeout=TICK_SECONDS)
                elif self.held_elsewhere:
                    self._wait_for_others()
                for worker, task in list(self.busy.items()):
                    if outcome := worker.poll():
                        del self.busy[worker]
                        self._store(task, outcome)
                if not self.queue:
                    self.queue.extend(self.held_elsewhere)
                    self.held_elsewhere.clear()
                self.bar.update(0)
        finally:
            for worker in self.workers:
                worker.stop()

    def _feed(self, worker: Worker) -> None:
        while self.queue and worker not in self.busy:
            task = self.queue.popleft()
            run_id = task.run.run_id
            if not self.claims.take(run_id):
                self.held_elsewhere.append(task)
            elif stamp_of(store.read_run(self.output_dir, run_id, fresh=True)) != task.stamp:
                self.claims.release(run_id)
                self.bar.update()
            else:
                worker.submit(task.run)
                self.busy[worker] = task

    def _wait_for_others(self) -> None:
        if not self.said_waiting:
            log.info("Waiting for the runs that another sweep is doing (%d).", len(self.held_elsewhere))
            self.said_waiting = True
        time.sleep(TICK_SECONDS)

    def _store(self, task: Task, outcome: Outcome) -> None:
        run = task.run
        now = datetime.now(UTC).isoformat(timespec="microseconds")
        settings = {"_target_": run.method.targets[run.table.task], **run.arguments()}
        record = run.columns() | outcome | {"finished_at": now, "settings": settings}
        if outcome["status"] == "failed":
            self.bar.write(f"Failed: {run}: {outcome['error']}", file=sys.stderr)
            # A forced repeat that fails must not cost the result that it was to replace.
            if task.had_result and (earlier := store.read_run(self.output_dir, run.run_id)):
                record = earlier | {"retried_at": now, "retry_error": outcome["error"]}
        store.save_run(self.output_dir, record)
        self.claims.release(run.run_id)
        self.bar.update()
