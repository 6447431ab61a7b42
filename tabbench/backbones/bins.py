"""Quantile bins of every column, and each cell's place in them.

Shapes: B tables, N rows, F columns, K bins per column. The bundled weights depend on every constant here.
"""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as fn
from torch import Tensor

from tabbench.backbones.membership import DenseMembership, Membership, SparseMembership

FREQUENCIES = (1, 2, 4, 8, 16)
RANK_FEATURES = 2 + 2 * len(FREQUENCIES)
BIN_FEATURES = RANK_FEATURES + 6


def rank_features(rank: Tensor) -> Tensor:
    """Smooth features of a rank in (0, 1)."""
    waves = [wave(math.pi * k * rank) / k**0.5 for k in FREQUENCIES for wave in (torch.sin, torch.cos)]
    gauss = torch.special.ndtri(rank.clamp(1e-3, 1 - 1e-3))
    return torch.stack([3.46 * (rank - 0.5), gauss, *waves], -1)


def mid_rank(ordered: Tensor, values: Tensor, count: Tensor | int) -> Tensor:
    below = torch.searchsorted(ordered, values)
    return (below + torch.searchsorted(ordered, values, right=True)) / (2 * count)


def _squash(x: Tensor, centre: Tensor, spread: Tensor) -> Tensor:
    return 3 * torch.asinh((x - centre) / (3.75 * spread + 1e-12))


@dataclass(frozen=True)
class Bins:
    """K - 1 knots per column, learned from support rows. The last bin holds missing cells."""

    centre: Tensor  # (B, F, 1)
    spread: Tensor  # (B, F, 1)
    knots: Tensor  # (B, F, K - 1)
    ranks: Tensor  # (B, F, K - 1), of the knots among the rows
    distinct: Tensor  # (B, F, 1), values per column

    @classmethod
    def fit(cls, x: Tensor, size: int) -> Bins:
        """Learn `size` bins per column from x (B, N, F), which is NaN where missing."""
        x = x.mT.contiguous()
        missing = x.isnan()
        count = (~missing).sum(-1, keepdim=True).clamp(min=1)
        centre = x.nanmean(-1, keepdim=True).nan_to_num()
        spread = (x - centre).abs().nanmean(-1, keepdim=True).nan_to_num()
        ordered = _squash(x, centre, spread).masked_fill(missing, math.inf).sort(-1).values
        finite = ordered.isfinite()

        # Knots are quantiles of rows and of distinct values; a column with few values gets one each.
        fresh = fn.pad(ordered[..., 1:] != ordered[..., :-1], (1, 0), value=True)
        run = fresh.cumsum(-1) - 1
        ties = torch.zeros_like(run).scatter_add_(-1, run, torch.ones_like(run)).gather(-1, run)
        fresh = fresh & finite
        distinct = fresh.sum(-1, keepdim=True).clamp(min=1)
        by_rows = 0.5 * (distinct > size - 2)
        mass = finite * (count / (size - 2) / ties).clamp(max=1)  # one value never takes more than a bin's share
        mass = mass / mass.sum(-1, keepdim=True).clamp(min=1e-9)
        cdf = (by_rows * mass + (1 - by_rows) * fresh / distinct).cumsum(-1)
        levels = torch.linspace(1e-6, 1 - 1e-6, size - 1, device=x.device) * cdf[..., -1:]
        knots = ordered.gather(-1, torch.searchsorted(cdf, levels).minimum(count - 1)).nan_to_num(posinf=0.0)
        return cls(centre, spread, knots, mid_rank(ordered, knots, count), distinct)

    def place(self, x: Tensor) -> Membership:
        """Spread each cell of x (B, N, F) over its two nearest knots."""
        size = self.knots.shape[-1] + 1
        x = x.mT.contiguous()
        missing = x.isnan()
        z = _squash(x, self.centre, self.spread).nan_to_num().clamp(self.knots[..., :1], self.knots[..., -1:])
        low = torch.searchsorted(self.knots, z, right=True) - 1
        high = (low + 1).clamp(max=size - 2)
        left, right = self.knots.gather(-1, low), self.knots.gather(-1, high)
        share = ((z - left) / (right - left).clamp(min=1e-12)).masked_fill(missing, 0)
        first = size * torch.arange(x.shape[1], device=x.device)[:, None]
        index = torch.cat([low.masked_fill(missing, size - 1) + first, high + first], 1).mT
        weight = torch.cat([1 - share, share], 1).mT
        kind = DenseMembership if x.is_cuda else SparseMembership
        return kind(index, weight, size * x.shape[1])

    def describe(self, counts: Tensor, support: int) -> Tensor:
        """Features (B, F, K, BIN_FEATURES) of the bins, given their support counts (B, F, K)."""
        place = torch.cat([rank_features(self.ranks), self.knots[..., None]], -1)
        is_missing = torch.zeros_like(counts)
        is_missing[..., -1] = 1
        sizes = [
            counts.log1p() / 3 - 1,
            is_missing,
            (self.distinct.log() / 3 - 1).expand_as(counts),
            torch.full_like(counts, math.log(counts.shape[1]) / 2 - 1),
            torch.full_like(counts, math.log(support) / 2 - 3),
        ]
        return torch.cat([fn.pad(place, (0, 0, 0, 1)), torch.stack(sizes, -1)], -1)
