"""Progress bars that appear only on a terminal, and only for work that lasts."""

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any] | None, label: str, total: int | None = None, unit: str = "it") -> Any:
    return tqdm(items, desc=label, total=total, unit=unit, disable=None, leave=False, delay=1, dynamic_ncols=True)
