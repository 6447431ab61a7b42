"""What the training loop and the prediction path need from a backbone."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from tabbench.backbones.kernels import keep_freed_memory
from tabbench.products import has_fast_bfloat16
from tabbench.retrieval.recipes import Recipe
from tabbench.retrieval.support import Rows, View


class Adapter(Protocol):
    """A backbone's preprocessing, fitted to one table, and its way of calling its network.

    Outputs are one row of numbers per query. They can be averaged over members, and are logits for classification.
    """

    @property
    def n_classes(self) -> int:
        """0 for regression."""

    @classmethod
    def fit(
        cls, x: np.ndarray, y: np.ndarray, levels: np.ndarray, recipe: Recipe, rng: np.random.Generator
    ) -> tuple[Self, Rows]:
        """Learn from the encoded training rows, where y is int64 class codes or float64 values."""

    def features(self, x: np.ndarray) -> np.ndarray:
        """Encoded query rows as the network reads them."""

    def encode(self, network: Any, support: Rows, pool: Rows, view: View, training: bool = False) -> Any:
        """The context of `support`, which was drawn from `pool`."""

    def answer(self, network: Any, context: Any, x: np.ndarray) -> Tensor:
        """Outputs for query rows."""

    def loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        """The training loss of each row."""

    def held_loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        """The loss of each held-back row, for early stopping."""

    def calibrated(self, outputs: np.ndarray, y: np.ndarray) -> Self:
        """The adapter for a trained network that gave these outputs for held-back rows."""

    def values(self, outputs: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Regression predictions in the target's units, for the encoded rows x."""

    def context_bytes(self, network: Any, n_rows: int, view: View, item_bytes: int) -> int:
        """The size of a context of `n_rows` support rows."""


@dataclass(frozen=True)
class Precision:
    """The number format on a device. bfloat16 has float32's range, so it adds no overflow."""

    device: torch.device
    halved: bool

    @classmethod
    def choose(cls, allow_half: bool, device: torch.device) -> Precision:
        keep_freed_memory()
        return cls(device, allow_half and has_fast_bfloat16(device))

    @contextmanager
    def applied(self) -> Iterator[None]:
        # cuDNN's attention is left out: it plans anew for every shape, and every region has its own.
        kernels = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
        without_cudnn = sdpa_kernel(kernels) if self.device.type == "cuda" else nullcontext()
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.halved), without_cudnn:
            yield


def as_batch(array: np.ndarray, network: torch.nn.Module) -> Tensor:
    """A batch of one table, on the network's device."""
    return torch.as_tensor(array, dtype=torch.float32, device=next(network.parameters()).device)[None]
