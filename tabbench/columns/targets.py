"""Targets as class codes or as numbers."""

from typing import Any

import numpy as np
import pandas as pd

from tabbench.columns.cells import BLANKS, distinct_labels, label, number
from tabbench.columns.limits import MAX_CLASSES
from tabbench.errors import InputError


def encode_classes(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, in the labels' own type, and each row's place among them."""
    column = _as_column(y)
    codes, found = pd.factorize(column)
    cells = list(found)
    empty = np.array([not label(cell) for cell in cells] + [True])
    _refuse_missing(empty[codes])

    if len({isinstance(cell, str) for cell in cells}) > 1:  # numbers cannot be sorted among text
        cells = [label(cell) for cell in cells]
    classes = np.asarray(found) if column.dtype.kind in "biuf" else pd.Series(cells).to_numpy()
    if classes.dtype.kind == "f" and (classes % 1).any() and not isinstance(column.dtype, pd.CategoricalDtype):
        raise InputError(
            f"Unknown label type: continuous. The target holds fractions such as {classes[classes % 1 != 0][0]}. "
            "Use regression, or give the classes as text."
        )
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"The target has {len(classes):,} classes and the limit is {MAX_CLASSES}. "
            "Merge the rare ones, or use regression if it is a quantity."
        )
    classes, ranks = np.unique(classes, return_inverse=True)
    return classes, ranks[codes]


def encode_values(y: Any) -> np.ndarray:
    """A regression target as finite float64 values."""
    column = _as_column(y)
    if column.dtype.kind in "biuf":
        values = column.to_numpy(np.float64, na_value=np.nan, copy=True)
    else:
        places, texts = distinct_labels(column)
        values = np.array([number(text) for text in texts])
        for place in np.unique(places[np.isnan(values)[places]]):
            if texts[place].lower() not in BLANKS:
                raise InputError(
                    f"A regression target must be numbers, and this one holds {texts[place]!r}. "
                    "Correct it, or use classification."
                )
        values = values[places]
    _refuse_missing(~np.isfinite(values))
    return values


def _refuse_missing(missing: np.ndarray) -> None:
    if missing.any():
        raise InputError(
            f"The target is missing (or NaN, or infinite) in {missing.sum():,} of {len(missing):,} rows. "
            "Remove those rows or fill them in."
        )


def _as_column(y: Any) -> pd.Series:
    """The wording of these errors is the one that scikit-learn's estimator checks look for."""
    if y is None:
        raise InputError("Fitting requires y to be passed, but the target y is None.")
    if not isinstance(y, pd.Series | pd.Categorical):
        y = np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)
        if y.ndim == 2 and y.shape[1] == 1:
            from sklearn.utils import column_or_1d

            y = column_or_1d(y, warn=True)
        if y.ndim != 1:
            raise InputError(f"y should be a 1d array, got shape {y.shape}. Fit one model for each target.")
    column = pd.Series(y).infer_objects()
    if column.dtype.kind == "c":
        raise InputError("Complex data not supported. The target must be real numbers or labels.")
    return column.astype(np.float32) if column.dtype == np.float16 else column
