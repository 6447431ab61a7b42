"""The retrieval models behind scikit-learn's interface."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from tabbench.backbones.checkpoints import checkpoint_path
from tabbench.backbones.weights import Network, load_checkpoint, new_network
from tabbench.columns import ColumnEncoder, encode_classes, encode_values
from tabbench.columns.holdout import group_codes, time_values
from tabbench.devices import resolve_device
from tabbench.errors import InputError
from tabbench.retrieval.model import Fitted, Predictor, fit_table_
from tabbench.retrieval.recipes import choose_recipe
from tabbench.retrieval.saving import read_model, write_model


class _RetrievalEstimator(BaseEstimator):
    """
    Parameters
    ----------
    mode : "finetune" trains the pretrained network on the table, "icl" uses it as it is, and "scratch" trains a new one
    retrieval : the most support rows in one draw, or None for all. If the training rows do not fit in one draw,
        predictions average ten draws, or enough to cover every row.
    backbone : "histpfn", which is bundled, or "tabpfn", the paper's
    checkpoint : a file of pretrained weights in place of the backbone's own
    device : "auto", "cpu", "cuda" or "cuda:N"
    random_state : fixes the support draws and the training
    recipe : settings that replace those of the backbone's `tabbench.retrieval.recipes.Recipe`

    Attributes
    ----------
    best_step_ : the training step whose weights were kept; 0 means the starting ones
    curve_ : a data frame of the loss on the held-back rows (`loss`) at each check (`step`)
    encoder_ : the fitted `tabbench.columns.ColumnEncoder`
    n_features_in_, feature_names_in_ : as in scikit-learn
    """

    def __init__(
        self,
        mode: str = "finetune",
        retrieval: int | None = 10_000,
        backbone: str = "histpfn",
        checkpoint: str | PathLike[str] | None = None,
        device: str = "auto",
        random_state: int | np.random.RandomState | None = 0,
        recipe: Mapping[str, Any] | None = None,
    ) -> None:
        self.mode = mode
        self.retrieval = retrieval
        self.backbone = backbone
        self.checkpoint = checkpoint
        self.device = device
        self.random_state = random_state
        self.recipe = recipe

    def fit(self, X: Any, y: Any, groups: Any = None, times: Any = None) -> Self:
        """Learn from a table of any dtypes.

        `groups` and `times` give one value per row. With them, training is checked on other groups or later rows.
        """
        recipe, device = choose_recipe(self.backbone, self.mode, self.recipe), resolve_device(self.device)
        encoder = ColumnEncoder()
        x = encoder.fit_transform(X)
        classes, y = encode_classes(y) if isinstance(self, ClassifierMixin) else (None, encode_values(y))
        for name, column in (("y", y), ("groups", groups), ("times", times)):
            if column is not None and len(column) != len(x):
                raise InputError(f"X has {len(x):,} rows and {name} has {len(column):,}. Give one value for each row.")
        fewest = 2 if classes is None else len(classes) + 1
        if self.retrieval is not None and not (isinstance(self.retrieval, Integral) and self.retrieval >= fewest):
            raise InputError(f"retrieval must be None or a whole number from {fewest} up, got {self.retrieval!r}.")

        seed = int(check_random_state(self.random_state).randint(2**31))
        if self.mode == "scratch":
            network = new_network(self.backbone, {}, seed)
        else:
            network, _ = load_checkpoint(checkpoint_path(self.backbone, self.checkpoint), self.backbone)
        fitted = fit_table_(
            network,
            x,
            y,
            levels=encoder.levels_,
            groups=None if groups is None else group_codes(groups),
            times=None if times is None else time_values(times),
            retrieval=self.retrieval,
            recipe=recipe,
            untrained_recipe=choose_recipe(self.backbone, "icl", self.recipe),
            device=device,
            seed=seed,
        )
        if self.mode == "scratch" and not fitted.history.best_step:
            raise InputError(
                f"Training from scratch took no usable step on {len(x):,} sample(s): it needs rows to hold back and "
                "at least one step. Use mode='icl'."
            )
        self._adopt(network.cpu(), encoder, fitted, classes)
        predictor = self._predictor()
        if classes is None and recipe.match_level:
            self._fitted = predictor.match_level(x, y, seed)
        return self

    def _adopt(self, network: Network, encoder: ColumnEncoder, fitted: Fitted, classes: np.ndarray | None) -> None:
        self._network, self.encoder_, self._fitted = network, encoder, fitted
        self._ready: tuple[str, Predictor] | None = None
        self.best_step_ = fitted.history.best_step
        self.curve_ = pd.DataFrame({"step": fitted.history.steps, "loss": fitted.history.losses})
        self.n_features_in_ = encoder.n_features_in_
        self.__dict__.pop("feature_names_in_", None)
        if hasattr(encoder, "feature_names_in_"):
            self.feature_names_in_ = encoder.feature_names_in_
        if classes is not None:
            self.classes_ = classes

    def _predictor(self) -> Predictor:
        check_is_fitted(self)
        if self._ready is None or self._ready[0] != self.device:
            self._ready = (self.device, Predictor(self._network, self._fitted, resolve_device(self.device)))
        return self._ready[1]

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model, training rows included, to one file that `tabbench.retrieval.load` reads."""
        check_is_fitted(self)
        settings = self.get_params()
        if isinstance(self.random_state, np.random.RandomState):
            settings["random_state"] = None
        state = {
            "settings": settings,
            "encoder": self.encoder_.to_dict(),
            "fitted": self._fitted,
            "classes": getattr(self, "classes_", None),
        }
        write_model(Path(path), self._network, state)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves out the encoded support, which is large and belongs to one device."""
        state = dict(super().__getstate__())
        if "_ready" in state:
            state["_ready"] = None
        return state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class RetrievalClassifier(ClassifierMixin, _RetrievalEstimator):
    """Predicts a row's class by attending to labelled training rows.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> RetrievalClassifier(mode="icl").fit(X[::2], y[::2]).predict(X[[1, 51, 101]]).tolist()
    [0, 1, 2]
    """

    __doc__ += _RetrievalEstimator.__doc__ or ""

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities (rows, classes), in the order of `classes_`."""
        return self._predictor().probabilities(self.encoder_.transform(X))

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


def _has_quantiles(estimator: _RetrievalEstimator) -> bool:
    if estimator.backbone == "tabpfn":
        raise AttributeError("The tabpfn backbone predicts one value and no quantiles. Use backbone=histpfn.")
    return True


class RetrievalRegressor(RegressorMixin, _RetrievalEstimator):
    """Predicts a row's value, and quantiles of it, by attending to labelled training rows.

    >>> X = np.linspace(0, 10, 200)[:, None]
    >>> RetrievalRegressor(mode="icl").fit(X, 2 * X[:, 0]).predict([[4.0]]).round().tolist()
    [8.0]
    """

    __doc__ += _RetrievalEstimator.__doc__ or ""

    def predict(self, X: Any) -> np.ndarray:
        """The expected value."""
        return self._predictor().values(self.encoder_.transform(X))

    @available_if(_has_quantiles)
    def predict_quantiles(self, X: Any, quantiles: Sequence[float] = (0.1, 0.5, 0.9)) -> np.ndarray:
        """An array (rows, quantiles). A higher quantile is never below a lower one."""
        return self.predict_with_quantiles(X, quantiles)[1]

    @available_if(_has_quantiles)
    def predict_with_quantiles(self, X: Any, quantiles: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
        """The results of `predict` and of `predict_quantiles`, for the cost of one."""
        levels = np.asarray(quantiles, dtype=float)
        if levels.ndim != 1 or not ((levels > 0) & (levels < 1)).all():
            raise InputError(f"quantiles must be a list of numbers between 0 and 1, got {quantiles!r}.")
        return self._predictor().values_and_quantiles(self.encoder_.transform(X), levels)


def load(path: str | PathLike[str], device: str = "auto") -> RetrievalClassifier | RetrievalRegressor:
    """The estimator that `save` wrote, on any device."""
    network, state = read_model(Path(path))
    kind = RetrievalRegressor if state["classes"] is None else RetrievalClassifier
    estimator = kind(**{**state["settings"], "device": device})
    estimator._adopt(network, ColumnEncoder.from_dict(state["encoder"]), state["fitted"], state["classes"])
    return estimator
