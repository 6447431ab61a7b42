"""CatBoost at its own defaults, with category codes as numbers. It is an optional extra."""

from typing import Any, ClassVar

import numpy as np

from tabbench.baselines.base import Classifier, Regressor, settings
from tabbench.baselines.trees import TreeBaseline, thread_limit
from tabbench.errors import InputError

try:
    import catboost
except ModuleNotFoundError as error:
    raise InputError("CatBoost is an optional extra and is not installed. Run: pip install catboost") from error


@settings
class _CatBoost(TreeBaseline):
    _library: ClassVar[type]
    _categories = "codes"

    # None leaves the choice to CatBoost, which sets the learning rate from the table's size.
    iterations: int | None = None
    learning_rate: float | None = None
    depth: int | None = None
    l2_leaf_reg: float | None = None

    def _fit_model(self, x: np.ndarray, target: np.ndarray, arguments: dict[str, Any]) -> Any:
        model = self._library(**arguments, thread_count=thread_limit(), allow_writing_files=False, silent=True)
        return model.fit(x, target)

    def _predict(self, x: np.ndarray, **options: Any) -> np.ndarray:
        return super()._predict(x, thread_count=thread_limit())


@settings
class CatBoostClassifier(Classifier, _CatBoost):
    """1000 boosted symmetric trees."""

    _library = catboost.CatBoostClassifier


@settings
class CatBoostRegressor(Regressor, _CatBoost):
    """1000 boosted symmetric trees."""

    _library = catboost.CatBoostRegressor
