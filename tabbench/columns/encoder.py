"""A table of any dtypes as one float64 matrix, by rules learned from the training rows."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from tabbench.columns.cells import find_column
from tabbench.columns.limits import check_size
from tabbench.columns.rules import RULES, Categories, Rule, choose_rule
from tabbench.errors import InputError

# The key in a frame's `attrs` under which the file reader notes how the file wrote its numbers and dates.
SPELLING = "tabbench.spelling"


@dataclass
class _Source:
    """One input column that is used."""

    place: int
    rule: Rule
    outputs: list[int]  # those of the rule's output columns that varied in training


class ColumnEncoder:
    """Encodes a data frame, an array or nested lists. NaN marks a missing, infinite or unseen value.

    Numbers keep their values, categories become codes in the order of their labels, a date becomes up to five
    numbers, and free text the presence of its common words. Columns that do not vary in training are dropped.

    >>> encoder = ColumnEncoder().fit(pd.DataFrame({"size": [1.5, 3.0], "city": ["Rome", "Oslo"]}))
    >>> encoder.transform(pd.DataFrame({"City": ["Rome", "Lima"], "size": ["2", None]})).tolist()
    [[2.0, 1.0], [nan, nan]]

    Attributes
    ----------
    categorical_, levels_ : per output column, whether it is a category and how many codes it has (0 for numbers)
    n_features_in_, feature_names_in_ : as in scikit-learn
    spelling_ : the training file's way of writing values, kept so that a later file can be read alike
    """

    def fit(self, X: Any) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any) -> np.ndarray:
        frame = _as_frame(X)
        check_size(*frame.shape)
        names = [str(name) for name in frame.columns]
        if repeated := sorted(set(pd.Index(names)[pd.Index(names).duplicated()])):
            raise InputError(f"Several columns are named {repeated[0]!r}. Give each its own name.")
        sources, blocks = [], []
        for place, (_, column) in enumerate(frame.items()):
            rule = choose_rule(column)
            block = rule.read(column, names[place])
            varies = (block != block[0]).any(axis=0) & ~np.isnan(block).all(axis=0)
            if varies.any():
                sources.append(_Source(place, rule, np.flatnonzero(varies).tolist()))
                blocks.append(block[:, varies])
        self._remember(names, all(isinstance(name, str) for name in frame.columns), sources)
        self.spelling_ = frame.attrs.get(SPELLING, {})
        return _side_by_side(blocks, len(frame))

    def transform(self, X: Any) -> np.ndarray:
        frame = _as_frame(X)
        places = self.places([str(name) for name in frame.columns])
        columns = [column for _, column in frame.items()]
        blocks = [
            source.rule.read(columns[place], self.names[source.place])[:, source.outputs]
            for source, place in zip(self._sources, places, strict=True)
        ]
        return _side_by_side(blocks, len(frame))

    def kinds(self) -> dict[str, str]:
        """Whether each column that is used was read as a "number", a "date" or "text"."""
        return {self.names[source.place]: source.rule.kind for source in self._sources}

    def to_dict(self) -> dict[str, Any]:
        """The fitted state, in JSON's types."""
        sources = [{**asdict(source), "kind": type(source.rule).__name__} for source in self._sources]
        named = hasattr(self, "feature_names_in_")
        return {"names": self.names, "named": named, "sources": sources, "spelling": self.spelling_}

    @classmethod
    def from_dict(cls, state: dict[str, Any]) -> Self:
        sources = [
            _Source(each["place"], RULES[each["kind"]](**each["rule"]), each["outputs"]) for each in state["sources"]
        ]
        encoder = cls()
        encoder._remember(state["names"], state["named"], sources)
        encoder.spelling_ = state.get("spelling", {})
        return encoder

    def _remember(self, names: list[str], named: bool, sources: list[_Source]) -> None:
        self.names, self._sources = names, sources
        self.n_features_in_ = len(names)
        vars(self).pop("feature_names_in_", None)
        if named:
            self.feature_names_in_ = np.array(names, dtype=object)
        rules = [source.rule for source in sources for _ in source.outputs]
        self.levels_ = np.array([len(rule.labels) if isinstance(rule, Categories) else 0 for rule in rules], dtype=int)
        self.categorical_ = self.levels_ > 0

    def places(self, names: list[str]) -> list[int]:
        """Where each used column stands in a new table: by name when both tables have names, else by position."""
        unnamed = _is_numbering(names) or _is_numbering(self.names)
        if names == self.names or (unnamed and set(names) != set(self.names)):
            if len(names) != self.n_features_in_:
                raise InputError(
                    f"X has {len(names)} features, but ColumnEncoder is expecting {self.n_features_in_} features "
                    "as input. Pass the columns that it was trained on."
                )
            return [source.place for source in self._sources]
        wanted = [self.names[source.place] for source in self._sources]
        # A column with the exact name of one training column never stands in for another.
        trained = set(self.names)
        places = [
            find_column(name, [each if each == name or each not in trained else "\0" for each in names])
            for name in wanted
        ]
        if missing := [repr(name) for name, place in zip(wanted, places, strict=True) if place is None]:
            raise InputError(f"Columns used in training are missing: {', '.join(missing)}. Add them, even if empty.")
        return [place for place in places if place is not None]


def _is_numbering(names: list[str]) -> bool:
    return all(name == str(place) for place, name in enumerate(names))


def _side_by_side(blocks: list[np.ndarray], n_rows: int) -> np.ndarray:
    return np.hstack(blocks) if blocks else np.empty((n_rows, 0))


def _as_frame(X: Any) -> pd.DataFrame:
    """The wording of these errors is the one that scikit-learn's estimator checks look for."""
    if hasattr(X, "toarray"):
        raise InputError("A sparse matrix is not supported. Convert it with X.toarray().")
    if hasattr(X, "to_pandas"):  # polars and Arrow
        X = X.to_pandas()
    if not isinstance(X, pd.DataFrame):
        # Left to itself, NumPy would turn every cell of a list that holds some text into text.
        array = np.array(X, dtype=object) if isinstance(X, list | tuple) else np.asarray(X)
        if array.ndim != 2:
            raise InputError(
                f"Expected a 2D table with rows of equal length, got {array.ndim}D input. Reshape your data with "
                "X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
            )
        X = pd.DataFrame(array, copy=False)
    for count, unit in zip(X.shape, ("sample", "feature"), strict=True):
        if count == 0:
            raise InputError(f"The table has 0 {unit}(s) (shape={X.shape}) while a minimum of 1 is required.")
    kinds = {dtype.kind for dtype in X.dtypes}
    if "c" in kinds:
        raise InputError("Complex data not supported. Split each complex column into its real and imaginary parts.")
    return X
