"""scikit-learn's random forest, gradient boosting and histogram gradient boosting.

The defaults are those of the release that gave the published scores, and do not follow later ones.
"""

from typing import Any, ClassVar

import numpy as np
from sklearn import ensemble

from tabbench.baselines.base import SPLITTABLE_ROWS, Classifier, Regressor, settings
from tabbench.baselines.trees import TreeBaseline, thread_limit


@settings
class _ExactTrees(TreeBaseline):
    _reads_missing = False

    n_estimators: int = 100
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_impurity_decrease: float = 0.0
    max_leaf_nodes: int | None = None


@settings
class _RandomForest(_ExactTrees):
    _library: ClassVar[type]

    max_depth: int | None = None
    bootstrap: bool = True

    def _fit_model(self, x: np.ndarray, target: np.ndarray, arguments: dict[str, Any]) -> Any:
        forest = self._library(**arguments, n_jobs=thread_limit()).fit(x, target)
        # Threads would add up the trees' predictions in a different order each time.
        return forest.set_params(n_jobs=1)


@settings
class RandomForestClassifier(Classifier, _RandomForest):
    """100 fully grown trees on one-hot categories."""

    _library = ensemble.RandomForestClassifier

    criterion: str = "gini"
    max_features: str | float | None = "sqrt"


@settings
class RandomForestRegressor(Regressor, _RandomForest):
    """100 fully grown trees on one-hot categories."""

    _library = ensemble.RandomForestRegressor

    criterion: str = "squared_error"
    max_features: str | float | None = None


@settings
class _GradientBoosting(_ExactTrees):
    _library: ClassVar[type]

    learning_rate: float = 0.1
    max_depth: int | None = 3
    subsample: float = 1.0
    n_iter_no_change: int | None = None
    validation_fraction: float = 0.1

    def _fit_model(self, x: np.ndarray, target: np.ndarray, arguments: dict[str, Any]) -> Any:
        strata = self._strata(target)
        if arguments["loss"] == "exponential" and strata.max() > 1:
            # That loss exists for two classes only, and the search draws it whatever the table.
            arguments["loss"] = "log_loss"
        rows = slice(None) if self.n_iter_no_change is None else _splittable(strata, self.validation_fraction)
        return self._library(**arguments).fit(x[rows], target[rows])


@settings
class GradientBoostingClassifier(Classifier, _GradientBoosting):
    """100 boosted trees of depth 3 on one-hot categories."""

    _library = ensemble.GradientBoostingClassifier

    loss: str = "log_loss"


@settings
class GradientBoostingRegressor(Regressor, _GradientBoosting):
    """100 boosted trees of depth 3 on one-hot categories."""

    _library = ensemble.GradientBoostingRegressor

    loss: str = "squared_error"


@settings
class _HistGradientBoosting(TreeBaseline):
    _library: ClassVar[type]
    _categories = "codes"

    max_iter: int = 100
    learning_rate: float = 0.1
    max_leaf_nodes: int | None = 31
    max_depth: int | None = None
    min_samples_leaf: int = 20
    early_stopping: bool | str = "auto"  # on above 10,000 rows
    n_iter_no_change: int = 10
    validation_fraction: float = 0.1

    def _fit_model(self, x: np.ndarray, target: np.ndarray, arguments: dict[str, Any]) -> Any:
        stops_early = len(x) > 10_000 if self.early_stopping == "auto" else self.early_stopping
        rows = _splittable(self._strata(target), self.validation_fraction) if stops_early else slice(None)
        # The library fails on a column that is empty in the rows that it bins: its training part, and 200,000 at most.
        present = (~np.isnan(x)).sum(axis=0)
        x[:, present < min(len(x), max(10, len(x) // 10_000))] = 0
        categorical = np.flatnonzero(self.inputs_.levels[self.inputs_.kept])
        model = self._library(**arguments, categorical_features=categorical if len(categorical) else None)
        return model.fit(x[rows], target[rows])


@settings
class HistGradientBoostingClassifier(Classifier, _HistGradientBoosting):
    """100 boosted trees on binned numbers, with native categories."""

    _library = ensemble.HistGradientBoostingClassifier


@settings
class HistGradientBoostingRegressor(Regressor, _HistGradientBoosting):
    """100 boosted trees on binned numbers, with native categories."""

    _library = ensemble.HistGradientBoostingRegressor

    loss: str = "squared_error"


def _splittable(strata: np.ndarray, fraction: float) -> np.ndarray:
    """Every row, repeated where its class is too rare for the library's stratified early-stopping split."""
    counts = np.bincount(strata)
    # The held-back part needs room for a row of each class.
    fewest = SPLITTABLE_ROWS if fraction * len(strata) >= len(counts) else max(SPLITTABLE_ROWS, 1 / fraction)
    return np.repeat(np.arange(len(strata)), np.ceil(fewest / counts).astype(int)[strata])
