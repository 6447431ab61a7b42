"""One run: its network, optimiser and counters, a step of training, and the files that it resumes from."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from tabbench.backbones.histpfn import MAX_COLUMNS, HistPFN
from tabbench.backbones.weights import read_tensors, save_checkpoint, write_tensors
from tabbench.errors import InputError
from tabbench.files import atomic_path
from tabbench.pretrain.batches import LARGE_TABLES_FROM, Batches
from tabbench.pretrain.gradients import Gradients
from tabbench.pretrain.optimiser import Optimiser
from tabbench.pretrain.recipe import prepare
from tabbench.pretrain.settings import Settings
from tabbench.pretrain.team import Team

KIND, FORMAT = "pretraining state", 1
STATE, CHECKPOINT, LOG = "state.safetensors", "checkpoint.safetensors", "log.jsonl"


@dataclass
class Cost:
    steps: int = 0
    tables: int = 0
    seconds: float = 0.0  # of training: not of starting, validating or saving
    device_seconds: float = 0.0  # summed over processes
    machines: list[str] = field(default_factory=list)


class Run:
    def __init__(self, settings: Settings, team: Team) -> None:
        self.team, self.folder = team, Path(settings.output_dir).expanduser()
        self.recipe, network, self.earlier_runs = prepare(settings, team.device.type)
        self.network = network.to(team.device)
        self.optimiser = Optimiser(self.network)
        compiled = team.device.type == "cuda" if settings.compile is None else settings.compile
        self.gradients = Gradients(self.network, team.device, compiled)
        most_columns = MAX_COLUMNS if isinstance(network, HistPFN) else network.config.features
        # With its start in the seed, a run never meets the tables of the runs before it.
        seed = f"{self.recipe.seed}/{self.recipe.start}"
        self.batches = Batches(self.recipe.prior, self.recipe.step_rows, most_columns, seed, team.rank, team.device)
        self.cost = Cost()
        self.history: list[dict[str, Any]] = []

    @property
    def progress(self) -> float:
        return self.recipe.progress(self.cost.steps, self.cost.seconds)

    def step(self) -> Tensor:
        """Train on one batch per process. Returns the mean loss, still on the device."""
        first_stage = LARGE_TABLES_FROM if self.recipe.start else 0.0
        batch = self.batches.next(first_stage + (1 - first_stage) * self.progress)
        found = self.team.mean(self.gradients(batch))
        self.optimiser.step(found[:-1], self.recipe.rate(self.cost.steps, self.progress))
        self.cost.steps += 1
        self.cost.tables += len(batch.tables) * self.team.size
        return found[-1].clone()

    def charge(self, seconds: float) -> None:
        self.cost.seconds += seconds
        self.cost.device_seconds += seconds * self.team.size
        if self.team.hardware not in self.cost.machines:
            self.cost.machines.append(self.team.hardware)

    def save(self) -> None:
        """The state goes first and holds everything, so a kill between the files loses nothing."""
        weights = {f"network.{name}": value for name, value in self.network.state_dict().items()}
        details = {
            "recipe": asdict(self.recipe),
            "cost": asdict(self.cost),
            "served": self.batches.served,
            "history": self.history,
        }
        write_tensors(self.folder / STATE, weights | self.optimiser.tensors(), KIND, FORMAT, details)
        save_checkpoint(self.network, self.folder / CHECKPOINT, {"runs": [*self.earlier_runs, self._record()]})
        with atomic_path(self.folder / LOG) as partial:
            partial.write_text("".join(json.dumps(entry) + "\n" for entry in self.history))

    def resume(self) -> None:
        """Take up the run in the folder, if there is one."""
        if not (self.folder / STATE).exists():
            if (self.folder / CHECKPOINT).exists():
                raise InputError(f"{self.folder} has a checkpoint but no {STATE} to resume. {self._way_out()}")
            return
        tensors, details = read_tensors(self.folder / STATE, KIND, FORMAT)
        if changes := _differences(details["recipe"], asdict(self.recipe)):
            raise InputError(
                f"{self.folder} holds a run with other settings ({'; '.join(changes)}). Repeat them to resume it. "
                + self._way_out()
            )
        self.network.load_state_dict({name: tensors[f"network.{name}"] for name in self.network.state_dict()})
        self.optimiser.restore(tensors)
        self.cost, self.batches.served, self.history = Cost(**details["cost"]), details["served"], details["history"]

    def _way_out(self) -> str:
        return f"For a new run choose another output_dir, with start={self.folder / CHECKPOINT} to build on this one."

    def _record(self) -> dict[str, Any]:
        latest = {
            name: found for entry in self.history for name, found in entry.items() if name in ("loss", "validation")
        }
        cost = asdict(self.cost)
        return {
            "hardware": ", then ".join(cost.pop("machines")),
            **cost,
            **latest,
            "finished": self.progress >= 1,
            "recipe": asdict(self.recipe),
            "torch": str(torch.__version__),
        }


def _differences(old: dict[str, Any], new: dict[str, Any], prefix: str = "") -> list[str]:
    found = []
    for name, value in old.items():
        if isinstance(value, dict):
            found += _differences(value, new[name], f"{name}.")
        elif value != new.get(name):
            found.append(f"{prefix}{name} was {value}, not {new.get(name)}")
    return found
