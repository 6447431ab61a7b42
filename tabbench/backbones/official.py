"""Reading the official TabPFN v1 checkpoint, a pickle, without running any code that it names."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tabbench.errors import InputError

_NUMPY_SCALAR = np.float64(0).__reduce__()[0]
_NUMPY: dict[str, Any] = {
    "numpy.core.multiarray.scalar": _NUMPY_SCALAR,
    "numpy._core.multiarray.scalar": _NUMPY_SCALAR,
    "numpy.dtype": np.dtype,
}
_DTYPES = [type(np.dtype(code)) for code in "?bhilqBHILQefdU"]


class _Ignored:
    """Stands in for any other function or class that the checkpoint's config names, and does nothing."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass


def read_official(path: Path) -> tuple[dict[str, Tensor], dict[str, int]]:
    """The weights under our names, and the settings of the network that they fit."""
    try:
        named = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        with torch.serialization.safe_globals([*_DTYPES, *((_NUMPY.get(name, _Ignored), name) for name in named)]):
            state, _, config = torch.load(path, map_location="cpu", weights_only=True)
        weights = _rename(state)
        return weights, {
            "width": weights["encoder.weight"].shape[0],
            "heads": int(config["nhead"]),
            "layers": int(config["nlayers"]),
            "hidden": weights["decoder.0.weight"].shape[0],
            "features": weights["encoder.weight"].shape[1],
            "classes": weights["decoder.2.weight"].shape[0],
        }
    except (pickle.UnpicklingError, RuntimeError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(
            f"{path} is damaged, or is not a TabPFN v1 checkpoint of plain weights ({type(error).__name__}). "
            "No code from it was run."
        ) from error


def _rename(state: dict[str, Tensor]) -> dict[str, Tensor]:
    weights: dict[str, Tensor] = {}
    for name, value in state.items():
        name = name.removeprefix("module.").removeprefix("transformer_encoder.")
        layer, stacked, kind = name.partition(".self_attn.in_proj_")
        if stacked:
            weights |= {f"{layer}.{part}.{kind}": third for part, third in zip("qkv", value.chunk(3), strict=True)}
        elif not name.startswith("criterion."):
            weights[name.replace("self_attn.out_proj", "out")] = value
    return weights
