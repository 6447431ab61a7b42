from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from hydra.utils import get_class
from omegaconf import OmegaConf

_BRIEF = {"max_epochs": 12, "batch_size": 64, "learning_rate": 0.01, "layers": 1, "width": 16, "device": "cpu"}
# Settings that learn an easy table within a fraction of a second.
QUICK = {
    "xgboost": {"n_estimators": 20},
    "random_forest": {"n_estimators": 15},
    "gradient_boosting": {"n_estimators": 20, "learning_rate": 0.3},
    "hist_gradient_boosting": {"max_iter": 20, "learning_rate": 0.3},
    "catboost": {"iterations": 30, "depth": 3},
    "mlp": _BRIEF | {"embedding_width": 4},
    "resnet": _BRIEF | {"embedding_width": 4},
    "ft_transformer": _BRIEF | {"heads": 2},
    "saint": _BRIEF | {"heads": 1, "width": 8},
}


@pytest.fixture(params=QUICK)
def name(request):
    return request.param


@pytest.fixture(params=["classification", "regression"])
def task(request):
    return request.param


@pytest.fixture(scope="session")
def configs():
    folder = files("tabbench.conf") / "model"
    return {name: OmegaConf.to_container(OmegaConf.load(str(folder / f"{name}.yaml"))) for name in QUICK}


@pytest.fixture(scope="session")
def default(configs):
    return lambda name, task, **arguments: get_class(configs[name]["_target_"][task])(**arguments)


@pytest.fixture(scope="session")
def quick(default):
    return lambda name, task, **arguments: default(name, task, **QUICK[name] | arguments)


@pytest.fixture
def table():
    """400 rows, and for each task a target that needs both the first number and the category."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=400), "b": rng.normal(size=400), "c": rng.choice(list("xyz"), 400)})
    values = (X.a + 2 * (X.c == "y")).to_numpy()
    return X, {"regression": values, "classification": np.where(values > 0.6, "yes", "no")}
