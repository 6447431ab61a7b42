"""The benchmark's trees and neural networks, behind scikit-learn's interface."""

from importlib import import_module
from typing import Any

# A model's module is imported on first use, so that a forest pays for neither torch nor xgboost.
_MODULES = {
    f"{model}{task}": module
    for model, module in {
        "RandomForest": "sklearn_trees",
        "GradientBoosting": "sklearn_trees",
        "HistGradientBoosting": "sklearn_trees",
        "XGBoost": "xgboost_trees",
        "CatBoost": "catboost_trees",
        "MLP": "mlp",
        "ResNet": "resnet",
        "FTTransformer": "ft_transformer",
        "SAINT": "saint",
    }.items()
    for task in ("Classifier", "Regressor")
}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
