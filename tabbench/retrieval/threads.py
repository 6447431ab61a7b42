"""Sharing the cores among independent pieces of work."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor

import torch


def side_by_side[Piece, Result](
    work: Callable[[Piece], Result], costs: Mapping[Piece, float]
) -> Iterator[tuple[Piece, Result]]:
    """Each piece with its result, the costliest first.

    Cores that split every small product spend a third of their time waiting for each other. So each takes whole
    pieces, as far as the pieces are even enough to keep all cores busy.
    """
    pieces = sorted(costs, key=lambda piece: -costs[piece])
    n_threads = torch.get_num_threads()
    n_even = sum(costs.values()) / max(costs.values(), default=1)
    n_workers = max(count for count in range(1, n_threads + 1) if n_threads % count == 0 and count <= max(1, n_even))
    if n_workers == 1:
        yield from zip(pieces, map(work, pieces), strict=True)
        return
    pool = ThreadPoolExecutor(n_workers, initializer=_use_threads, initargs=(n_threads // n_workers,))
    try:
        yield from zip(pieces, pool.map(work, pieces), strict=True)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(n_threads)  # the workers changed the count that later threads start with


def _use_threads(count: int) -> None:
    torch.get_num_threads()  # torch sets a thread up on first use, which would undo the next line
    torch.set_num_threads(count)
