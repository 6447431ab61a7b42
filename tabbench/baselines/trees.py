"""What the tree baselines share: their inputs, and the way to a library's own estimator."""

from dataclasses import fields
from typing import Any, ClassVar, Literal

import numpy as np
from threadpoolctl import threadpool_info

from tabbench.baselines.base import Baseline, Classifier, settings
from tabbench.baselines.scaling import SplitPreserver

# A category with more levels than this is too wide to one-hot encode. The benchmark's have at most 20.
MANY_LEVELS = 64


class LevelMeans:
    """Replaces a category's code by the smoothed mean target of its training rows.

    `outcomes` holds one column for each mean: the regression target, or the indicators of classes.
    """

    PRIOR_ROWS = 5
    FOLDS = 5

    def __init__(self, levels: int) -> None:
        self.levels = levels

    def fit_transform(self, codes: np.ndarray, outcomes: np.ndarray, seed: int) -> np.ndarray:
        places = self._places(codes)
        outcomes = outcomes - outcomes.mean(axis=0)
        self.means = self._means(places, outcomes)
        # A training row's own target must stay out of its feature, or the trees would learn to read it there.
        folds = np.random.default_rng(seed).permutation(len(codes)) % self.FOLDS
        crossed = np.empty_like(outcomes)
        for fold in range(self.FOLDS):
            inside = folds == fold
            crossed[inside] = self._means(places[~inside], outcomes[~inside])[places[inside]]
        return crossed

    def transform(self, codes: np.ndarray) -> np.ndarray:
        return self.means[self._places(codes)]

    def _places(self, codes: np.ndarray) -> np.ndarray:
        return np.nan_to_num(codes, nan=self.levels).astype(int)

    def _means(self, places: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
        sums = np.zeros((self.levels + 1, outcomes.shape[1]))
        np.add.at(sums, places, outcomes)
        return sums / (np.bincount(places, minlength=self.levels + 1)[:, None] + self.PRIOR_ROWS)


class TreeInputs:
    """Encoded columns -> float32: the one-hot columns, the columns kept in place, level means, missing flags."""

    def __init__(self, levels: np.ndarray, one_hot: bool, impute: bool) -> None:
        self.levels, self.impute = levels, impute
        self.averaged = levels > MANY_LEVELS
        self.expanded = (levels > 0) & ~self.averaged & one_hot
        self.kept = ~self.expanded & ~self.averaged

    def fit_transform(self, x: np.ndarray, outcomes: np.ndarray, seed: int) -> np.ndarray:
        self.preserver = SplitPreserver(x[:, self.kept])
        kept = self.preserver.transform(x[:, self.kept])
        self.medians = np.nanmedian(kept, axis=0) if self.impute and kept.size else None
        self.flagged = np.isnan(kept).any(axis=0) & self.impute
        self.level_means = {index: LevelMeans(self.levels[index]) for index in np.flatnonzero(self.averaged)}
        means = [each.fit_transform(x[:, index], outcomes, seed) for index, each in self.level_means.items()]
        return self._join(x, kept, means)

    def transform(self, x: np.ndarray) -> np.ndarray:
        means = [each.transform(x[:, index]) for index, each in self.level_means.items()]
        return self._join(x, self.preserver.transform(x[:, self.kept]), means)

    def _join(self, x: np.ndarray, kept: np.ndarray, means: list[np.ndarray]) -> np.ndarray:
        one_hot = [x[:, [index]] == np.arange(self.levels[index]) for index in np.flatnonzero(self.expanded)]
        missing = np.isnan(kept)
        if self.medians is not None:
            kept = np.where(missing, self.medians, kept)
        return np.hstack([*one_hot, kept, *means, missing[:, self.flagged]], dtype=np.float32)


@settings
class TreeBaseline(Baseline):
    """After `fit`, `model_` is the library's estimator. Arguments keep that library's names and meanings."""

    _categories: ClassVar[Literal["one_hot", "codes"]] = "one_hot"
    _reads_missing: ClassVar[bool] = True

    def _fit_model(self, x: np.ndarray, target: np.ndarray, arguments: dict[str, Any]) -> Any:
        raise NotImplementedError

    def _fit(self, x: np.ndarray, target: np.ndarray) -> None:
        arguments = {field.name: getattr(self, field.name) for field in fields(self)}
        arguments.pop("transform_target", None)
        arguments["random_state"] = seed = self._seed()
        self.inputs_ = TreeInputs(self.encoder_.levels_, self._categories == "one_hot", not self._reads_missing)
        self.model_ = self._fit_model(self.inputs_.fit_transform(x, self._outcomes(target), seed), target, arguments)

    def _outcomes(self, target: np.ndarray) -> np.ndarray:
        """What `LevelMeans` averages: the target, or the indicators of the commonest classes (one of two)."""
        if not isinstance(self, Classifier):
            return target[:, None]
        counts = np.bincount(target)
        commonest = np.argsort(-counts, kind="stable")[: 1 if len(counts) == 2 else 10]
        return (target[:, None] == commonest).astype(float)

    def _predict(self, x: np.ndarray, **options: Any) -> np.ndarray:
        method = self.model_.predict_proba if isinstance(self, Classifier) else self.model_.predict
        return method(self.inputs_.transform(x), **options)


def thread_limit() -> int:
    """The process's limit, for the libraries that would otherwise ignore it."""
    pools = threadpool_info()
    return min((pool["num_threads"] for pool in pools if pool["user_api"] == "openmp"), default=1)
