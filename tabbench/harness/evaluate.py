"""One run: fit on the training rows, then score the validation and the test rows."""

import inspect
import platform
import sys
import time
from contextlib import suppress
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics

from tabbench.columns import ColumnEncoder, encode_classes, encode_values
from tabbench.data import Table, TableSource, split
from tabbench.errors import InputError
from tabbench.harness.estimators import build, without_foreign
from tabbench.harness.methods import content_hash
from tabbench.harness.plan import Run

# The rarer levels of a category share the last of its one-hot columns.
MAX_ONE_HOT = 32
# Enough test rows to measure an interval's cover within a point, without predicting all of them twice.
COVER_ROWS = 2000

Scores = dict[str, float | None]


class Evaluation:
    """Building it loads the table and the model's code, which no run's seconds or time limit should count."""

    def __init__(self, run: Run, device: str) -> None:
        self.run = run
        self.table, self.target = _load(run.table.source)
        if self.table.content_hash != run.table.content_hash:
            raise InputError(f"The table {self.table.name} changed after the command started. Repeat the command.")
        self._check_files()
        target = run.method.targets[run.table.task]
        arguments = without_foreign(run.arguments(), target, run.method.targets.values())
        self.estimator = build(target, arguments, run.seed, device)

    def _check_files(self) -> None:
        for path, planned in self.run.method.files.items():
            if content_hash(path) != planned:
                raise InputError(f"{path} changed after the command started. Repeat the command.")

    def scores(self) -> Scores:
        run, table, estimator = self.run, self.table, self.estimator
        train, val, test = _split(run.table.source, run.fold, run.table.train_rows)
        named = inspect.signature(estimator.fit).parameters
        extras = {key: rows[train] for key in ("groups", "times") if (rows := getattr(table, key)) is not None}
        y = self.target[train]
        if table.task == "classification":
            # Some libraries refuse labels with a gap, which a class that is absent from training would leave.
            classes, y = np.unique(y, return_inverse=True)
        # An estimator without a random_state draws from NumPy's global generator.
        np.random.seed(run.seed)

        started = time.perf_counter()
        features = table.features.iloc[train]
        prepare = (lambda frame: frame) if run.method.raw_input else _as_numbers(features)
        estimator.fit(prepare(features), y, **{key: rows for key, rows in extras.items() if key in named})
        scores: Scores = {"fit_seconds": time.perf_counter() - started}

        predict_seconds = 0.0
        for part, rows in (("val", val), ("test", test)):
            started = time.perf_counter()
            predicted, probabilities = self._predict(prepare(table.features.iloc[rows]))
            predict_seconds += time.perf_counter() - started
            if table.task == "classification":
                values = classification_scores(
                    self.target[rows], classes[predicted.astype(int)], probabilities, classes
                )
            else:
                values = regression_scores(self.target[rows], predicted)
            scores |= {f"{part}_{name}": value for name, value in values.items()}
        if table.task == "regression" and hasattr(estimator, "predict_quantiles"):
            rows = test[:COVER_ROWS]
            low, high = estimator.predict_quantiles(prepare(table.features.iloc[rows]), [0.1, 0.9]).T
            scores["test_cover"] = float(np.mean((low <= self.target[rows]) & (self.target[rows] <= high)))
        self._check_files()
        return scores | {"predict_seconds": predict_seconds}

    def _predict(self, features: pd.DataFrame) -> tuple[np.ndarray, np.ndarray | None]:
        probabilities = None
        if self.table.task == "classification" and hasattr(self.estimator, "predict_proba"):
            probabilities = np.asarray(self.estimator.predict_proba(features), dtype=np.float64)
            # Ours predict the likeliest class, at a cost worth paying once. Others may have a threshold of their own.
            if self.run.method.own:
                return probabilities.argmax(axis=1), probabilities
        return np.asarray(self.estimator.predict(features)).reshape(len(features)), probabilities


def classification_scores(
    truth: np.ndarray, predicted: np.ndarray, probabilities: np.ndarray | None, classes: np.ndarray
) -> Scores:
    """Accuracy, log loss, and ROC AUC (one class against the rest, averaged). `classes` names the columns."""
    scores: Scores = {"score": float(np.mean(truth == predicted)), "loss": None, "auc": None}
    if probabilities is None:
        return scores
    if not np.isfinite(probabilities).all():
        raise ValueError("The model's probabilities are not all finite.")
    full = np.zeros((len(truth), max(truth.max(), classes.max()) + 1))
    full[:, classes] = probabilities
    scores["loss"] = float(-np.log(full[np.arange(len(truth)), truth].clip(np.finfo(float).eps, 1)).mean())
    present = np.unique(truth)
    if len(present) > 1:
        against_rest = present[1:] if full.shape[1] == 2 else present
        scores["auc"] = float(np.mean([metrics.roc_auc_score(truth == each, full[:, each]) for each in against_rest]))
    return scores


def regression_scores(truth: np.ndarray, predicted: np.ndarray) -> Scores:
    if len(truth) < 2:
        raise InputError("R² needs at least two validation and two test rows. Use a larger table.")
    predicted = predicted.astype(np.float64)
    return {
        "score": float(metrics.r2_score(truth, predicted)),
        "loss": float(metrics.root_mean_squared_error(truth, predicted)),
    }


@lru_cache(maxsize=1)
def _load(source: TableSource) -> tuple[Table, np.ndarray]:
    table = source.load()
    return table, encode_classes(table.target)[1] if table.task == "classification" else encode_values(table.target)


@lru_cache(maxsize=5)
def _split(source: TableSource, fold: int, train_rows: int | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return split(_load(source)[0], fold, train_rows)


def _as_numbers(train: pd.DataFrame) -> Any:
    """A function that gives what any estimator takes: finite numbers. It is learned from the training rows."""
    if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in train.dtypes):
        medians = train.where(np.isfinite(train)).median().fillna(0)
        return lambda frame: (
            frame if (finite := np.isfinite(frame)).all(axis=None) else frame.where(finite).fillna(medians)
        )
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.preprocessing import OneHotEncoder

    encoder = ColumnEncoder()
    codes = encoder.fit_transform(train)
    one_hot = OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=MAX_ONE_HOT, sparse_output=False)
    columns = make_column_transformer((one_hot, encoder.categorical_), remainder=SimpleImputer(strategy="median")).fit(
        codes
    )
    return lambda frame: columns.transform(encoder.transform(frame))


def environment() -> dict[str, Any]:
    """The hardware and the libraries behind a result."""
    torch = sys.modules.get("torch")
    libraries = {name: getattr(sys.modules.get(name), "__version__", None) for name in _LIBRARIES}
    return {
        "hardware": {
            "cpu": _processor(),
            "gpu": torch.cuda.get_device_name() if torch and torch.cuda.is_initialized() else None,
        },
        "versions": {"python": platform.python_version(), "tabbench": _own_version()}
        | {name: str(version) for name, version in libraries.items() if version},
    }


_LIBRARIES = ("numpy", "pandas", "sklearn", "torch", "xgboost", "catboost")


@cache
def _own_version() -> str:
    return metadata.version("tabbench")


@cache
def _processor() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.machine()
