"""One command, from its words to its exit status: plan, execute, refresh results.csv, summarise."""

import logging
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from tabbench import store
from tabbench.backbones.checkpoints import checkpoint_path
from tabbench.errors import InputError
from tabbench.harness.claims import Claims
from tabbench.harness.cluster import launch, launcher_overrides
from tabbench.harness.config import Job
from tabbench.harness.execute import Options, Task, execute, stamp_of, tasks_left
from tabbench.harness.methods import Method
from tabbench.harness.plan import Plan, plan_runs
from tabbench.harness.summary import score_table, work_table

MAX_CAUSES = 10

log = logging.getLogger(__name__)


def run_sweep(jobs: Sequence[Job]) -> int:
    """Return the exit status. Call it inside `hydra_session`."""
    config = jobs[0].config
    output_dir = Path(config["output_dir"]).expanduser()
    options = Options(output_dir, str(config["device"]), config["workers"], config["time_limit"])
    launcher = launcher_overrides(jobs[0])
    plan = plan_runs(jobs)
    tasks_by_job = [tasks for runs in plan.by_job if (tasks := tasks_left(runs, output_dir, config["force"]))]
    tasks = [task for tasks in tasks_by_job for task in tasks]
    counts = f"{_count(len(plan.runs))}: {len(plan.runs) - len(tasks)} done, {len(tasks)} left."
    if config["dry_run"]:
        print(work_table(plan.runs, _refresh(output_dir), {task.run.run_id for task in tasks}), counts, sep="\n\n")
        return _complain(plan.problems)

    log.info(counts)
    problems = list(plan.problems)
    try:
        for settings_hash, label in {run.method.settings_hash: run.method.label for run in plan.runs}.items():
            store.save_label(output_dir, settings_hash, label)
        fetch_checkpoints([task.run.method for task in tasks])
        if tasks and launcher is not None:
            problems += launch(tasks_by_job, options, launcher)
        elif tasks:
            execute(tasks, options)
    except KeyboardInterrupt, InputError:
        # On a full disk this fails too, and the first error is the one to show.
        with suppress(InputError):
            _refresh(output_dir)
        raise
    return _conclude(plan, tasks, output_dir, problems)


def fetch_checkpoints(methods: Sequence[Method]) -> None:
    """Download once, here, what every worker would otherwise download at the same time."""
    for method in {method.settings_hash: method for method in methods}.values():
        if method.backbone and method.arguments.get("mode") != "scratch":
            checkpoint_path(method.backbone, method.arguments.get("checkpoint"))


def _refresh(output_dir: Path) -> pd.DataFrame:
    with Claims(output_dir) as claims, claims.results_csv():
        return store.write_results_csv(output_dir)


def _conclude(plan: Plan, tasks: list[Task], output_dir: Path, problems: list[str]) -> int:
    causes: Counter[str] = Counter()
    for task in tasks:
        record = store.read_run(output_dir, task.run.run_id, fresh=True)
        if record is None or stamp_of(record) == task.stamp:
            causes["Not run: its job ended early."] += 1
        elif "retry_error" in record:
            causes[f"{record['retry_error']} (The earlier result is kept.)"] += 1
        elif record["status"] == "failed":
            causes[f"{task.run.method.label}: {record['error']}"] += 1
    results = _refresh(output_dir)
    if table := score_table(results[results["run_id"].isin([run.run_id for run in plan.runs])]):
        print(table, end="\n\n")
    total, failed = len(plan.runs), causes.total()
    print(
        f"{_count(total)}: {len(tasks) - failed} finished now, {total - len(tasks)} skipped as already stored, "
        f"{failed} failed. Results: {output_dir / 'results.csv'}",
        flush=True,
    )
    problems = problems + [f"{_count(count)} failed. {cause}" for cause, count in causes.most_common(MAX_CAUSES)]
    status = _complain(problems)
    if failed:
        print(f"Repeat the command to try them again. Tracebacks are in {output_dir / 'runs'}.", file=sys.stderr)
    return status


def _complain(problems: list[str]) -> int:
    for problem in problems:
        print(f"error: {problem}", file=sys.stderr)
    return 1 if problems else 0


def _count(runs: int) -> str:
    return f"{runs} run" if runs == 1 else f"{runs} runs"
