"""How each backbone is trained on a table and asked about it. A recipe is the same on every device."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from tabbench.backbones.checkpoints import BACKBONES
from tabbench.errors import InputError, unknown

MODES = ("icl", "finetune", "scratch")
FEWEST_BINS = 12
WIDE_COLUMNS = 64  # past these, bin_rows grows with the columns


@dataclass(frozen=True)
class Recipe:
    # Prediction. Members take their region size and bin count from these lists in turn.
    members: int = 2  # at least one per support draw
    region_rows: tuple[int, ...] = (6200, 3300)  # most rows in one context; empty: a draw is never cut up
    bins: tuple[int, ...] = (96, 128)
    bin_rows: int = 1000  # a smaller draw gets fewer bins, in proportion; 0: never
    shuffle: bool = True  # members after the first reorder the columns and the classes, and flip the target
    half_precision: bool = True  # bfloat16, where the hardware has it
    pairs: int = 12  # most extra columns that each combine two of the table's; histpfn only
    merge_one_hot: bool = True
    merge_copies: bool = True
    match_level: bool = True  # of a regression target that is mostly one value, with a long tail

    # Training
    max_steps: int = 0
    max_splits: int | None = None
    step_rows: int | None = 2560  # most rows in one support/query split; None: all of them
    query_share: float = 0.2
    learning_rate: float = 7e-5
    weight_decay: float = 0.0
    warmup_steps: int = 5
    clip_norm: float | None = 1.0
    averaging: float = 0.9  # decay of the moving average of the weights that is checked and kept; 0: none

    # Early stopping
    held_share: float = 0.2
    check_every: int = 16  # splits
    patience: int = 2  # checks in a row that gain no more than min_gain
    min_gain: float = 0.0
    plateau_patience: int | None = None  # checks without a gain before the rate falls to a fifth, at least 2e-5
    start_competes: bool = True
    min_evidence: float = 1.0  # standard errors by which trained weights must beat the starting ones

    def for_draw(self, n_rows: int, n_columns: int, n_levels: int) -> Self:
        """The recipe for draws of this size, with enough bins to keep a category's `n_levels` apart.

        The bundled network saw 16 or 24 bins on small tables. Many nearly empty ones make it worse than a guess.
        """
        enough_rows = self.bin_rows * max(1, n_columns / WIDE_COLUMNS)
        if n_rows >= enough_rows:
            return self
        fewest = max(FEWEST_BINS, n_levels + 2)  # one is for missing cells, and one is spare
        return replace(self, bins=tuple(min(n, max(fewest, round(n * n_rows / enough_rows))) for n in self.bins))


# Training teaches the network what each column means in its place, so the order must stay. It also gains more from
# one context of all the rows than from two halves.
_TRAINED = Recipe(max_steps=80, region_rows=(12_288, 3300), shuffle=False)

# In the same time, many small steps teach a new network more than a few large ones. It has seen small contexts only.
_SCRATCH = Recipe(
    region_rows=(1700,),
    bins=(32,),
    bin_rows=0,
    shuffle=False,
    pairs=0,
    max_steps=320,
    step_rows=640,
    query_share=0.35,
    learning_rate=4e-4,
    averaging=0.95,
    check_every=40,
    start_competes=False,
)

_PAPER = Recipe(
    members=1,
    region_rows=(),
    shuffle=False,
    half_precision=False,
    merge_one_hot=False,
    merge_copies=False,
    match_level=False,
    max_steps=10**6,
    max_splits=300,
    step_rows=None,
    learning_rate=1e-5,
    warmup_steps=0,
    clip_norm=None,
    averaging=0.0,
    check_every=1,
    patience=40,
    min_gain=1e-4,
    plateau_patience=30,
    start_competes=False,
)

_RECIPES = {
    ("histpfn", "icl"): Recipe(),
    ("histpfn", "finetune"): _TRAINED,
    ("histpfn", "scratch"): _SCRATCH,
    ("tabpfn", "icl"): replace(_PAPER, max_steps=0),
    ("tabpfn", "finetune"): _PAPER,
    ("tabpfn", "scratch"): replace(_PAPER, learning_rate=1e-4, weight_decay=1e-5),
}

# The lowest value of each setting that has one above zero.
_LOWEST = {
    "members": 1,
    "region_rows": 100,
    "bins": 4,
    "max_splits": 1,
    "step_rows": 100,
    "check_every": 1,
    "patience": 1,
}
_SHARES = ("query_share", "held_share", "averaging")


def choose_recipe(backbone: str, mode: str, overrides: Mapping[str, Any] | None = None) -> Recipe:
    if backbone not in BACKBONES:
        raise unknown("backbone", backbone, BACKBONES)
    if mode not in MODES:
        raise unknown("mode", mode, MODES)
    kinds = {field.name: field.type for field in fields(Recipe)}
    changes = {name: _checked(name, value, kinds) for name, value in (overrides or {}).items()}
    recipe = replace(_RECIPES[backbone, mode], **changes)
    return replace(recipe, max_steps=0) if mode == "icl" else recipe


def _checked(name: str, value: Any, kinds: dict[str, Any]) -> Any:
    if name not in kinds:
        raise unknown("recipe setting", name, kinds)
    kind = kinds[name]
    if value is None and kind in (int | None, float | None):
        return None
    is_list = kind == tuple[int, ...]
    items = tuple(value) if is_list and isinstance(value, list | tuple) else (value,)
    allowed = bool if kind is bool else (int, float) if kind in (float, float | None) else int
    low, high = _LOWEST.get(name, 0), 1 if name in _SHARES else float("inf")
    if not all(isinstance(item, allowed) and low <= item < high for item in items) or (name == "bins" and not items):
        wanted = (
            "true or false" if kind is bool else f"a {'whole ' * (allowed is int)}number from {low} to below {high}"
        )
        raise InputError(f"recipe.{name} must be {wanted}, got {value!r}.")
    return items if is_list else value
