"""Retrieval transformers for tables, and a harness that benchmarks them."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tabbench.retrieval import RetrievalClassifier, RetrievalRegressor

__all__ = ["RetrievalClassifier", "RetrievalRegressor"]


def __getattr__(name: str) -> Any:
    # The estimators import torch, which takes seconds that `--help` and the report should not pay.
    if name in __all__:
        from tabbench import retrieval

        return getattr(retrieval, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
