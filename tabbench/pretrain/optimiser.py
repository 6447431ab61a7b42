"""Muon for the matrices inside the layers, and AdamW for embeddings, gates, biases and the head."""

from collections import defaultdict
from collections.abc import Mapping

import torch
from torch import Tensor, nn

ADAM_SHARE = 2 / 7  # of Muon's rate
MOMENTUM = 0.95
WEIGHT_DECAY = 0.04  # of Muon's matrices only
CLIP_NORM = 1.0
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)  # Keller Jordan's coefficients, as in torch.optim.Muon


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of each matrix (M, rows, columns) near to 1."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = (matrices.mT if tall else matrices).bfloat16()
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-7)
    first, third, fifth = NEWTON_SCHULZ
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=third, alpha=fifth), x, beta=first)
    return (x.mT if tall else x).float().contiguous()


class Optimiser:
    """Matrices of one shape are orthogonalised together, in far fewer kernels than `torch.optim.Muon` launches."""

    def __init__(self, network: nn.Module) -> None:
        self.parameters = list(network.parameters())
        by_shape: dict[torch.Size, list[Tensor]] = defaultdict(list)
        others: list[Tensor] = []
        for name, parameter in network.named_parameters():
            in_layer = name.startswith(("histograms.", "retrievals.", "layers.")) and ".gate." not in name
            (by_shape[parameter.shape] if in_layer and parameter.ndim == 2 else others).append(parameter)
        self.groups = list(by_shape.values())
        self.momenta = [group[0].new_zeros(len(group), *group[0].shape) for group in self.groups]
        self.adam = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0.0, fused=True)

    @torch.no_grad()
    def step(self, gradient: Tensor, rate: float) -> None:
        """Follow the gradient of all parameters, joined into one vector. One that is not finite counts as zero."""
        gradient = (gradient * (CLIP_NORM / gradient.norm()).clamp(max=1)).nan_to_num_(0, 0, 0)
        parts = gradient.split([parameter.numel() for parameter in self.parameters])
        for parameter, part in zip(self.parameters, parts, strict=True):
            parameter.grad = part.view_as(parameter).clone()  # fused kernels want aligned memory

        for group, momentum in zip(self.groups, self.momenta, strict=True):
            gradients = torch.stack([matrix.grad for matrix in group if matrix.grad is not None])
            momentum.lerp_(gradients, 1 - MOMENTUM)
            updates = orthogonalise(gradients.lerp_(momentum, MOMENTUM))
            rows, columns = group[0].shape
            torch._foreach_mul_(group, 1 - rate * WEIGHT_DECAY)
            torch._foreach_add_(group, updates.unbind(), alpha=-rate * max(1, rows / columns) ** 0.5)
        self.adam.param_groups[0]["lr"] = rate * ADAM_SHARE
        self.adam.step()

    def tensors(self) -> dict[str, Tensor]:
        found = {f"muon.{place}": momentum for place, momentum in enumerate(self.momenta)}
        for place, state in self.adam.state_dict()["state"].items():
            found |= {f"adam.{place}.{name}": value for name, value in state.items()}
        return found

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        for place, momentum in enumerate(self.momenta):
            momentum.copy_(tensors[f"muon.{place}"])
        state: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, value in tensors.items():
            if key.startswith("adam."):
                _, number, name = key.split(".")
                state[int(number)][name] = value
        self.adam.load_state_dict({**self.adam.state_dict(), "state": state})
