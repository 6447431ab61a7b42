"""Run under torchrun: pause, resume, and write down what this process saw and ended with."""

import os
import sys
from contextlib import nullcontext
from dataclasses import replace

import torch

from tabbench.command import parse_settings
from tabbench.pretrain import loop
from tabbench.pretrain.gradients import Gradients
from tabbench.pretrain.settings import Settings
from tabbench.pretrain.team import join_team

settings, targets, gradient = parse_settings(Settings, sys.argv[1:]), [], Gradients.__call__
Gradients.__call__ = lambda self, batch: targets.append(batch.tables.y.sum().item()) or gradient(self, batch)

with join_team(settings.device) as team:
    loop.join_team = lambda device: nullcontext(team)  # both commands in one launch
    # Only the second process is out of time; the first must stop with it.
    paused = loop.pretrain(replace(settings, stop_after=0 if os.environ["RANK"] == "1" else None))
    run = loop.pretrain(settings)
found = {"steps": [paused.cost.steps, run.cost.steps], "targets": targets, "weights": run.network.state_dict()}
torch.save(found, run.folder / f"{team.rank}.pt")
