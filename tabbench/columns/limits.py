"""The largest inputs that are accepted."""

from tabbench.errors import InputError

MAX_ROWS = 10_000_000
MAX_COLUMNS = 5_000
MAX_CLASSES = 500


def check_size(n_rows: int, n_columns: int) -> None:
    if n_rows > MAX_ROWS:
        raise InputError(f"The table has {n_rows:,} rows and the limit is {MAX_ROWS:,}. Use a sample of them.")
    if n_columns > MAX_COLUMNS:
        raise InputError(f"The table has {n_columns:,} columns and the limit is {MAX_COLUMNS:,}. Select some of them.")
