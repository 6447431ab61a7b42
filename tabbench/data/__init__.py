"""Tables (the benchmark's, the bundled sample, a user's file) and the protocol's splits."""

from tabbench.data.splits import fold_count, split
from tabbench.data.suites import SUITES, find_tables
from tabbench.data.table import Table, TableSource

__all__ = ["SUITES", "Table", "TableSource", "find_tables", "fold_count", "split"]
