"""`backbone=tabpfn` beside the official code, with the same random weights, in float32."""

import tempfile
from pathlib import Path

import torch
from torch import Tensor

from benchmarks.measure import DEVICE, Figures, isolated, seconds, show
from benchmarks.official import official_logits, random_official, save_official
from benchmarks.synthetic import synthetic_table
from tabbench.backbones.kernels import keep_freed_memory
from tabbench.backbones.weights import load_checkpoint

# Support and query rows: the two prediction sizes, and the steps of the paper's 10k and 1k fine-tuning.
WORK = [("predict", 10_000, 2_000), ("predict", 1_000, 1_000), ("step", 6_400, 1_600), ("step", 1_000, 1_000)]


def measure(is_ours: bool, work: str, n_support: int, n_queries: int) -> Figures:
    features, target = synthetic_table(n_support + n_queries, seed=0)
    x, y = torch.tensor(features, dtype=torch.float32, device=DEVICE), torch.tensor(target > 14, device=DEVICE)
    network = random_official()
    if is_ours:
        keep_freed_memory()
        with tempfile.TemporaryDirectory() as folder:
            network, _ = load_checkpoint(save_official(network, Path(folder, "v1.cpkt")), "tabpfn")
    optimiser = torch.optim.AdamW(network.to(DEVICE).parameters(), 1e-5, fused=is_ours or None)

    def logits() -> Tensor:
        labels = y[:n_support].float()
        if is_ours:
            return network.answer(network.encode(x[None, :n_support], labels[None]), x[None, n_support:])[0]
        return official_logits(network, x, labels)

    def step() -> None:
        torch.nn.functional.cross_entropy(logits()[:, :2], y[n_support:].long()).backward()
        optimiser.step()
        optimiser.zero_grad()

    repeats = 3 if DEVICE == "cuda" or n_support <= 1000 else 1
    return {"seconds": seconds(step if work == "step" else torch.no_grad()(logits), repeats)}


def main() -> None:
    cases = {}
    for work in WORK:
        ours, official = (isolated(measure, is_ours, *work) for is_ours in (True, False))
        cases["{}, {:,} + {:,} rows".format(*work)] = {
            **ours,
            **{f"official {name}": value for name, value in official.items()},
            "speed-up": official["seconds"] / ours["seconds"],
        }
    show("The paper's network", cases)


if __name__ == "__main__":
    main()
