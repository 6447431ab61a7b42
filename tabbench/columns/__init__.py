"""Any table of features, and any target, as numbers. Every model reads its input through this package."""

from tabbench.columns.encoder import ColumnEncoder
from tabbench.columns.holdout import holdout
from tabbench.columns.limits import MAX_CLASSES, MAX_COLUMNS, MAX_ROWS
from tabbench.columns.targets import encode_classes, encode_values

__all__ = ["MAX_CLASSES", "MAX_COLUMNS", "MAX_ROWS", "ColumnEncoder", "encode_classes", "encode_values", "holdout"]
