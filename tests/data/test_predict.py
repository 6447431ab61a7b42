import logging
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tabbench import RetrievalClassifier, RetrievalRegressor
from tabbench.command import parse_settings
from tabbench.errors import InputError
from tabbench.predict import Settings, predict


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def shop(folder):
    """A table in which each column matters, saved as a German spreadsheet saves it."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "code": rng.choice(["007", "7", "A1"], 150),
            "price": rng.uniform(0, 3000, 150).round(2),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 365, 150), unit="D"),
        }
    )
    frame["sales"] = 10 * (frame["code"] == "007") + frame["price"] / 300 + frame["day"].dt.month
    frame["kind"] = np.where(frame["price"] > 1500, "=dear", "<b>cheap</b>")
    frame.to_csv("train.csv", sep=";", decimal=",", date_format="%d/%m/%Y", index=False)
    return frame


def run(command):
    predict(parse_settings(Settings, command.split()))


QUICK = "train=train.csv model=icl recipe.members=1"


def test_probabilities_follow_the_test_files_rows_and_labels_stay_text(shop, folder):
    (folder / "test.csv").write_text("ID,Day,PRICE,code\n09,2024-03-01,2900,A1\n=2,2024-03-01,50,new\n")
    run(f"{QUICK} target=kind drop=sales test=test.csv out=new/p.csv keep=id")
    written = pd.read_csv("new/p.csv")
    assert list(written) == ["ID", "prediction", "probability_<b>cheap</b>", "probability_=dear"]
    assert written["ID"].tolist() == ["09", "'=2"]
    assert written["prediction"].tolist() == ["'=dear", "<b>cheap</b>"]
    assert_allclose(written.iloc[:, 2:].sum(axis=1), 1, atol=1e-6)


def test_the_test_file_is_read_as_the_training_file_was_also_from_a_saved_model(shop, folder):
    # Alone, this file would leave 007, 1.234 and 01/11/2024 open.
    (folder / "test.csv").write_text("code;price;day\n007;1.234;01/11/2024\n7;1.234;01/11/2024\n")
    run(f"{QUICK} target=sales drop=kind test=test.csv out=now.parquet save=sales.model")
    run("load=sales.model test=test.csv out=later.tsv")

    model = RetrievalRegressor(mode="icl", recipe={"members": 1}).fit(shop.iloc[:, :3], shop["sales"])
    rows = pd.DataFrame({"code": ["007", "7"], "price": 1234.0, "day": pd.Timestamp("2024-11-01")})
    expected = np.column_stack([model.predict(rows), model.predict_quantiles(rows)])
    for written in (pd.read_parquet("now.parquet"), pd.read_csv("later.tsv", sep="\t")):
        assert list(written) == ["prediction", "quantile_0.1", "quantile_0.5", "quantile_0.9"]
        assert_allclose(written, expected, rtol=1e-5)


def test_a_model_saved_from_python_and_a_workbook_with_an_empty_row(shop):
    model = RetrievalClassifier(mode="icl", recipe={"members": 1}).fit(shop.iloc[:, :3], shop["kind"])
    model.save("kind.model")
    shop.iloc[:, :3].reindex([0, -1, 1, 2]).to_excel("test.xlsx", index=False)
    run("load=kind.model test=test.xlsx out=p.parquet")
    written = pd.read_parquet("p.parquet")
    assert written["row"].tolist() == [1, 3, 4]
    assert_allclose(written.iloc[:, 2:], model.predict_proba(shop[:3]), atol=1e-5)


def test_the_user_is_told_when_the_starting_weights_were_kept(shop, caplog):
    caplog.set_level(logging.INFO, "tabbench")
    run("train=train.csv target=kind time=day save=m recipe.members=1 recipe.max_steps=0")
    assert "starting weights were kept" in caplog.text


@pytest.mark.parametrize(
    ("command", "test", "message"),
    [
        ("test=test.csv out=./train.csv", "", "overwrite .* train="),
        ("test=test.csv out=link.csv", "", "overwrite .* test="),
        ("test=test.csv out=p.csv save=p.csv", "", "overwrite .* save="),
        ("save=train.csv", "", "overwrite"),
        ("save=.", "", "not a file"),
        ("save=train.csv/m", "", "cannot be written"),
        ("test=test.csv", "", "out="),
        ("test=none.csv out=p.csv", "", "no such file"),
        ("test=test.csv out=p.doc", "", "format"),
        ("test=test.csv out=p.csv quantiles=10,90", "", "between 0 and 1"),
        ("save=m retrieval=many", "", "retrieval="),
        ("load=test.csv", "", "Leave out train=, target="),
        ("test=test.csv out=p.csv test_options.shet=a", "", "'sheet'"),
        ("test=test.csv out=p.csv", "code,day\n7,2024-01-01\n", r"test\.csv: .*missing: 'price'"),
        ("test=test.csv out=p.csv", "code,day,price\n7,45000,1\n", "'day' should hold dates"),
        ("test=test.csv out=p.csv", "code,day,price\n7,2024-01-01,5%\n", "'price' is written with no unit"),
        ("test=test.csv out=p.csv keep=id", "code,day,price\n7,2024-01-01,5\n", "Unknown column 'id'"),
    ],
)
def test_faults_are_found_before_the_fit(shop, folder, monkeypatch, command, test, message):
    (folder / "test.csv").write_text(test)
    (folder / "link.csv").symlink_to("test.csv")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    monkeypatch.setattr(RetrievalRegressor, "fit", lambda *_, **__: pytest.fail("the fit started"))
    with pytest.raises(InputError, match=message):
        run(f"train=train.csv target=sales drop=kind {command}")
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_help_loads_no_heavy_library_and_a_mistake_has_no_traceback():
    command = [sys.executable, "-X", "importtime", "-m", "tabbench.predict"]
    helped = subprocess.run([*command, "--help"], capture_output=True, text=True, check=True)
    assert "train=a.csv" in helped.stdout and "pandas" not in helped.stderr and "torch" not in helped.stderr
    refused = subprocess.run([*command, "trian=a.csv"], capture_output=True, text=True, check=False)
    assert refused.returncode == 2 and "'train'" in refused.stderr and "Traceback" not in refused.stderr
