"""Handing a sweep's jobs to a Hydra launcher, such as submitit's for Slurm. Each job runs the same executor."""

import logging
import pickle
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from hydra import compose
from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.core.utils import JobStatus
from hydra.types import HydraContext
from omegaconf import DictConfig

from tabbench.errors import InputError
from tabbench.files import atomic_path
from tabbench.harness.config import Job, key_of
from tabbench.harness.execute import Options, Task, execute, tasks_left

log = logging.getLogger(__name__)


def launcher_overrides(job: Job) -> list[str] | None:
    """The overrides that set up the launcher, or None when the sweep runs in this process."""
    words = [word for word in job.overrides if key_of(word).startswith(("launcher", "hydra", "experiment"))]
    if not job.config.get("launcher") and not any(key_of(word).startswith("hydra") for word in words):
        return None
    config = compose("config", words, return_hydra_config=True)
    return None if config.hydra.launcher._target_.endswith(".BasicLauncher") else words


def launch(tasks_by_job: Sequence[Sequence[Task]], options: Options, overrides: list[str]) -> list[str]:
    """Submit the jobs, wait for all of them, and return what went wrong."""
    output_dir = options.output_dir.resolve()
    (output_dir / "jobs").mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=f"{datetime.now():%Y-%m-%d_%H-%M-%S}_", dir=output_dir / "jobs"))
    for index, tasks in enumerate(tasks_by_job):
        with atomic_path(folder / f"{index}.pickle") as path:
            path.write_bytes(pickle.dumps((tasks, replace(options, output_dir=output_dir))))

    place = f"hydra.sweep.dir={QuotedString(str(folder), Quote.single).with_quotes()}"
    config = compose("config", [*overrides, place], return_hydra_config=True)
    HydraConfig.instance().set_config(config)
    context = HydraContext(config_loader=GlobalHydra.instance().config_loader(), callbacks=Callbacks(config))
    launcher = Plugins.instance().instantiate_launcher(context, partial(_do_job, folder), config)
    own = [word for word in overrides if not key_of(word).startswith("hydra")]
    log.info("Submitting %d jobs; their logs go to %s. Ctrl-C cancels them.", len(tasks_by_job), folder)
    try:
        return _wait(launcher, [[*own, f"+job={index}"] for index in range(len(tasks_by_job))], folder)
    except KeyboardInterrupt:
        for job in _slurm_jobs(launcher, folder):
            job.cancel(check=False)
        raise


def _wait(launcher: Any, job_overrides: list[list[str]], folder: Path) -> list[str]:
    try:
        returns = launcher.launch(job_overrides, initial_job_idx=0)
    except Exception as error:
        reason = " ".join(str(error).split())[:300]
        if not (jobs := _slurm_jobs(launcher, folder)):
            raise InputError(
                f"The launcher failed: {reason} Check that sbatch works here, and the launcher.* settings."
            ) from error
        # The plugin gives up at the first job that is lost, while the others still run.
        for job in jobs:
            job.wait()
        return [f"A job did not finish: {reason}"]
    return [f"A job stopped: {each._return_value}" for each in returns if each.status != JobStatus.COMPLETED]


def _slurm_jobs(launcher: Any, folder: Path) -> list[Any]:
    from submitit import SlurmJob

    if type(launcher).__name__ != "SlurmLauncher":
        return []
    return [SlurmJob(folder / ".submitit/%j", path.parent.name) for path in folder.glob(".submitit/*/*_submitted.pkl")]


def _do_job(folder: Path, config: DictConfig) -> None:
    """Runs on the node. After a requeue it starts again, and does what has no result yet."""
    tasks, options = pickle.loads((folder / f"{config.job}.pickle").read_bytes())
    forced = [task for task in tasks if task.had_result]
    execute(forced + tasks_left([task.run for task in tasks if not task.had_result], options.output_dir), options)
