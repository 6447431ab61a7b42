import functools
import http.server
import shutil
import threading
import zipfile
from pathlib import Path

import pytest
import torch

from benchmarks.official import random_official, save_official
from tabbench.backbones import checkpoints
from tabbench.backbones.weights import load_checkpoint, new_network, save_checkpoint, write_tensors
from tabbench.downloads import file_hash
from tabbench.errors import InputError

TINY = {"width": 32, "heads": 2, "layers": 1, "hidden": 16}


class Touches:
    """Unpickling this in the ordinary way creates a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return shutil.copyfile, (__file__, str(self.path))


@pytest.fixture
def official_file(tmp_path):
    return save_official(random_official(width=16, layers=1), tmp_path / "v1.cpkt")


@pytest.fixture
def makers(official_file, monkeypatch):
    """A local stand-in for the site that publishes the official file."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=official_file.parent)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(checkpoints, "OFFICIAL_URL", f"http://127.0.0.1:{server.server_port}/v1.cpkt")
        monkeypatch.setattr(checkpoints, "OFFICIAL_SHA256", file_hash(official_file))
        yield
        server.shutdown()


def test_the_official_file_is_fetched_once_and_again_if_damaged(makers, official_file, caplog):
    content = official_file.read_bytes()
    cached = checkpoints.checkpoint_path("tabpfn", None)
    cached.write_bytes(content[:100])
    assert checkpoints.checkpoint_path("tabpfn", None).read_bytes() == content
    assert f"{cached} is damaged" in caplog.text
    official_file.unlink()
    assert checkpoints.checkpoint_path("tabpfn", None) == cached


@pytest.mark.parametrize(
    ("spoil", "cause"), [(Path.unlink, "Could not download"), (lambda path: path.write_text("x"), "SHA-256")]
)
def test_a_failed_download_names_the_way_out_and_caches_nothing(
    makers, official_file, tmp_path, monkeypatch, spoil, cause
):
    monkeypatch.setenv("TABBENCH_CACHE", str(tmp_path / "cache"))
    spoil(official_file)
    with pytest.raises(InputError, match=f"{cause}.*checkpoint="):
        checkpoints.checkpoint_path("tabpfn", None)
    assert not list((tmp_path / "cache").iterdir())


def test_code_in_a_checkpoint_is_never_run(tmp_path):
    marker = tmp_path / "ran"
    path = save_official(random_official(width=16, layers=1), tmp_path / "v1.cpkt", sampler=Touches(marker))
    assert load_checkpoint(path, "tabpfn")[0].config.width == 16
    assert not marker.exists()
    torch.load(path, weights_only=False)
    assert marker.exists()


def test_scalars_pickled_by_numpy_1_are_read(official_file, tmp_path):
    with zipfile.ZipFile(official_file) as new, zipfile.ZipFile(tmp_path / "old.cpkt", "w") as old:
        for name in new.namelist():
            old.writestr(name, new.read(name).replace(b"numpy._core.", b"numpy.core."))
    assert load_checkpoint(tmp_path / "old.cpkt", "tabpfn")[0].config.heads == 4


@pytest.mark.parametrize("backbone", checkpoints.BACKBONES)
def test_our_checkpoint_keeps_weights_and_record(tmp_path, backbone):
    network = new_network(backbone, TINY, seed=1)
    save_checkpoint(network, tmp_path / "c", {"runs": [{"steps": 3}]})
    loaded, record = load_checkpoint(tmp_path / "c", backbone)
    torch.testing.assert_close(loaded.state_dict(), network.state_dict(), atol=2e-3, rtol=1e-3)
    assert record == {"runs": [{"steps": 3}]}


def test_format_1_opens():
    network, _ = load_checkpoint(Path(__file__).parent / "data" / "checkpoint-1.safetensors", "tabpfn")
    assert (network.config.width, network.config.layers) == (8, 1)


def test_wrong_files_are_named(tmp_path, official_file):
    with pytest.raises(InputError, match="Use backbone=tabpfn"):
        load_checkpoint(official_file, "histpfn")
    for whole in (official_file, checkpoints.BUNDLED):
        (tmp_path / "cut").write_bytes(whole.read_bytes()[:2000])
        with pytest.raises(InputError, match="damaged"):
            load_checkpoint(tmp_path / "cut", "tabpfn")
    write_tensors(tmp_path / "later", {}, "checkpoint", 99, {})
    with pytest.raises(InputError, match="Upgrade tabbench"):
        load_checkpoint(tmp_path / "later", "histpfn")
    with pytest.raises(InputError, match="does not exist"):
        checkpoints.checkpoint_path("histpfn", tmp_path / "absent")
