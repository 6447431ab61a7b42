"""A loaded table, and the small description from which any process can load it."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tabbench.columns import encode_classes, encode_values
from tabbench.columns.cells import distinct_labels, label
from tabbench.columns.rules import in_value_order

TASKS = ("classification", "regression")
FILE_SUITE = "file"


@dataclass(frozen=True, eq=False)
class Table:
    suite: str
    name: str
    task: str
    features: pd.DataFrame
    target: pd.Series
    published: bool = False  # the benchmark's full table, so published scores apply
    groups: np.ndarray | None = None
    times: np.ndarray | None = None

    @cached_property
    def content_hash(self) -> str:
        """Changes with any value, and with the column names of a user's file only: mirrors respell the benchmark's."""
        names = list(self.features.columns) if self.suite == FILE_SUITE else []
        digest = hashlib.sha256(repr((self.task, names, self.groups is None, self.times is None)).encode())
        extras = [pd.Series(values) for values in (self.groups, self.times) if values is not None]
        for column in [*(column for _, column in self.features.items()), self.target, *extras]:
            if isinstance(column.dtype, pd.CategoricalDtype):
                digest.update(repr(column.cat.categories.tolist() if column.cat.ordered else "category").encode())
            elif column.dtype == object:
                column = column.map(label)
            digest.update(pd.util.hash_pandas_object(column, index=False).to_numpy().astype("<u8").tobytes())
        return digest.hexdigest()[:16]


@dataclass(frozen=True)
class TableSource(ABC):
    suite: str
    name: str

    @abstractmethod
    def load(self) -> Table: ...


def benchmark_table(source: TableSource, task: str, frame: pd.DataFrame, published: bool) -> Table:
    """A table from a frame whose last column is the target, in one form whichever file format it came through.

    Numbers become float64. Categories and classes become codes in the order of their labels, because a file's own
    order of categories differs between Parquet and ARFF.
    """
    columns = {}
    for name, column in frame.iloc[:, :-1].items():
        if column.dtype.kind in "iuf":
            columns[name] = column.to_numpy(np.float64, na_value=np.nan)
        else:
            places, texts = distinct_labels(column)
            labels = in_value_order({texts[place] for place in np.unique(places)} - {""})
            codes = pd.Index(labels).get_indexer(texts)[places]
            columns[name] = pd.Categorical.from_codes(codes, np.arange(len(labels)))
    target = frame.iloc[:, -1]
    values = encode_classes(target)[1].astype(np.int64) if task == "classification" else encode_values(target)
    return Table(source.suite, source.name, task, pd.DataFrame(columns), pd.Series(values, name="target"), published)
