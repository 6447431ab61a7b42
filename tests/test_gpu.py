"""A GPU gives what the CPU gives. Opt in on a machine that has one: TABBENCH_TEST_GPU=1 pytest tests/test_gpu.py"""

import os
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.datasets import make_friedman1

from tabbench import RetrievalClassifier, RetrievalRegressor, baselines
from tabbench.command import parse_settings
from tabbench.pretrain.loop import pretrain
from tabbench.pretrain.settings import Settings
from tabbench.retrieval import load

pytestmark = pytest.mark.skipif(not os.environ.get("TABBENCH_TEST_GPU"), reason="set TABBENCH_TEST_GPU=1")
# The largest difference from the CPU's float32, in probability or in standard deviations of the target.
TOLERANCE = {False: 1e-3, True: 0.05}


@pytest.fixture(autouse=True)
def uses_the_gpu():
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.max_memory_allocated()
    yield
    assert torch.cuda.max_memory_allocated() > before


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
    pickled = pickle.dumps(model)
    assert b"cuda" not in pickled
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


@pytest.fixture
def train(tmp_path):
    matmul_precision = torch.get_float32_matmul_precision()

    def run(folder, *more):
        sizes = [f"network.{size}" for size in ("width=32", "heads=1", "layers=1", "hidden=32")]
        words = [f"output_dir={tmp_path / folder}", *sizes, "steps=6", "step_rows=1024", "validation_tables=0", *more]
        return pretrain(parse_settings(Settings, words))

    yield run
    torch.set_float32_matmul_precision(matmul_precision)


def losses(run):
    return [entry["loss"] for entry in run.history if "loss" in entry]


@pytest.mark.parametrize("backbone", ["backbone=histpfn", "backbone=tabpfn"])
def test_pretraining_resumes_with_the_same_tables(train, backbone):
    whole = train("whole", backbone, "compile=false")
    assert train("broken", backbone, "compile=false", "stop_after=0.001").cost.steps == 1
    resumed = train("broken", backbone, "compile=false", "validation_tables=1")
    assert len(losses(whole)) == 6
    np.testing.assert_allclose(losses(resumed), losses(whole), rtol=0.01)


def test_compiled_pretraining(train):
    compiled = train("compiled")
    assert compiled.gradients.compiled, "it fell back to plain layers"
    np.testing.assert_allclose(losses(compiled), losses(train("plain", "compile=false")), rtol=0.05)
