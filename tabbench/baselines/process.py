"""Process-wide settings that training changes while it runs, and puts back afterwards."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def denormals_flushed() -> Iterator[None]:
    """AdamW's averages for dead units decay into denormal numbers, on which many processors are very slow."""
    # Torch has no getter for this setting.
    was_flushing = torch.tensor(1e-30).mul(1e-10).item() == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)
