"""Matrix products by the library that is fastest on this processor."""

from functools import cache
from typing import Any

import torch
import torch.nn.functional as fn
from torch import Tensor, nn

ONEDNN_FROM = 2**22  # multiplications; below this, converting to oneDNN's layout costs more than it saves


@cache
def processor() -> dict[str, Any]:
    """The processor's features, where torch has oneDNN to use them."""
    return dict(torch.cpu.get_capabilities()) if torch.backends.mkldnn.is_available() else {}


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the device multiplies bfloat16 in hardware; emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return bool(processor().get("avx512_bf16"))


def prefers_onednn(x: Tensor) -> bool:
    """torch multiplies float32 with MKL, which leaves AVX-512 unused on AMD processors. oneDNN is twice as fast."""
    if not x.is_cpu or x.dtype != torch.float32 or torch.is_autocast_enabled("cpu"):
        return False
    return "AMD" in processor().get("cpu_name", "") and processor()["avx512_f"]


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if prefers_onednn(x) and x.numel() * len(weight) >= ONEDNN_FROM:
        rows = x.reshape(-1, x.shape[-1]).to_mkldnn()
        return fn.linear(rows, weight, bias).to_dense().view(*x.shape[:-1], -1)
    return fn.linear(x, weight, bias)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)
