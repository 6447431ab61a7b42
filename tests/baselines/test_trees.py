import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

from tabbench.baselines.trees import LevelMeans, thread_limit
from tabbench.data import find_tables, fold_count, split


def library_default(name, task):
    kind = "Classifier" if task == "classification" else "Regressor"
    if name == "xgboost":
        model = getattr(xgboost, f"XGB{kind}")(tree_method="exact", base_score=0.5)
    else:
        model = getattr(ensemble, name.title().replace("_", "") + kind)(random_state=0)
    if name == "hist_gradient_boosting":
        return model
    return make_pipeline(make_column_transformer((OneHotEncoder(), ["c"]), remainder="passthrough"), model)


@pytest.mark.parametrize("name", ["xgboost", "random_forest", "gradient_boosting", "hist_gradient_boosting"])
def test_the_default_is_the_library_on_the_benchmarks_inputs(default, name, task, table):
    X, targets = table
    X = X.astype({"a": "float32", "b": "float32", "c": "category"})
    y = targets[task] if task == "regression" else (targets[task] == "yes").astype(int)
    method = "predict" if task == "regression" else "predict_proba"
    ours, theirs = (model.fit(X[:300], y[:300]) for model in (default(name, task), library_default(name, task)))
    np.testing.assert_allclose(getattr(ours, method)(X[300:]), getattr(theirs, method)(X[300:]), atol=1e-6)


def test_the_target_transform_is_scikit_learns(default, table):
    X, targets = table
    y = np.exp(targets["regression"])
    gaussianise = QuantileTransformer(n_quantiles=len(y), output_distribution="normal")
    theirs = TransformedTargetRegressor(library_default("xgboost", "regression"), transformer=gaussianise)
    ours = default("xgboost", "regression", transform_target=True)
    np.testing.assert_allclose(ours.fit(X, y).predict(X), theirs.fit(X, y).predict(X), rtol=1e-4)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_estimator_checks(quick, task):
    check_estimator(quick("xgboost", task))


def test_a_rows_own_target_stays_out_of_its_level_mean():
    rng = np.random.default_rng(0)
    codes, noise = rng.integers(1000, size=3000).astype(float), rng.normal(size=(3000, 1))
    encoder = LevelMeans(1000)
    crossed = encoder.fit_transform(codes, noise, seed=0)
    assert abs(np.corrcoef(crossed[:, 0], noise[:, 0])[0, 1]) < 0.1
    assert np.corrcoef(encoder.transform(codes)[:, 0], noise[:, 0])[0, 1] > 0.4


@pytest.mark.parametrize("limit", [1, 2])
def test_threads_follow_the_process(limit):
    with threadpool_limits(limit):
        assert thread_limit() == limit


def test_catboost_writes_nothing(quick, table, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    quick("catboost", "regression").fit(table[0], table[1]["regression"])
    assert list(tmp_path.iterdir()) == []
    assert capfd.readouterr().out == ""


def test_a_model_imports_only_its_own_library():
    script = """
import sys
from tabbench import baselines
baselines.RandomForestRegressor(n_estimators=1).fit([[0], [1]], [0, 1])
assert not {"torch", "xgboost", "catboost"} & set(sys.modules)
baselines.XGBoostRegressor(n_estimators=1).fit([[0], [1]], [0, 1])
assert "torch" not in sys.modules
sys.modules["catboost"] = None
baselines.CatBoostRegressor
"""
    error = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr.splitlines()[-1]
    assert error.endswith("InputError: CatBoost is an optional extra and is not installed. Run: pip install catboost")


def fold_scores(model, shared, suite, dataset, n_folds=None):
    table = find_tables(suite, [dataset], str(shared / "tables"))[0].load()
    for fold in range(n_folds or fold_count(table, 10_000)):
        train, _, test = split(table, fold, 10_000)
        model.fit(table.features.iloc[train], table.target.iloc[train])
        yield model.score(table.features.iloc[test], table.target.iloc[test])


SMALL_TABLES = [
    ("mixed_classification", "compas-two-years"),
    ("mixed_regression", "abalone"),
    ("mixed_regression", "analcatdata_supreme"),
]


@pytest.mark.parametrize(("suite", "dataset"), SMALL_TABLES)
@pytest.mark.parametrize(("name", "label"), [("gradient_boosting", "GradientBoostingTree"), ("xgboost", "XGBoost")])
def test_published_scores(default, shared, name, label, suite, dataset):
    published = pd.read_csv(shared / "published" / "scores.csv").set_index(["suite", "dataset", "model", "setting"])
    scores = list(fold_scores(default(name, suite.partition("_")[2]), shared, suite, dataset))
    assert np.mean(scores) == pytest.approx(published.score[suite, dataset, label, "default"], abs=0.0015)


@pytest.mark.parametrize(("suite", "dataset"), SMALL_TABLES[:2])
def test_catboost_gives_the_prototypes_yardstick(default, shared, suite, dataset):
    yardstick = pd.read_csv(shared / "backbone" / "scores.csv").set_index(["suite", "dataset"]).catboost_default
    (score,) = fold_scores(default("catboost", suite.partition("_")[2]), shared, suite, dataset, n_folds=1)
    assert score == pytest.approx(yardstick[suite, dataset], abs=0.0015)
