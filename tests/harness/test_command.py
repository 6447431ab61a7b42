"""The command as a user meets it: scores, results.csv, messages."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge

from tabbench import RetrievalRegressor, store
from tabbench.data import find_tables, split
from tabbench.harness.evaluate import _as_numbers, classification_scores


def parts(table, fold):
    return [(table.features.iloc[rows], table.target.iloc[rows]) for rows in split(table, fold, None)]


def test_scores_are_those_of_a_plain_script(bench):
    frame = pd.read_csv("table.csv")
    frame.assign(y=pd.cut(frame["y"], [-9, -1, 1, 9], labels=["low", "mid", "=top"])).to_csv("kinds.csv", index=False)
    targets = "{classification:sklearn.linear_model.LogisticRegression,regression:sklearn.linear_model.Ridge}"
    done = bench.run(
        "-m",
        *bench.table,
        "suite.path=table.csv,kinds.csv",
        "model=custom",
        f"model._target_={targets}",
        "folds=2",
        "workers=1",
    )
    assert done.status == 0, done.err
    results = bench.results()
    assert len(results) == 4
    for row in results.itertuples():
        (source,) = find_tables("file", path=f"{row.dataset}.csv", target="y")
        train, *scored = parts(source.load(), row.fold)
        model = (Ridge() if row.dataset == "table" else LogisticRegression()).fit(*train)
        assert row.n_train == len(train[1])
        for part, (x, y) in zip(("val", "test"), scored, strict=True):
            if row.dataset == "table":
                expected = [model.score(x, y), metrics.root_mean_squared_error(y, model.predict(x)), np.nan]
            else:
                proba = model.predict_proba(x)
                expected = [
                    model.score(x, y),
                    metrics.log_loss(y, proba),
                    metrics.roc_auc_score(y, proba, multi_class="ovr"),
                ]
            np.testing.assert_allclose([getattr(row, f"{part}_{name}") for name in ("score", "loss", "auc")], expected)
    assert f"{results.groupby('dataset')['test_score'].mean()['kinds']:.4f}" in done.out
    assert {path.name for path in Path().iterdir()} <= {"outputs", "table.csv", "kinds.csv", "probe.py", "__pycache__"}
    record = json.loads(store.run_path(Path("outputs"), results["run_id"][0]).read_text())
    assert record["hardware"]["cpu"]
    assert record["versions"]["numpy"] == np.__version__


def test_a_retrieval_regressor_s_intervals_are_scored(bench):
    done = bench.run(*bench.table, "model=icl", "folds=1", "workers=1")
    (source,) = find_tables("file", path="table.csv", target="y")
    train, _, (x, y) = parts(source.load(), 0)
    low, _, high = RetrievalRegressor(mode="icl").fit(*train).predict_quantiles(x).T
    assert bench.results()["test_cover"][0] == pytest.approx(y.between(low, high).mean(), abs=0.025)
    assert "in 80% interval" in done.out


def test_an_argument_for_one_task_leaves_the_other_s_runs_as_they_are(bench):
    frame = pd.read_csv("table.csv")
    frame.assign(y=frame["y"] > 0).to_csv("kinds.csv", index=False)
    words = ("suite.path=table.csv,kinds.csv", "model=gradient_boosting", "model.transform_target=true,false")
    done = bench.run("-m", *bench.table, *words, "folds=1", "workers=1")
    assert done.status == 0, done.err
    losses = bench.results().groupby("task")["test_loss"]
    assert losses.size().tolist() == [2, 2]
    assert losses.nunique().to_dict() == {"classification": 1, "regression": 2}


def test_a_class_that_training_lacks_has_probability_zero():
    truth, proba = np.array([0, 1, 2, 2]), np.array([[0.9, 0.1], [0.5, 0.5], [0.2, 0.8], [0.6, 0.4]])
    scores = classification_scores(truth, np.array([0, 0, 2, 0]), proba, classes=np.array([0, 2]))
    full = np.insert(proba, 1, 0, axis=1)
    expected = {
        "score": 0.5,
        "loss": metrics.log_loss(truth, full),
        "auc": metrics.roc_auc_score(truth, full, multi_class="ovr"),
    }
    assert scores == pytest.approx(expected)


def test_a_yaml_file_searches_a_pipeline_on_a_messy_table(bench):
    frame = pd.read_csv("table.csv").rename(columns={"y": "Price (€)"})
    frame.assign(b=frame["b"].mask(frame.index % 7 == 0), town=["north", "south"] * 100).to_csv(
        "my sales.csv", index=False
    )
    Path("mine.yaml").write_text(
        "_target_: sklearn.pipeline.make_pipeline\n"
        "_args_: [{_target_: sklearn.preprocessing.StandardScaler}, {_target_: sklearn.svm.SVR}]\n"
        "search:\n  svr__C: {log_uniform: [0.01, 100]}\n"
    )
    done = bench.run(
        "model=mine.yaml", "suite=file", "suite.path=my sales.csv", "suite.target=Price (€)", "trials=3", "workers=1"
    )
    assert done.status == 0, done.err
    results = bench.results()
    assert set(results["method"]) == {"mine"}
    means = results.groupby("trial")[["val_score", "test_score"]].mean()
    assert means["val_score"].nunique() == 4
    assert f"{means['test_score'][means['val_score'].idxmax()]:.4f}" in done.out


def test_a_repeat_runs_nothing_a_name_relabels_and_force_runs_again(bench):
    words = [*bench.probe, "workers=1"]
    assert bench.run(*words, "folds=2").status == 0
    assert "5 runs: 2 done, 3 left" in bench.run(*words, "dry_run=true", "name=other").out
    first = Path("outputs/results.csv").read_text()
    Path("outputs/results.csv").unlink()
    assert "2 skipped" in bench.run(*words, "folds=2").out
    assert Path("outputs/results.csv").read_text() == first
    bench.run(*words, "folds=1", "name==mine")
    assert list(bench.results()["method"]) == ["=mine"] * 2
    assert ",'=mine," in Path("outputs/results.csv").read_text()
    assert len(bench.fits()) == 2
    bench.run(*words, "folds=2", "force=true")
    assert len(bench.fits()) == 4
    assert len(bench.results()) == 2


def test_a_sweep_shares_its_workers_and_passes_groups_on(bench):
    pd.read_csv("table.csv").assign(shop=np.arange(200) // 5).to_csv("table.csv", index=False)
    assert bench.run("-m", *bench.probe, "suite.group=shop", "seed=0,1,2", "folds=1", "workers=1").status == 0
    assert [(fit.run[0], fit.grouped) for fit in bench.fits()] == [("0", True), ("1", True), ("2", True)]
    assert len({fit.pid for fit in bench.fits()}) == 1


def test_a_damaged_table_costs_only_itself(bench, mirror):
    Path("mirror/numerical_regression/pol.parquet").write_text("not Parquet")
    done = bench.run(
        "model=custom",
        "model._target_=probe.Probe",
        "suite=numerical_regression",
        mirror,
        "datasets=[pol,abalone]",
        "folds=1",
    )
    assert done.status == 1
    assert "pol.parquet" in done.err
    assert list(bench.results()["dataset"]) == ["abalone"]


def test_our_own_models_run(bench):
    done = bench.run("-m", *bench.table, "model=icl,xgboost", "folds=1", "workers=1")
    assert done.status == 0, done.err
    results = bench.results().set_index("method")
    assert list(results.loc["icl", ["backbone", "retrieval"]]) == ["histpfn", "10k"]
    assert results.loc["xgboost", ["backbone", "retrieval"]].isna().all()
    assert results.loc["icl", "test_score"] > 0.2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("modle=icl", "Did you mean 'model'"),
        ("model=finetun", "Did you mean 'finetune'"),
        ("suite=mixed", "mixed_regression"),
        ("retrieval=5000", "retrieval.size=5000"),
        ("datasets=[adlt]", "Did you mean 'adult'"),
        ("datasets=[pol]", "suite=numerical_classification"),
        ("model=xgboost model.max_dept=3", "Did you mean 'max_depth'"),
        ("model.recipe.max_step=3", "Did you mean 'max_steps'"),
        ("model=xgboost model.search.max_depth={unifrom:[1,2]}", "Did you mean 'uniform'"),
        ("model=custom", "model._target_="),
        ("model=custom model._target_=nowhere.Model", "Cannot import nowhere.Model"),
        ("model=custom model._target_=sklearn.decomposition.PCA", "no fit and predict"),
        ("model=absent.yaml", "no model file"),
        ("model=icl,xgboost", "Add -m"),
        ("-m model=icl,xgboost name=x", "both be named"),
        ("-m output_dir=a,b", "cannot be swept"),
        ("suite.path=table.csv", "suite=file"),
        ("suite=file", "suite.target="),
        ("launcher.gpus=1", "launcher=slurm"),
        ("suite=mixed_regression data_dir=absent", "data_dir="),
        ("checkpoint=absent.pt", "does not exist"),
        ("folds=0", "whole number"),
        ("seed=x", "whole number"),
        ("time_limit=soon", "seconds"),
        ("datasets=adult shard=5/4", "i/n"),
        ("datasets=adult device=gpu", "Unknown device"),
        ("datasets=adult output_dir=table.csv", "table.csv"),
        ("name=${nothing}", "nothing"),
        ("datasets=[a", "Cannot read"),
        ("icl", "key=value"),
        ("--folds", "key=value"),
    ],
)
def test_a_mistake_gives_one_line_with_the_way_out(bench, words, message):
    done = bench.run(*words.split())
    assert done.status == 2
    assert message in done.err
    assert done.err.count("\n") == 1


def test_help_names_every_setting_and_imports_nothing_heavy(bench):
    shown = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "tabbench", "--help"], capture_output=True, text=True, check=True
    )
    assert not any(library in shown.stderr for library in ("pandas", "torch", "sklearn"))
    settings = [line.partition(":")[0] for line in bench.run("--cfg").out.splitlines() if line[0] != " "]
    assert len(settings) > 15
    assert [key for key in settings if f"{key}=" not in shown.stdout] == ["sweep", "variants"]


def test_an_outside_estimator_gets_the_training_median_for_a_missing_number():
    prepare = _as_numbers(pd.DataFrame({"a": [1.0, 2.0, 9.0, np.inf], "b": np.nan}))
    filled = prepare(pd.DataFrame({"a": [np.nan, -np.inf, 50.0], "b": [np.nan, 1.0, 2.0]}))
    assert filled.to_dict("list") == {"a": [2, 2, 50], "b": [0, 1, 2]}
