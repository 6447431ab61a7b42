"""Columns that say the same thing many times over.

A row is the sum of its columns' entries, and pretraining had few columns that are alike. When dozens are, their
entries add up and drown the rest. Each kind of likeness is scaled back here to as many columns as do no harm.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

SPARSE_SHARE = 0.75  # of a sparse column's cells have one value, or are missing
SPARSE_COLUMNS = 24
ALIKE_COLUMNS = 18
SAMPLE_ROWS = 2000


@dataclass(frozen=True)
class Balance:
    """Per column, the share that is kept of three parts of its entries."""

    mean: np.ndarray  # what all rows get alike, which is most of a sparse column's
    values: np.ndarray
    missing: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray) -> Self | None:
        """None if no column needs it."""
        if features.shape[1] <= ALIKE_COLUMNS:
            return None
        x = features[:: -(-len(features) // SAMPLE_ROWS)]
        # A sparse column's commonest value is its median, which scaling has made 0.
        is_sparse = np.maximum((x == 0).mean(0), np.isnan(x).mean(0)) > SPARSE_SHARE
        mean = SPARSE_COLUMNS / np.maximum(SPARSE_COLUMNS, is_sparse * is_sparse.sum())
        by_values, by_gaps = _share_among_alike(pd.DataFrame(x).rank().to_numpy()), _share_among_alike(np.isnan(x))
        # Columns that are missing together can still differ where they are present, so their values lose less.
        shares = mean, np.minimum(by_values, by_gaps**0.5), np.minimum(by_values, by_gaps)
        return cls(*shares) if np.min(shares) < 1 else None

    def applied(self, columns: np.ndarray, entries: Tensor, counts: Tensor) -> Tensor:
        """Balance the entries (B, F, K, D) of these columns' bins, the last of which holds missing cells."""
        shares = np.stack([self.mean, self.values, self.missing])[:, columns, None, None]
        mean, values, missing = torch.as_tensor(shares, dtype=torch.float32, device=entries.device)
        common = (entries * (counts / counts.sum(2, keepdim=True))[..., None]).sum(2, keepdim=True)
        weights = torch.cat([values.expand(-1, entries.shape[2] - 1, -1), missing], 1)
        return (weights * (entries - (1 - mean) * common)).to(entries.dtype)


def _share_among_alike(x: np.ndarray) -> np.ndarray:
    """A column is alike to as many as its squared correlations add up to."""
    centred = np.nan_to_num(x - np.nansum(x, 0) / np.maximum(1, (~np.isnan(x)).sum(0)))
    unit = centred / np.linalg.norm(centred, axis=0).clip(1e-9)
    return ALIKE_COLUMNS / np.square(unit.T @ unit).sum(0).clip(ALIKE_COLUMNS)
