"""Which file holds a backbone's pretrained weights. This module does not import torch."""

from os import PathLike
from pathlib import Path

from tabbench.downloads import download, file_hash
from tabbench.errors import InputError, unknown

BACKBONES = ("histpfn", "tabpfn")
BUNDLED = Path(__file__).with_name("histpfn.safetensors")
OFFICIAL_NAME = "prior_diff_real_checkpoint_n_0_epoch_42.cpkt"
OFFICIAL_URL = f"https://github.com/PriorLabs/TabPFN/raw/refs/tags/v1.0.0/tabpfn/models_diff/{OFFICIAL_NAME}"
OFFICIAL_SHA256 = "3c9aadaeddbf51462af8c0ee4b3ca3c697890f77e92318abbb0821b75261c392"


def checkpoint_path(backbone: str, checkpoint: str | PathLike[str] | None) -> Path:
    """The given file, else the backbone's own. The official TabPFN file is downloaded once."""
    if backbone not in BACKBONES:
        raise unknown("backbone", backbone, BACKBONES)
    if checkpoint is not None:
        path = Path(checkpoint).expanduser()
        if not path.is_file():
            raise InputError(f"The checkpoint {path} does not exist. Correct the path, or leave checkpoint unset.")
        return path
    if backbone == "histpfn":
        return BUNDLED
    way_out = "Fetch it on another machine and pass checkpoint=<file>, or use the bundled backbone=histpfn."
    return download(OFFICIAL_URL, OFFICIAL_NAME, way_out, OFFICIAL_SHA256)


def checkpoint_hash(backbone: str, checkpoint: str | PathLike[str] | None) -> str:
    """The SHA-256 of the file that `checkpoint_path` gives, without a download."""
    if backbone == "tabpfn" and checkpoint is None:
        return OFFICIAL_SHA256
    return file_hash(checkpoint_path(backbone, checkpoint))
