"""The command's settings, apart from the libraries that `--help` should not wait for."""

import math
from dataclasses import asdict, dataclass, field

from tabbench.errors import InputError

SECONDS = 1560.0  # the budget when none is given: as long as the bundled weights took
STEP_ROWS = {"cuda": 196_608, "cpu": 4096}  # the first is what it took to keep an H200 busy
FEWEST_STEP_ROWS = 512
COLD_RATE, WARM_RATE = 0.007, 0.003


@dataclass
class Traits:
    """The share of tables that have each trait."""

    repeated: float = 0.06  # support rows occur several times
    grouped: float = 0.08  # groups of rows share cells and an effect on the target
    shifted: float = 0.08  # the queries lie beyond the support
    heavy_tails: float = 0.15  # of regression tables: wild noise, a log-normal target or a few gross errors
    interaction: float = 0.06  # the target is a product of two to four columns
    linear: float = 0.06  # the target is linear in every column
    nominal: float = 0.08  # one column has 64 to 2,048 unordered levels
    correlated: float = 0.06  # three to ten classes, and columns that mix a few factors
    blank: float = 0.08  # some columns are empty, constant or sparse, or repeat each other
    # The last two decide a table's size, so they are shares of steps.
    tiny: float = 0.06  # 4 to 48 support rows
    window: float = 0.2  # one region of a larger table, with 64 to 128 bins


@dataclass
class Settings:
    """Train a backbone on synthetic tables into <output_dir>/checkpoint.safetensors. The same command resumes.

    usage: python -m tabbench.pretrain [key=value ...]
           torchrun --standalone --nproc-per-node=N -m tabbench.pretrain [key=value ...]

      output_dir         one folder per run
      backbone           histpfn, or tabpfn for the paper's architecture
      start              a checkpoint to go on from, or 'bundled'; unset, random weights
      seconds, steps     the budget of the whole run, which sets its schedule; the first to run out ends it.
                         With neither, 26 minutes. steps=0 only prints the validation losses
      stop_after         seconds after which this command saves and exits, for a job with a time limit
      save_every         seconds between saves: the most that a kill can lose
      learning_rate      Muon's peak rate; unset, it is lower for a warm start
      warmup_steps       steps over which the rate rises
      step_rows          rows per step and process; unset, it suits the device. A table has at most an eighth
      network.<size>     of a new network: width, heads, layers, hidden; bin_width for histpfn
      prior.<trait>      the share of tables that are: repeated, grouped, shifted, heavy_tails, interaction,
                         linear, nominal, correlated, blank, tiny, window
      validation_tables  tables per validation family; 0 skips validation
      seed               of the tables and of a new network
      device             auto, cpu, cuda or cuda:N
      compile            whether to compile histpfn's layers; unset, only on a GPU
    """

    output_dir: str = "outputs/pretrain"
    backbone: str = "histpfn"
    start: str | None = None
    seconds: float | None = None
    steps: int | None = None
    stop_after: float | None = None
    save_every: float = 60.0
    learning_rate: float | None = None
    warmup_steps: int = 100
    step_rows: int | None = None
    network: dict[str, int] = field(default_factory=dict)
    prior: Traits = field(default_factory=Traits)
    validation_tables: int = 16
    seed: int = 0
    device: str = "auto"
    compile: bool | None = None


_LOWEST = {
    "seconds": 0,
    "steps": 0,
    "stop_after": 0,
    "save_every": 0,
    "learning_rate": 0,
    "warmup_steps": 1,
    "step_rows": FEWEST_STEP_ROWS,
    "validation_tables": 0,
    "seed": 0,
}


def check(settings: Settings) -> None:
    """Refuse values that no run could use."""
    for name, lowest in _LOWEST.items():
        value = getattr(settings, name)
        if value is not None and not lowest <= value < math.inf:
            raise InputError(f"{name} must be a finite number of at least {lowest}, got {value}.")
    for name, share in asdict(settings.prior).items():
        if not 0 <= share <= 1:
            raise InputError(f"prior.{name} is a share and must be from 0 to 1, got {share}.")
    if settings.start is not None and settings.network:
        raise InputError("A warm start keeps its checkpoint's sizes. Remove either start or the network settings.")
    if settings.start == "bundled" and settings.backbone != "histpfn":
        raise InputError("The bundled weights are histpfn's. Use backbone=histpfn, or give start a checkpoint file.")
