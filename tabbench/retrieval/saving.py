"""The saved-model format: arrays and JSON in one safetensors file. Opening it runs no code."""

from dataclasses import asdict, fields, is_dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tabbench.backbones.weights import Network, backbone_name, read_tensors, restore_network, write_tensors
from tabbench.errors import InputError
from tabbench.retrieval.balance import Balance
from tabbench.retrieval.copies import Copies
from tabbench.retrieval.features import Features, LevelMeans
from tabbench.retrieval.finetune import History
from tabbench.retrieval.histpfn_adapter import HistPFNAdapter
from tabbench.retrieval.level import Level
from tabbench.retrieval.model import Fitted
from tabbench.retrieval.one_hot import OneHot
from tabbench.retrieval.pairs import Pairs
from tabbench.retrieval.regions import Regions
from tabbench.retrieval.support import Member, Rows, View
from tabbench.retrieval.tabpfn_adapter import Gaussianiser, TabPFNAdapter
from tabbench.retrieval.target import TargetScale
from tabbench.retrieval.trend import Trend
from tabbench.retrieval.wide import Components

# Earlier formats lack the fields that have defaults, and those leave their answers as they were.
FORMAT = 4
KIND = "model"
# The only classes that a file can name. Their names and fields are the format: a change needs a migration.
_CLASSES = {
    each.__name__: each
    for each in (
        *(Fitted, Rows, Member, View, Regions, Copies, History, OneHot, Level),
        *(HistPFNAdapter, Features, LevelMeans, Components, Pairs, Balance, TargetScale, Trend),
        *(TabPFNAdapter, Gaussianiser),
    )
}


def write_model(path: Path, network: Network, state: dict[str, Any]) -> None:
    tensors = {f"network.{name}": value for name, value in network.state_dict().items()}
    details = {"backbone": backbone_name(network), "config": asdict(network.config), "state": _pack(state, tensors)}
    write_tensors(path, tensors, KIND, FORMAT, details)


def read_model(path: Path) -> tuple[Network, dict[str, Any]]:
    if not path.is_file():
        raise InputError(f"The saved model {path} does not exist.")
    tensors, details = read_tensors(path, KIND, FORMAT)
    weights = {name.removeprefix("network."): value for name, value in tensors.items() if name.startswith("network.")}
    try:
        return restore_network(details["backbone"], details["config"], weights), _unpack(details["state"], tensors)
    except (KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"The saved model {path} is damaged ({type(error).__name__}: {error}).") from error


def _pack(value: Any, tensors: dict[str, torch.Tensor]) -> Any:
    """JSON for `value`, with its numeric arrays moved to `tensors`. Every JSON object has one key, its type."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        name = f"array.{len(tensors)}"
        tensors[name] = torch.from_numpy(value.copy())
        return {"array": name}
    if isinstance(value, np.ndarray):  # class labels
        items = value.tolist() if value.dtype.kind in "OU" else value.astype(str).tolist()
        return {"labels": [value.dtype.str, _pack(items, tensors)]}
    if is_dataclass(value):
        return {type(value).__name__: {each.name: _pack(getattr(value, each.name), tensors) for each in fields(value)}}
    if isinstance(value, dict):
        return {"dict": {name: _pack(each, tensors) for name, each in value.items()}}
    if isinstance(value, list | tuple):
        return [_pack(each, tensors) for each in value]
    if isinstance(value, np.generic | PathLike):
        return value.item() if isinstance(value, np.generic) else fspath(value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(f"Cannot save {value!r}, a {type(value).__name__}. Use text or numbers for labels and settings.")


def _unpack(value: Any, tensors: dict[str, torch.Tensor]) -> Any:
    if isinstance(value, list):
        return [_unpack(each, tensors) for each in value]
    if not isinstance(value, dict):
        return value
    [(kind, content)] = value.items()
    if kind == "array":
        return tensors[content].numpy()
    if kind == "labels":
        return np.array(content[1], dtype=content[0])
    parts = {name: _unpack(each, tensors) for name, each in content.items()}
    return parts if kind == "dict" else _CLASSES[kind](**parts)
