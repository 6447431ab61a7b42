"""The training loop: when to report, validate, save and stop."""

import logging
import math
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch
from filelock import FileLock, Timeout
from torch import Tensor

from tabbench.errors import InputError
from tabbench.pretrain.run import CHECKPOINT, Run
from tabbench.pretrain.settings import Settings
from tabbench.pretrain.team import join_team
from tabbench.pretrain.validation import describe, validate

log = logging.getLogger(__name__)

REPORTS, VALIDATIONS = 20, 4  # per run, evenly spread over its budget
FAILED_STEPS = 10  # without one finite loss, after which the fault is not in an odd table
COMPILING_STEPS = 3  # the first steps of a command that compiles, whose time is not training time


def pretrain(settings: Settings) -> Run:
    """Start or resume the run in `settings.output_dir`, and train until its budget or this command's time is spent."""
    deadline = time.monotonic() + (math.inf if settings.stop_after is None else settings.stop_after)
    with join_team(settings.device) as team:
        run = Run(settings, team)
        if run.progress >= 1:  # a budget of zero
            if team.leads and settings.validation_tables:
                print(describe(validate(run.network, settings.validation_tables)))
            return run
        with _sole_writer(run) if team.leads else nullcontext():
            run.resume()
            _train(run, settings, deadline)
        return run


def _train(run: Run, settings: Settings, deadline: float) -> None:
    weights = sum(parameter.numel() for parameter in run.network.parameters())
    _say(run, f"{run.recipe.backbone}, {weights:,} weights, on {run.team.hardware}, from step {run.cost.steps:,}")
    if not run.cost.steps:
        _validate(run, settings)
    free_until = run.cost.steps + COMPILING_STEPS * run.gradients.compiled
    save_at = time.monotonic() + settings.save_every
    losses: list[Tensor] = []
    late = interrupted = 0.0
    with _caught_signals() as signals:
        while run.progress < 1 and not (late or interrupted):
            before, began = run.progress, time.monotonic()
            losses.append(run.step())
            now = time.monotonic()
            took, save_due, late, interrupted = run.team.largest(now - began, now >= save_at, now >= deadline, *signals)
            run.charge(took if run.cost.steps > free_until else 0.0)

            ends = run.progress >= 1 or late or interrupted
            if ends or save_due or int(run.progress * REPORTS) > int(before * REPORTS):
                _report(run, losses)
                losses = []
            if not interrupted and (ends or int(run.progress * VALIDATIONS) > int(before * VALIDATIONS)):
                _validate(run, settings)
            if save_due and not ends:
                _save(run)
                save_at = time.monotonic() + settings.save_every
        _save(run)

    if run.progress >= 1:
        _say(run, f"Finished after {run.cost.steps:,} steps. The weights are in {run.folder / CHECKPOINT}")
        return
    _say(run, f"Saved at step {run.cost.steps:,}, {run.progress:.0%} of the budget. Run the same command to go on.")
    if interrupted:
        raise KeyboardInterrupt


def _report(run: Run, losses: list[Tensor]) -> None:
    """Log the training loss. Every save follows a report, so a run that has diverged never replaces a sound one."""
    loss = torch.stack(losses).nan_to_num(math.nan, math.nan).nanmean().item()
    largest = torch.stack([parameter.detach().abs().max() for parameter in run.network.parameters()]).max().item()
    if (math.isnan(loss) and len(losses) >= FAILED_STEPS) or not largest < torch.finfo(torch.float16).max:
        raise InputError(
            f"Training diverged by step {run.cost.steps:,}; any earlier save is untouched. "
            "Start again in another output_dir, with a lower learning_rate."
        )
    if math.isnan(loss):
        return
    cost = run.cost
    run.history.append({"step": cost.steps, "tables": cost.tables, "seconds": round(cost.seconds, 1), "loss": loss})
    spent = f"{min(run.progress, 1):4.0%}  step {cost.steps:,}  {cost.tables:,} tables  {cost.seconds:.0f} s"
    _say(run, f"{spent}  loss {loss:.4f}")


def _validate(run: Run, settings: Settings) -> None:
    if run.team.leads and settings.validation_tables:
        losses = validate(run.network, settings.validation_tables)
        run.history.append({"step": run.cost.steps, "validation": losses})
        first = next(entry["validation"] for entry in run.history if "validation" in entry)
        _say(run, describe(losses, first if run.cost.steps else None))
    run.team.wait()


def _save(run: Run) -> None:
    if run.team.leads:
        run.save()
    run.team.wait()


def _say(run: Run, message: str) -> None:
    if run.team.leads:
        log.info("%s", message)


@contextmanager
def _sole_writer(run: Run) -> Iterator[None]:
    run.folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(run.folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another command is training in {run.folder}. Wait, or choose another output_dir.") from None
    with lock:
        yield


@contextmanager
def _caught_signals() -> Iterator[list[bool]]:
    """Yield a flag that Ctrl-C or a scheduler's SIGTERM raises, so that the step can end and be saved."""
    caught = [False]

    def catch(*_: object) -> None:
        caught[0] = True

    previous = {number: signal.signal(number, catch) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield caught
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
