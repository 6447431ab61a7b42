"""The settings that decide a run's result, with every default filled in, and the weights that it starts from."""

from dataclasses import asdict, dataclass, fields
from typing import Any

from tabbench.backbones.checkpoints import BACKBONES, checkpoint_path
from tabbench.backbones.histpfn import BIN_HEAD_WIDTH, GATES
from tabbench.backbones.weights import NETWORKS, Network, load_checkpoint, new_network
from tabbench.downloads import file_hash
from tabbench.errors import InputError, unknown
from tabbench.pretrain.settings import COLD_RATE, SECONDS, STEP_ROWS, WARM_RATE, Settings, Traits

FIXED_SIZES = ("features", "classes")  # of tabpfn; the estimators count on them


@dataclass(frozen=True)
class Recipe:
    backbone: str
    network: dict[str, int]
    start: str | None  # the SHA-256 of the starting checkpoint
    seconds: float | None
    steps: int | None
    learning_rate: float
    warmup_steps: int
    step_rows: int
    prior: Traits
    seed: int

    def progress(self, steps: int, seconds: float) -> float:
        """The share of the budget that is spent."""
        budgets = ((steps, self.steps), (seconds, self.seconds))
        return max(spent / budget if budget else 1.0 for spent, budget in budgets if budget is not None)

    def rate(self, step: int, progress: float) -> float:
        """A warm-up, a plateau, then a straight fall over the last 70% of the budget."""
        return self.learning_rate * min((step + 1) / self.warmup_steps, 1, (1.01 - progress) / 0.7)


def prepare(settings: Settings, device_type: str) -> tuple[Recipe, Network, list[dict[str, Any]]]:
    """The recipe, the starting network, and the records of the runs that made it."""
    if settings.backbone not in BACKBONES:
        raise unknown("backbone", settings.backbone, BACKBONES)
    if settings.start is None:
        _check_sizes(settings.backbone, settings.network)
        network, start, earlier = new_network(settings.backbone, settings.network, settings.seed), None, []
    else:
        path = checkpoint_path(settings.backbone, None if settings.start == "bundled" else settings.start)
        network, training = load_checkpoint(path, settings.backbone)
        start, earlier = file_hash(path), training.get("runs", [])
    usual_rate = WARM_RATE if start else COLD_RATE
    recipe = Recipe(
        backbone=settings.backbone,
        network=asdict(network.config),
        start=start,
        seconds=SECONDS if settings.seconds is None and settings.steps is None else settings.seconds,
        steps=settings.steps,
        learning_rate=usual_rate if settings.learning_rate is None else settings.learning_rate,
        warmup_steps=settings.warmup_steps,
        step_rows=settings.step_rows or STEP_ROWS[device_type],
        prior=settings.prior,
        seed=settings.seed,
    )
    return recipe, network, earlier


def _check_sizes(backbone: str, changes: dict[str, int]) -> None:
    sizes = {field.name: field.default for field in fields(NETWORKS[backbone][1]) if field.name not in FIXED_SIZES}
    for name, size in changes.items():
        if name not in sizes:
            raise unknown(f"size of a {backbone} network", name, sizes)
        if size < 1:
            raise InputError(f"network.{name} must be at least 1, got {size}.")
    chosen: dict[str, Any] = sizes | changes
    multiples = [("width", chosen["heads"])]
    if backbone == "histpfn":
        multiples += [("width", GATES), ("bin_width", BIN_HEAD_WIDTH)]
    for name, factor in multiples:
        if chosen[name] % factor:
            raise InputError(f"network.{name} must be a multiple of {factor}, got {chosen[name]}.")
