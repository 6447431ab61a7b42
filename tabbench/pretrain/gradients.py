"""A batch's gradient, by compiled layers where they work and in pieces where the whole does not fit."""

import logging
import math
from dataclasses import replace

import torch
from torch import Tensor

from tabbench.backbones.histpfn import HistPFN
from tabbench.backbones.weights import Network
from tabbench.errors import InputError
from tabbench.pretrain.batches import Batch
from tabbench.pretrain.objective import table_losses
from tabbench.products import has_fast_bfloat16

log = logging.getLogger(__name__)


def compile_layers(network: HistPFN, backend: str = "inductor") -> None:
    """Layers of one kind share their compiled code, and it takes tables of any shape."""
    from torch.fx.experimental import _config

    _config.use_duck_shape = False  # else sizes that are equal by chance in the first batch must stay equal
    parts = [(layer, "forward") for layer in network.histograms]
    # Not the whole of a retrieval layer: it takes a logarithm of the support's size, and would compile once per size.
    parts += [
        part for layer in network.retrievals for part in ((layer, "remember"), (layer.get_submodule("feed"), "forward"))
    ]
    for module, method in parts:
        setattr(module, method, torch.compile(getattr(module, method), dynamic=True, backend=backend))


class Gradients:
    def __init__(self, network: Network, device: torch.device, compiled: bool) -> None:
        self.network, self.compiled = network, False
        self.half_precision = device.type == "cuda" and has_fast_bfloat16(device)
        self.most_tokens = math.inf  # per piece; learned from running out of memory
        if compiled and isinstance(network, HistPFN):  # tabpfn is nearly all matrix products already
            compile_layers(network)
            self.compiled = True

    def __call__(self, batch: Batch) -> Tensor:
        """One vector: the gradient of every parameter, then the mean loss."""
        while True:
            pieces = min(len(batch.tables), max(1, math.ceil(batch.tokens / self.most_tokens)))
            try:
                return self._accumulate(batch, pieces)
            except torch.OutOfMemoryError as error:
                if pieces == len(batch.tables):
                    raise InputError("One table does not fit in the GPU's free memory. Lower step_rows.") from error
                self.most_tokens = 0.75 * batch.tokens / pieces
                log.warning("Out of memory: steps as large as this one now go in pieces, to the same effect.")
            except Exception as error:
                # Compilers fail in many ways. An error that has another cause comes again, and is raised then.
                if not self.compiled:
                    raise
                self.compiled = False
                log.warning("Compilation failed, so training goes on without it: %s", str(error).strip().split("\n")[0])

    def _accumulate(self, batch: Batch, pieces: int) -> Tensor:
        self.network.zero_grad()
        count, losses = len(batch.tables), []
        with torch.compiler.set_stance("default" if self.compiled else "force_eager"):
            for piece in range(pieces):
                tables = batch.tables.part(slice(piece * count // pieces, (piece + 1) * count // pieces))
                loss = table_losses(self.network, replace(batch, tables=tables), self.half_precision).sum() / count
                loss.backward()
                losses.append(loss.detach())
        gradients = [each.grad.flatten() for each in self.network.parameters() if each.grad is not None]
        return torch.cat([*gradients, torch.stack(losses).sum(0, keepdim=True)])
