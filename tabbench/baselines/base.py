"""What every baseline shares: the way from a table to numbers, and from a model's output back to the target."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from tabbench.baselines.scaling import Gaussianiser, TargetScaler
from tabbench.columns import ColumnEncoder, encode_classes, encode_values
from tabbench.errors import InputError

# The fewest rows of a class that can give a fifth to early stopping.
SPLITTABLE_ROWS = 5


@dataclass_transform(kw_only_default=True, eq_default=False)
def settings[T](cls: type[T]) -> type[T]:
    """Makes the annotated attributes of a class, and of its bases, the arguments of its constructor."""
    return dataclass(kw_only=True, repr=False, eq=False)(cls)


@settings
class Baseline(BaseEstimator):
    """A concrete baseline joins a task (`Classifier` or `Regressor`) to a model that has `_fit` and `_predict`."""

    random_state: int | np.random.RandomState | None = 0

    def fit(self, X: Any, y: Any) -> Self:
        # `constant_` is set last, so that a fit that fails leaves no mix of the old model and the new columns.
        self.__dict__.pop("constant_", None)
        self.encoder_ = ColumnEncoder()
        x = self.encoder_.fit_transform(X)
        target = self._encode_target(y)
        if len(target) != len(x):
            raise InputError(f"X has {len(x)} rows and y has {len(target)}. Give one target for each row.")
        learnable = x.shape[1] > 0 and (target != target[0]).any()
        if learnable:
            self._fit(x, target)
        self.constant_ = None if learnable else self._average(target)
        return self

    @property
    def n_features_in_(self) -> int:
        return self.encoder_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.encoder_.feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _output(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "constant_")
        x = self.encoder_.transform(X)
        if self.constant_ is not None:
            return np.repeat(self.constant_[None], len(x), axis=0)
        output = np.asarray(self._predict(x), dtype=np.float64)
        if not np.isfinite(output).all():
            raise InputError(f"{type(self).__name__} diverged: its predictions are not finite. Lower learning_rate.")
        return output

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _encode_target(self, y: Any) -> np.ndarray:
        raise NotImplementedError

    def _average(self, target: np.ndarray) -> np.ndarray:
        """The best output for a row of which nothing is known."""
        raise NotImplementedError

    def _strata(self, target: np.ndarray) -> np.ndarray:
        """A code for each row, such that every code must be represented in training."""
        raise NotImplementedError

    def _fit(self, x: np.ndarray, target: np.ndarray) -> None:
        raise NotImplementedError

    def _predict(self, x: np.ndarray) -> np.ndarray:
        """Class probabilities, or values on the scale of the encoded target."""
        raise NotImplementedError


@settings
class Classifier(ClassifierMixin, Baseline):
    def predict_proba(self, X: Any) -> np.ndarray:
        probabilities = self._output(X)
        # Libraries that work in float32 give rows that sum to 1 only roughly.
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _encode_target(self, y: Any) -> np.ndarray:
        self.classes_, codes = encode_classes(y)
        return codes

    def _average(self, target: np.ndarray) -> np.ndarray:
        return np.bincount(target) / len(target)

    def _strata(self, target: np.ndarray) -> np.ndarray:
        return target


@settings
class Regressor(RegressorMixin, Baseline):
    transform_target: bool = False  # learn the target's normal scores instead of its values

    def predict(self, X: Any) -> np.ndarray:
        output = self._output(X)
        return self.target_scaler_.inverse_transform(output[:, None])[:, 0]

    def _encode_target(self, y: Any) -> np.ndarray:
        values = encode_values(y)[:, None]
        self.target_scaler_ = Gaussianiser(values) if self.transform_target else TargetScaler(values)
        return self.target_scaler_.transform(values)[:, 0]

    def _average(self, target: np.ndarray) -> np.ndarray:
        # The mean of normal scores would map back to the median, so the mean is taken in the target's own units.
        values = self.target_scaler_.inverse_transform(target[:, None])
        self.target_scaler_ = TargetScaler(values)
        return self.target_scaler_.transform(values).mean()

    def _strata(self, target: np.ndarray) -> np.ndarray:
        return np.zeros(len(target), dtype=int)
