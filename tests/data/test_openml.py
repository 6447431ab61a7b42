"""The real `openml` client against a loopback server that speaks OpenML's protocol."""

import hashlib
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest

from tabbench import downloads
from tabbench.data import find_tables
from tabbench.errors import InputError

SUITE, NAME, DATASET_ID = "mixed_classification", "compas-two-years", 45039

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(rng.integers(0, 200, (4966, 10)), columns=list("abcdefghij")).assign(
    kind=pd.Categorical(rng.choice(["0", "1", "2", "10"], 4966), categories=["0", "1", "10", "2"]),
    label=pd.Categorical(rng.choice(["P", "N"], 4966), categories=["P", "N"]),
)
ARFF = (
    "@RELATION compas\n"
    + "".join(f"@ATTRIBUTE {name} INTEGER\n" for name in "abcdefghij")
    + "@ATTRIBUTE kind {10,2,1,0}\n@ATTRIBUTE label {N,P}\n@DATA\n"
    + FRAME.to_csv(index=False, header=False)
).encode()
PARQUET = FRAME.to_parquet()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append(self.path)
        if server.mode == "silent":
            server.closing.wait()
            return
        address = f"http://127.0.0.1:{server.server_port}"
        fields = {
            "id": DATASET_ID,
            "name": NAME,
            "version": 1,
            "format": "ARFF",
            "url": f"{address}/data.arff",
            "md5_checksum": hashlib.md5(ARFF).hexdigest(),
            "default_target_attribute": "label",
        }
        if "parquet" in server.mode:
            fields["parquet_url"] = f"{address}/datasets/data.pq"
        description = "".join(f"<oml:{key}>{value}</oml:{key}>" for key, value in fields.items())
        description = f"<oml:data_set_description>{description}</oml:data_set_description>"
        body = {
            f"/api/v1/xml/data/{DATASET_ID}": description.encode(),
            "/data.arff": ARFF[:-500] if "cut" in server.mode else ARFF,
            "/datasets": b"<LocationConstraint/>",
            "/datasets/data.pq": PARQUET[:-500] if "cut" in server.mode else PARQUET,
        }[self.path.split("?")[0]]
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", '"1"')
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.mode, server.requests, server.closing = "arff", [], threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("TABBENCH_OPENML_SERVER", f"http://127.0.0.1:{server.server_port}/api/v1/xml")
        monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def source():
    return find_tables(SUITE, [NAME])[0]


@pytest.mark.parametrize("mode", ["arff", "parquet"])
def test_either_format_equals_an_exact_mirror_and_is_fetched_once(server, source, tmp_path, mode):
    server.mode = mode
    with ThreadPoolExecutor(3) as workers:
        tables = list(workers.map(lambda _: source.load(), range(3)))
    assert server.requests.count(f"/api/v1/xml/data/{DATASET_ID}") == 1
    assert ("/data.arff" in server.requests) == (mode == "arff")
    assert tables[0].published
    assert tables[0].features["kind"].tolist() == [{"0": 0, "1": 1, "2": 2, "10": 3}[each] for each in FRAME["kind"]]

    (tmp_path / SUITE).mkdir()
    copy = FRAME.drop(columns="label").rename(columns=str.upper).assign(target=(FRAME["label"] == "P").astype("int8"))
    copy.to_parquet(tmp_path / SUITE / f"{NAME}.parquet")
    tables += [find_tables(SUITE, [NAME], str(mirror))[0].load() for mirror in (tmp_path, source.path.parents[1])]
    assert len({table.content_hash for table in tables}) == 1


def test_a_damaged_file_is_named_and_fetched_again(server, source, caplog):
    whole = source.load()
    stored = pd.read_parquet(source.path)
    stored.loc[5, "a"] += 1
    stored.to_parquet(source.path)
    assert source.load().content_hash == whole.content_hash
    source.path.write_bytes(source.path.read_bytes()[:1000])
    assert source.load().content_hash == whole.content_hash
    assert caplog.text.count(f"{source.path} is damaged") == 2


@pytest.mark.parametrize(
    ("mode", "cause"), [("cut arff", "Checksum"), ("cut parquet", "Parquet"), ("silent", "no answer")]
)
def test_a_failed_download_leaves_nothing(server, source, monkeypatch, mode, cause):
    server.mode = mode
    if mode == "silent":
        monkeypatch.setattr(downloads, "TIMEOUT_SECONDS", 0.2)
    with pytest.raises(InputError, match=cause):
        source.load()
    assert {path.suffix for path in source.path.parent.iterdir()} <= {".lock"}


def test_with_no_network_the_cache_serves_and_the_rest_says_what_to_do(source, monkeypatch):
    fetched = source.load()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("TABBENCH_OPENML_SERVER", f"http://127.0.0.1:{closed.getsockname()[1]}/api/v1/xml")
        with pytest.raises(InputError, match=r"albert.*no connection.*prefetch.*data_dir=.*suite=sample"):
            find_tables(SUITE, ["albert"])[0].load()
        assert source.load().content_hash == fetched.content_hash
