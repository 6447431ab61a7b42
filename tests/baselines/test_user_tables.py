"""Every baseline on the tables that people really have."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score

from tabbench.errors import InputError


def held_out_score(model, X, y):
    cut = len(X) * 3 // 4
    return model.fit(X[:cut], y[:cut]).score(X[cut:], y[cut:])


def outputs(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)


def test_learns_through_missing_cells_and_useless_columns(quick, name, task, table):
    X, targets = table
    X.loc[::3, "b"] = np.nan
    X.loc[::40, ["a", "c"]] = None
    X = X.assign(empty=np.nan, constant=1, identifier=[f"row{i}" for i in range(len(X))])
    model = quick(name, task)
    assert held_out_score(model, X, targets[task]) > 0.8
    strange = X[:4].assign(a=[np.inf, 1e300, -1e300, np.nan], c="unseen", empty=3.0, constant=2)
    assert np.isfinite(outputs(model, strange)).all()


def test_one_seed_gives_one_result_that_survives_a_pickle(quick, name, table):
    X, targets = table
    model = quick(name, "classification")
    first = model.fit(X[:100], targets["classification"][:100]).predict_proba(X)
    again = pickle.loads(pickle.dumps(clone(model).fit(X[:100], targets["classification"][:100])))
    np.testing.assert_array_equal(again.predict_proba(X[["c", "b", "a"]]), first)
    if name != "saint":
        np.testing.assert_allclose(model.predict_proba(X[7:8]), first[7:8], atol=1e-5)


def test_that_a_number_is_missing_is_itself_a_signal(quick, name):
    missing = np.random.default_rng(0).random(400) < 0.4
    X = np.where(missing, np.nan, np.arange(400) % 3)[:, None]
    assert held_out_score(quick(name, "classification"), X, missing) == 1


@pytest.mark.parametrize(("offset", "scale"), [(1e12, 1), (0, 1e-12), (0, 1e300)])
def test_offsets_and_scales_are_not_lost_to_float32(quick, name, table, offset, scale):
    X, targets = table
    X["a"] = offset + scale * X.a
    y = targets["regression"]
    model = quick(name, "regression").fit(X[:300], offset + scale * y[:300])
    assert r2_score(y[300:], (model.predict(X[300:]) - offset) / scale) > 0.85


def test_many_classes_with_gaps_and_rare_ones(quick, name):
    y = np.append(np.random.default_rng(0).integers(25, size=300) * 2, [77, 99, 99])
    X = np.column_stack([y // 10, y % 10])
    model = quick(name, "classification").fit(X, y)
    probabilities = model.predict_proba(X)
    np.testing.assert_array_equal(model.classes_, np.unique(y))
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-12)
    assert probabilities.shape == (303, 27)
    assert model.score(X, y) > 0.3


def test_thousands_of_categories(quick, name):
    rng = np.random.default_rng(0)
    shops = rng.integers(2000, size=10_000)
    X, y = pd.DataFrame({"shop": [f"shop {each}" for each in shops]}), rng.normal(size=2000)[shops]
    model = quick(name, "regression")
    if "max_epochs" in model.get_params():
        model.set_params(batch_size=256, max_epochs=10, learning_rate=0.03)
    assert held_out_score(model, X, y) > 0.5


def test_without_a_usable_column_it_predicts_the_average(default, name):
    X = pd.DataFrame({"empty": [np.nan] * 4, "constant": "a"})
    assert default(name, "regression").fit(X, [1, 2, 3, 10]).predict(X) == pytest.approx([4] * 4)
    assert default(name, "classification").fit(X, list("baaa")).predict_proba(X[:1]).tolist() == [[0.75, 0.25]]


@pytest.mark.parametrize("n_rows", [1, 6])
def test_a_constant_target_is_predicted(default, name, task, n_rows):
    model = default(name, task).fit(np.arange(n_rows)[:, None], [7] * n_rows)
    assert model.predict([[0], [50]]).tolist() == [7, 7]


@pytest.mark.parametrize("y", [[0, 1], [0, 1, 1, 2, 0]])
def test_a_handful_of_rows(quick, name, task, y):
    X = np.arange(len(y))[:, None]
    assert np.isfinite(outputs(quick(name, task).fit(X, y), X)).all()


def test_faulty_targets_are_refused(quick):
    model = quick("random_forest", "regression").fit([[1], [2]], [1, 2])
    with pytest.raises(InputError, match="3 rows and y has 2"):
        model.fit([[1], [2], [3]], [1, 2])
    with pytest.raises(InputError, match="1 of 3"):
        model.fit([[1], [2], [3]], [1, 2, None])
    with pytest.raises(NotFittedError):
        model.predict([[1]])


def messy_table(rng, n_rows):
    def holes(values):
        return pd.Series(values).mask(rng.random(n_rows) < rng.choice([0, 0.3, 0.97]))

    return pd.DataFrame(
        {
            "number": holes(rng.normal(size=n_rows) * 10.0 ** rng.integers(-200, 200)),
            "outlier": holes(np.where(rng.random(n_rows) < 0.1, 1e300, rng.random(n_rows))),
            "count": holes(rng.integers(3, size=n_rows)).astype("Int64"),
            "flag": holes(rng.random(n_rows) < 0.5).astype("boolean"),
            "text": holes([f"level {each}" for each in rng.integers(rng.choice([2, 90]), size=n_rows)]),
            "day": holes(pd.to_datetime(rng.integers(20_000, size=n_rows), unit="D")),
            "once": [1.0] + [np.nan] * (n_rows - 1),
        }
    )


@pytest.mark.parametrize("seed", range(4))
def test_random_messy_tables_give_finite_predictions(quick, name, task, seed):
    rng = np.random.default_rng(seed)
    n_rows = rng.choice([3, 12, 150])
    X = messy_table(rng, n_rows).sample(rng.integers(1, 8), axis=1, random_state=seed)
    y = rng.lognormal(sigma=3, size=n_rows)
    model = quick(name, task)
    extras = {"max_epochs": 2, "early_stopping": True, "n_iter_no_change": 2, "transform_target": bool(seed % 2)}
    model.set_params(**{key: value for key, value in extras.items() if key in model.get_params()})
    model.fit(X, y if task == "regression" else np.log(y).astype(int) // 2)
    assert np.isfinite(outputs(model, messy_table(rng, 20)[X.columns])).all()
