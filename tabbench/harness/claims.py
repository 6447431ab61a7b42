"""Who is doing which run, among the sweeps that share an output folder.

A claim is a POSIX lock on one byte of one empty file, at an offset that the run's id gives. NFS honours such locks,
and the system drops them when their process dies, so there is nothing to expire or to clean up.
"""

import errno
import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from tabbench.errors import InputError


class Claims:
    """Keep one open per process: closing any handle on the file drops all of the process's locks."""

    def __init__(self, output_dir: Path) -> None:
        self._path = output_dir / "runs" / ".claims"
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self._path.open("ab")
        except OSError as error:
            raise InputError(f"Could not write in {output_dir}: {error.strerror}. Change output_dir=.") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def take(self, run_id: str) -> bool:
        """Claim the run, unless another process has."""
        return self._lock(fcntl.LOCK_EX | fcntl.LOCK_NB, _offset(run_id))

    def release(self, run_id: str) -> None:
        self._lock(fcntl.LOCK_UN, _offset(run_id))

    @contextmanager
    def results_csv(self) -> Iterator[None]:
        """Take turns at results.csv, or a slow sweep could replace it with an older view of the store."""
        self._lock(fcntl.LOCK_EX, 0)
        try:
            yield
        finally:
            self._lock(fcntl.LOCK_UN, 0)

    def _lock(self, operation: int, offset: int) -> bool:
        try:
            fcntl.lockf(self._file, operation, 1, offset)
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EAGAIN):
                return False
            raise InputError(
                f"Could not lock {self._path}: {error.strerror}. Put output_dir= on a file system with POSIX locks."
            ) from error
        return True


def _offset(run_id: str) -> int:
    return 1 + int(run_id[:15], 16)
