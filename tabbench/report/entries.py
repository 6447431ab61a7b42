"""What a report compares (entries), and what it compares them on (cases)."""

from collections.abc import Iterable
from typing import NamedTuple

PROTOCOL_ROWS = 10_000
SUITES = ("mixed_classification", "numerical_classification", "mixed_regression", "numerical_regression")
# Its identifier columns give the label away: one nearest neighbour on two of them scores 0.93.
LEAKY_TABLE = "eye_movements"
METRICS = {"classification": "accuracy", "regression": "R²"}

RETRIEVAL_MODELS = {"scratch": "Scratch", "icl": "In-context", "finetune": "Fine-tuned"}
PAPER_BASELINES = {
    "xgboost": "XGBoost",
    "gradient_boosting": "Gradient boosting",
    "random_forest": "Random forest",
    "ft_transformer": "FT-Transformer",
    "saint": "SAINT",
    "resnet": "ResNet",
    "mlp": "MLP",
}
TITLES = RETRIEVAL_MODELS | {"catboost": "CatBoost", "hist_gradient_boosting": "Hist. boosting"} | PAPER_BASELINES

MEASURED, REFERENCE, PUBLISHED = "measured", "reference", "published"


class Group(NamedTuple):
    """Cases that may be averaged together."""

    collection: str  # "benchmark" for the paper's four suites, else the suite
    task: str
    train_rows: int  # 0 for no cap

    @property
    def usual(self) -> bool:
        """Whether the cap on training rows is the collection's default."""
        return self.train_rows == (0 if self.collection == "file" else PROTOCOL_ROWS)

    @property
    def title(self) -> str:
        owner = {"benchmark": "", "file": ", files"}.get(self.collection, f", {self.collection} suite")
        return self.task.capitalize() + owner + ("" if self.usual else f", {self.cap}")

    @property
    def slug(self) -> str:
        cap = "" if self.usual else f"_{self.train_rows or 'all'}_rows"
        return f"{self.collection}_{self.task}".removeprefix("benchmark_") + cap

    @property
    def cap(self) -> str:
        return f"up to {self.train_rows:,} training rows" if self.train_rows else "no cap on training rows"


class Case(NamedTuple):
    """One table's content under one cap on training rows. Scores are comparable only within a case."""

    suite: str
    dataset: str
    task: str
    train_rows: int
    table_hash: str
    published: bool
    n_folds: int

    @property
    def key(self) -> tuple[str, str]:
        return self.suite, self.dataset

    @property
    def group(self) -> Group:
        return Group("benchmark" if self.suite in SUITES else self.suite, self.task, self.train_rows)

    @property
    def as_published(self) -> bool:
        """Whether published scores and bounds apply: the full table, split as the protocol says."""
        return self.published and self.train_rows == PROTOCOL_ROWS

    @property
    def partial(self) -> bool:
        return self.suite in SUITES and not self.published

    @property
    def leaks(self) -> bool:
        return self.suite != "file" and self.dataset == LEAKY_TABLE

    @property
    def name(self) -> str:
        return self.dataset + (" (partial)" if self.partial else "")

    @property
    def title(self) -> str:
        return f"{self.suite}/{self.name}" + ("" if self.group.usual else f", {self.group.cap}")


class Entry(NamedTuple):
    """One line of a comparison: a method at its default settings, or after its search."""

    name: str
    method: str
    model: str
    backbone: str = ""
    retrieval: str = ""
    source: str = MEASURED
    searched: bool = False

    @property
    def label(self) -> str:
        return self.name + (", searched" if self.searched else "")

    @property
    def retrieves(self) -> bool:
        return self.model in RETRIEVAL_MODELS

    @property
    def variant(self) -> tuple[str, str]:
        return self.model, self.retrieval

    @property
    def size(self) -> float:
        """The most support rows in one draw."""
        digits = self.retrieval.replace("k", "000")
        return float(digits) if digits.isdigit() else float("inf")


def display_name(method: str, model: str, retrieval: str) -> str:
    """`icl retrieval=1k backbone=tabpfn` as "In-context 1k, backbone=tabpfn". A name that the user gave is kept."""
    first, *settings = method.split(" ")
    if first != model or model not in TITLES or not all("=" in word for word in settings[:1]):
        return method
    others = " ".join(word for word in settings if not word.startswith(("retrieval=", "retrieval.size=")))
    return f"{TITLES[model]} {retrieval}".strip() + (f", {others}" if others else "")


def in_order(entries: Iterable[Entry]) -> list[Entry]:
    """The paper's order: scratch, in-context, fine-tuned, then trees, neural networks and anything else."""
    places = {model: place for place, model in enumerate(TITLES)}
    return sorted(entries, key=lambda entry: (places.get(entry.model, len(places)), entry.size, entry))
