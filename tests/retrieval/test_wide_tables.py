"""Tables with more columns than the network reads."""

import numpy as np
import pytest
from sklearn.linear_model import RidgeCV
from sklearn.metrics import log_loss

from tabbench import RetrievalClassifier, RetrievalRegressor
from tabbench.retrieval import load
from tabbench.retrieval.wide import telling_columns

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_columns_that_agree_by_chance_do_not_make_it_sure():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(400, 1500)), rng.integers(2, size=400)
    model = RetrievalClassifier("icl").fit(x[:100], y[:100])
    assert log_loss(y[100:], model.predict_proba(x[100:])) < 1.15 * np.log(2)


def test_a_signal_spread_over_all_columns_is_read_nearly_as_ridge_reads_it():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(450, 3))
    x, y = factors @ rng.normal(size=(3, 1500)) + 5 * rng.normal(size=(450, 1500)), factors[:, 0]
    ours, ridge = (
        model.fit(x[:150], y[:150]).score(x[150:], y[150:]) for model in (RetrievalRegressor("icl"), RidgeCV())
    )
    assert ours > ridge - 0.05


@pytest.mark.parametrize("seed", range(3))
def test_the_telling_columns_are_kept_and_few_others(seed):
    rng = np.random.default_rng(seed)
    x, telling = rng.normal(size=(300, 400)), rng.choice(400, 4, replace=False)
    kept = telling_columns(x, x[:, telling].sum(1), rng)
    assert set(telling) <= set(kept) and len(kept) < 12


@pytest.mark.parametrize("n_rows", [2, 5, 60])
def test_wild_cells_batches_and_saving_change_nothing(tiny, tmp_path, n_rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n_rows + 8, 200))
    x[rng.random(x.shape) < 0.05] = np.nan
    x[0, :3] = x[-1, 3:6] = 1e300, -np.inf, 1e12
    model = RetrievalRegressor("icl", checkpoint=tiny["histpfn"], recipe={"half_precision": False})
    together = model.fit(x[:n_rows], rng.normal(size=n_rows)).predict(x[n_rows:])
    model.save(tmp_path / "model")
    saved = load(tmp_path / "model")
    assert np.isfinite(together).all()
    np.testing.assert_allclose([saved.predict(row[None])[0] for row in x[n_rows:]], together, atol=1e-4)
