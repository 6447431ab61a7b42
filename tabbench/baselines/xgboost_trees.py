"""XGBoost with the defaults of release 1.5, which gave the published scores."""

from typing import Any, ClassVar

import numpy as np
import xgboost

from tabbench.baselines.base import Classifier, Regressor, settings
from tabbench.baselines.trees import TreeBaseline


@settings
class _XGBoost(TreeBaseline):
    _library: ClassVar[type]

    n_estimators: int = 100
    learning_rate: float = 0.3
    max_depth: int = 6
    min_child_weight: float = 1.0
    gamma: float = 0.0
    subsample: float = 1.0
    colsample_bytree: float = 1.0
    colsample_bylevel: float = 1.0
    reg_alpha: float = 0.0
    reg_lambda: float = 1.0
    # Later releases bin the features ("hist") and start from the target's mean (None).
    tree_method: str = "exact"
    base_score: float | None = 0.5

    def _fit_model(self, x: np.ndarray, target: np.ndarray, arguments: dict[str, Any]) -> Any:
        return self._library(**arguments).fit(x, target)


@settings
class XGBoostClassifier(Classifier, _XGBoost):
    """100 boosted trees of depth 6 on one-hot categories."""

    _library = xgboost.XGBClassifier


@settings
class XGBoostRegressor(Regressor, _XGBoost):
    """100 boosted trees of depth 6 on one-hot categories."""

    _library = xgboost.XGBRegressor
