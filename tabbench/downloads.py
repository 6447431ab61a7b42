"""The cache folder, and single files fetched into it once."""

import hashlib
import logging
import os
from pathlib import Path

import platformdirs

from tabbench.errors import InputError
from tabbench.files import atomic_path
from tabbench.progress import progress

TIMEOUT_SECONDS = 30


def cache_dir() -> Path:
    return Path(os.environ.get("TABBENCH_CACHE") or platformdirs.user_cache_dir("tabbench"))


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def download(url: str, name: str, way_out: str, sha256: str | None = None) -> Path:
    """The cached copy of `url`, fetched if it is absent or damaged. `way_out` ends any error message."""
    import requests

    path = cache_dir() / name
    if path.exists():
        if sha256 in (None, file_hash(path)):
            return path
        logging.getLogger(__name__).warning("%s is damaged; fetching it again.", path)
    try:
        with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response, atomic_path(path) as partial:
            response.raise_for_status()
            with partial.open("wb") as file:
                file.writelines(progress(response.iter_content(2**20), name, unit="MB"))
            if sha256 not in (None, file_hash(partial)):
                raise InputError(f"The file at {url} does not have the expected SHA-256 hash. {way_out}")
    except requests.RequestException as error:
        raise InputError(f"Could not download {url} ({type(error).__name__}). {way_out}") from error
    return path
