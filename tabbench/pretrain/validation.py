"""A network's loss on the fixed validation tables."""

import zlib

import numpy as np
import torch

from tabbench.backbones.weights import Network
from tabbench.pretrain.batches import Batch
from tabbench.pretrain.families import FAMILIES, QUERIES, target
from tabbench.pretrain.objective import table_losses
from tabbench.pretrain.prior import Tables


def family_batch(name: str, count: int, device: torch.device) -> Batch:
    """The first `count` tables of a family."""
    family = FAMILIES[name]
    draws = [family.draw(np.random.RandomState([zlib.crc32(name.encode()), number])) for number in range(count)]
    classes = [family.classes[number % len(family.classes)] for number in range(count)]
    x = np.stack([draw.x for draw in draws]).astype(np.float32)
    y = np.stack([target(draw, each) for draw, each in zip(draws, classes, strict=True)]).astype(np.float32)
    categorical = np.stack([np.isin(np.arange(x.shape[2]), draw.categorical) for draw in draws])
    tables = Tables(*(torch.as_tensor(part, device=device) for part in (x, y, classes, categorical)))
    return Batch(tables, x.shape[1] - QUERIES, family.bins)


def validate(network: Network, count: int) -> dict[str, float]:
    """The mean loss on `count` tables of each family, and the mean of those, in float32."""
    device = next(network.parameters()).device
    # Compiling the layers once more, without gradients, would take longer than it saves.
    with torch.no_grad(), torch.compiler.set_stance("force_eager"):
        losses = {name: table_losses(network, family_batch(name, count, device)).mean().item() for name in FAMILIES}
    return losses | {"mean": sum(losses.values()) / len(losses)}


def describe(losses: dict[str, float], at_start: dict[str, float] | None = None) -> str:
    lines = ["validation      loss" + ("   since the start" if at_start else "")]
    for name, loss in losses.items():
        change = f"   {loss - at_start[name]:+.4f}" if at_start and name in at_start else ""
        lines.append(f"  {name:<12}{loss:.4f}{change}")
    return "\n".join(lines)
