"""The official TabPFN v1 code (tabpfn 0.1.11) with random weights, as a peer and as an oracle."""

import typing
from pathlib import Path
from typing import Any

import numpy as np
import torch

# The release takes this name from a torch module that no longer has it.
vars(torch.nn.modules.transformer).setdefault("Optional", typing.Optional)

from tabpfn import encoders  # noqa: E402
from tabpfn.transformer import TransformerModel  # noqa: E402


def random_official(width: int = 512, layers: int = 12, heads: int = 4) -> Any:
    torch.manual_seed(0)
    network = TransformerModel(
        encoders.Linear(100, width, replace_nan_by_zero=True),
        10,
        width,
        heads,
        2 * width,
        layers,
        y_encoder=encoders.Linear(1, width),
    )
    for weight in network.parameters():  # some start at zero, which would hide whole layers
        weight.data += 0.02 * torch.randn_like(weight)
    return network


def save_official(network: Any, path: Path, **more_config: Any) -> Path:
    """Save in the layout of the official checkpoint."""
    state = {f"module.{name}": value for name, value in network.state_dict().items()}
    state["module.criterion.weight"] = torch.ones(10)
    layers = network.transformer_encoder.layers
    config = {
        "emsize": network.ninp,
        "nhead": np.int64(layers[0].self_attn.num_heads),
        "nlayers": len(layers),
        "lr": np.float64(1e-4),
        "normalize_with_sqrt": np.bool_(False),
        **more_config,
    }
    torch.save((state, None, config), path)
    return path


def official_logits(network: Any, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """Logits for the rows of x (rows, columns) that follow the support's labels y."""
    padded = torch.nn.functional.pad(x * (100 / x.shape[1]), (0, 100 - x.shape[1]))
    return network((padded[:, None], y[:, None]), single_eval_pos=len(y))[:, 0]
