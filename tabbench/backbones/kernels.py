"""Attention over support rows, in the form that is fastest on its device."""

import math
from functools import cache

import torch
import torch.nn.functional as fn
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from tabbench.products import linear, prefers_onednn

SCORES_PER_TILE = 2**21  # attention scores computed at once on a CPU; they should stay in its cache
# Past this many scores the backward pass computes them again: they would take 10 GB a step in the paper's recipe.
KEPT_SCORES = 2**24


def _attend_tile(queries: Tensor, keys: Tensor, values_transposed: Tensor) -> Tensor:
    return linear(linear(queries, keys).softmax(-1), values_transposed)


def _attend_without_gradient(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Exponentiate the scores in place and divide afterwards, which spares softmax its three passes over them.

    Softmax first subtracts each row's highest score. Few rows overflow or vanish without that, and those get it.
    """
    rows = max(32, 2 * SCORES_PER_TILE // k.shape[:3].numel() // 32 * 32)
    parts = []
    for tile in q.split(rows, 2):
        weights = (tile * (math.log2(math.e) / q.shape[-1] ** 0.5) @ k.mT).exp2_()
        totals = weights.sum(-1, keepdim=True)
        found = weights @ v / totals
        is_unsafe = ~((totals > 1e-20) & (totals < 1e30))[..., 0]
        for table, head in is_unsafe.any(-1).nonzero().tolist():
            unsafe = is_unsafe[table, head]
            queries, keys, values = (each[table, head][None, None] for each in (tile, k, v))
            found[table, head, unsafe] = fn.scaled_dot_product_attention(queries[:, :, unsafe], keys, values)[0, 0]
        parts.append(found)
    return torch.cat([part.transpose(1, 2) for part in parts], 1).transpose(1, 2)


def attend(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Softmax attention of q (B, H, N, d) over k and v (B, H, S, d).

    On a CPU the fused kernel runs at MKL's float32 speed in any precision, so tiles of plain products beat it
    wherever a faster product exists.
    """
    halved = q.is_cpu and q.dtype == torch.bfloat16
    if halved and not q.requires_grad:
        return _attend_without_gradient(q, k, v)
    is_kept = not q.requires_grad or q.shape[:3].numel() * k.shape[2] <= KEPT_SCORES
    if halved and is_kept and len(q) > 1:
        return (q * q.shape[-1] ** -0.5 @ k.mT).softmax(-1) @ v
    if len(q) > 1 or not (halved or (prefers_onednn(q) and q.shape[-1] >= 128)):
        return fn.scaled_dot_product_attention(q, k, v)
    rows = max(64, SCORES_PER_TILE // k.shape[2] // 32 * 32)
    heads = []
    for queries, keys, values in zip(q[0] * q.shape[-1] ** -0.5, k[0], v[0], strict=True):
        memory = (keys, values.T) if halved else (keys.contiguous(), values.T.contiguous())
        tiles = [
            _attend_tile(tile, *memory)
            if is_kept
            else checkpoint(_attend_tile, tile, *memory, use_reentrant=False, preserve_rng_state=False)
            for tile in queries.split(rows)
        ]
        heads.append(torch.cat(tiles))
    return torch.stack(heads, 1).transpose(0, 1)[None]


@cache
def keep_freed_memory() -> None:
    """Stop glibc from handing each freed tile back to the system, which makes attention 2.5 times as slow.

    It keeps twice the size of the largest block that was ever freed, for blocks up to 32 MB.
    """
    torch.empty(31 * 2**20, dtype=torch.uint8)


def split_heads(x: Tensor, heads: int) -> Tensor:
    return x.unflatten(-1, (heads, -1)).transpose(1, 2)


def join_heads(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)
