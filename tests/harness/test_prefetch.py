import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest

from tabbench.backbones import checkpoints
from tabbench.data.openml_cache import OpenMLTable
from tabbench.downloads import cache_dir
from tabbench.errors import InputError
from tabbench.prefetch import Settings, prefetch
from tabbench.report import published

FILES = {checkpoints.OFFICIAL_NAME: b"weights", "benchmark_total.csv": b"data__keyword\npol\n"}


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder served on loopback in place of the two files' homes, and of OpenML, whose tables it lacks."""
    for name, content in FILES.items():
        (tmp_path / name).write_bytes(content)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(checkpoints, "OFFICIAL_URL", f"{url}/{checkpoints.OFFICIAL_NAME}")
        monkeypatch.setattr(checkpoints, "OFFICIAL_SHA256", hashlib.sha256(b"weights").hexdigest())
        monkeypatch.setattr(published, "POOL_URL", f"{url}/benchmark_total.csv")
        monkeypatch.setenv("TABBENCH_OPENML_SERVER", url)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield tmp_path
        server.shutdown()


def test_a_prefetched_cache_serves_a_sweep_without_the_network(site, bench, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(OpenMLTable, "_download", lambda _: pd.read_csv("table.csv"))
        prefetch(Settings(datasets=["abalone"]))
        (cache_dir() / checkpoints.OFFICIAL_NAME).write_bytes(b"wei")
        prefetch(Settings(suite="none"))
    assert f"{checkpoints.OFFICIAL_NAME} is damaged" in caplog.text
    assert {name: (cache_dir() / name).read_bytes() for name in FILES} == FILES
    assert len(bench.ids("experiment=benchmark", "model=xgboost", "datasets=[abalone]", "folds=1")) == 2


def test_what_cannot_be_fetched_is_named_and_stops_nothing_else(site, monkeypatch):
    tried = []

    def refuse(source):
        tried.append(source.name)
        raise InputError(f"no {source.name}")

    monkeypatch.setattr(OpenMLTable, "_download", refuse)
    (site / checkpoints.OFFICIAL_NAME).unlink()
    with pytest.raises(InputError, match=r"(?s)no credit.*53 more tables.*Could not download"):
        prefetch(Settings())
    assert len(tried) == 2
    assert [path.name for path in cache_dir().iterdir() if path.is_file()] == ["benchmark_total.csv"]
