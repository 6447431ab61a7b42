"""Networks to and from checkpoint files."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from tabbench.backbones import histpfn, tabpfn
from tabbench.backbones.official import read_official
from tabbench.devices import seeded
from tabbench.errors import InputError, unknown
from tabbench.files import atomic_path

FORMAT = 1
Network = histpfn.HistPFN | tabpfn.TabPFN
NETWORKS: dict[str, tuple[Any, Any]] = {
    "histpfn": (histpfn.HistPFN, histpfn.Config),
    "tabpfn": (tabpfn.TabPFN, tabpfn.Config),
}


def new_network(backbone: str, config: Mapping[str, int], seed: int) -> Network:
    """An untrained network. torch's global generator is left as it was."""
    if backbone not in NETWORKS:
        raise unknown("backbone", backbone, NETWORKS)
    network, settings = NETWORKS[backbone]
    with seeded(seed, torch.device("cpu")):
        return network(settings(**config))


def restore_network(backbone: str, config: Mapping[str, int], weights: Mapping[str, Tensor]) -> Network:
    network = new_network(backbone, config, seed=0)
    network.load_state_dict(weights)
    return network


def backbone_name(network: Network) -> str:
    return next(name for name, (kind, _) in NETWORKS.items() if isinstance(network, kind))


def write_tensors(
    path: Path, tensors: Mapping[str, Tensor], kind: str, version: int, details: Mapping[str, Any]
) -> None:
    """Write a safetensors file, which holds numbers and JSON only, so that opening it runs no code."""
    # One metadata entry, since several would be written in a random order and change the file's hash.
    header = json.dumps({"kind": kind, "format": version, **details})
    with atomic_path(path) as partial:
        partial.write_bytes(
            save({name: each.cpu().contiguous() for name, each in tensors.items()}, {"tabbench": header})
        )


def read_tensors(path: Path, kind: str, version: int) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and details of a file from `write_tensors`, if it is of this kind and no newer than `version`."""
    try:
        with safe_open(path, "pt") as file:
            details = json.loads((file.metadata() or {}).get("tabbench", "{}"))
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is damaged, or is not a tabbench {kind} ({error}).") from error
    if details.get("kind") != kind:
        raise InputError(f"{path} is not a tabbench {kind}" + (f" but a {details['kind']}." if details else "."))
    if details["format"] > version:
        raise InputError(
            f"{path} has format {details['format']}; this release reads up to {version}. Upgrade tabbench."
        )
    return tensors, details


def save_checkpoint(network: Network, path: Path, training: Mapping[str, Any]) -> None:
    """Save in half precision. `training` records the recipe and cost."""
    weights = {name: value.half() for name, value in network.state_dict().items()}
    details = {"backbone": backbone_name(network), "config": asdict(network.config), "training": training}
    write_tensors(path, weights, "checkpoint", FORMAT, details)


def load_checkpoint(path: Path, backbone: str) -> tuple[Network, dict[str, Any]]:
    """The network in one of our checkpoints or in an official TabPFN v1 file, and the record of its training."""
    with path.open("rb") as file:
        is_official = file.read(4) == b"PK\x03\x04"  # torch.save writes a zip archive
    if is_official:
        weights, config = read_official(path)
        details: dict[str, Any] = {"backbone": "tabpfn", "config": config, "training": {}}
    else:
        weights, details = read_tensors(path, "checkpoint", FORMAT)
    if details["backbone"] != backbone:
        raise InputError(f"{path} holds a {details['backbone']} network. Use backbone={details['backbone']}.")
    try:
        return restore_network(backbone, details["config"], weights), details["training"]
    except RuntimeError as error:
        raise InputError(f"The weights in {path} do not fit a {backbone} network: {str(error)[:300]}") from error
