import shutil
from pathlib import Path

import pandas as pd
import pytest

from tabbench import store
from tabbench.errors import InputError

VERSION_1 = Path(__file__).with_name("data") / "store_v1"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(VERSION_1, tmp_path / "outputs")


def test_a_store_of_version_1_opens():
    results = store.read_results(VERSION_1)
    assert results.dtypes.astype(str).isin(["str", "object", "bool", "Int64", "int64", "float64"]).all()
    assert list(results.columns) == store.COLUMNS
    assert list(results["method"]) == ["=renamed", "Ridge alpha=-1"]
    assert list(results["status"]) == ["ok", "failed"]
    assert results["test_score"][0] == pytest.approx(0.6052, abs=1e-4)
    pd.testing.assert_frame_equal(store.read_results_csv(VERSION_1 / "results.csv"), results)


def test_a_newer_format_is_refused(folder):
    path = next(folder.glob("runs/*/*.json"))
    path.write_text(path.read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(InputError, match="Upgrade tabbench"):
        store.read_results(folder)
    pd.read_csv(folder / "results.csv").assign(format=2).to_csv(folder / "results.csv")
    with pytest.raises(InputError, match="Upgrade tabbench"):
        store.read_results_csv(folder / "results.csv")


@pytest.mark.parametrize("damage", [b"", b'{"run_id": "ab', b"[]", b"\xff\x00"])
def test_a_damaged_run_is_named_and_counts_as_not_done(folder, caplog, damage):
    path = next(folder.glob("runs/*/*.json"))
    path.write_bytes(damage)
    assert len(store.read_results(folder)) == 1
    assert store.read_run(folder, path.stem) is None
    assert str(path) in caplog.text


def test_an_empty_store_has_the_columns(tmp_path):
    assert list(store.write_results_csv(tmp_path).columns) == store.COLUMNS
    assert store.read_results_csv(tmp_path / "results.csv").empty
