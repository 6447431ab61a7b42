"""A GPU gives what the CPU gives. Opt in on a machine that has one: TABBENCH_TEST_GPU=1 pytest -k test_gpu"""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.datasets import make_friedman1

from tabbench import RetrievalClassifier, RetrievalRegressor, baselines
from tabbench.retrieval import load

pytestmark = pytest.mark.usefixtures("gpu")
# The largest difference from the CPU's float32, in probability or in standard deviations of the target.
TOLERANCE = {False: 1e-3, True: 0.05}


def table(n_classes=0, n_alike=0):
    """Training rows, their targets and queries, with missing cells and a category."""
    x, y = make_friedman1(400, 5, noise=0.5, random_state=0)
    x[::7, 1] = np.nan
    x = np.c_[x, x[:, [0]] + 0.01 * np.random.default_rng(0).normal(size=(400, n_alike))]
    frame = pd.DataFrame(x).rename(columns=str).assign(kind=list("abcd") * 100)
    y = pd.qcut(y, n_classes, labels=False) if n_classes else (y - y.mean()) / y.std()
    return frame[:300], y[:300], frame[300:]


def answers(model, queries):
    if hasattr(model, "predict_proba"):
        return model.predict_proba(queries)
    if hasattr(model, "predict_with_quantiles"):
        return np.column_stack(model.predict_with_quantiles(queries, [0.1, 0.9]))
    return model.predict(queries)


def pickled_devices(model):
    found = set()

    class Watcher(pickle.Pickler):
        def persistent_id(self, part):
            if isinstance(part, torch.Tensor):
                found.add(part.device.type)
            elif isinstance(part, torch.device):
                found.add(part.type)

    Watcher(io.BytesIO()).dump(model)
    return found


@pytest.mark.parametrize("halved", [False, True])
@pytest.mark.parametrize(("n_classes", "n_alike"), [(0, 0), (12, 0), (2, 30)])
def test_in_context(n_classes, n_alike, halved):
    X, y, queries = table(n_classes, n_alike)
    model = (RetrievalClassifier if n_classes else RetrievalRegressor)(mode="icl", recipe={"half_precision": halved})
    on_cpu = clone(model).set_params(device="cpu", recipe={"half_precision": False})
    expected = answers(on_cpu.fit(X, y), queries)
    np.testing.assert_allclose(answers(model.fit(X, y), queries), expected, atol=TOLERANCE[halved])


@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize(("backbone", "mode"), [("histpfn", "finetune"), ("tabpfn", "scratch")])
def test_a_model_trained_on_a_gpu_opens_on_a_cpu(backbone, mode, n_classes, tmp_path):
    X, y, queries = table(n_classes)
    kind = RetrievalClassifier if n_classes else RetrievalRegressor
    model = kind(backbone=backbone, mode=mode, recipe={"max_steps": 2, "start_competes": False}).fit(X, y)
    assert model.best_step_ > 0
    model.save(tmp_path / "model")
    assert pickled_devices(model) == {"cpu"}
    pickled = pickle.dumps(model)
    for other in (load(tmp_path / "model", device="cpu"), pickle.loads(pickled).set_params(device="cpu")):
        np.testing.assert_allclose(answers(other, queries), answers(model, queries), atol=TOLERANCE[True])


@pytest.mark.parametrize(("task", "n_classes"), [("Regressor", 0), ("Classifier", 3)])
@pytest.mark.parametrize("name", ["MLP", "ResNet", "FTTransformer", "SAINT"])
def test_networks(name, task, n_classes):
    X, y, queries = table(n_classes)
    model = getattr(baselines, name + task)(layers=1, width=16, max_epochs=8, batch_size=64, learning_rate=0.01)
    found = answers(model.fit(X, y), queries)
    assert min(model.curve_) < model.curve_[0]
    np.testing.assert_allclose(answers(model.set_params(device="cpu"), queries), found, atol=TOLERANCE[False])
