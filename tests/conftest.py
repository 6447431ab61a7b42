import os
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"

# Many tests ask for the same result twice, which is promised on a CPU only, and device=auto would take a GPU.
if not os.environ.get("TABBENCH_TEST_GPU"):
    os.environ["CUDA_VISIBLE_DEVICES"] = ""


@pytest.fixture(scope="session")
def shared():
    """The folder beside the checkout that holds the benchmark's tables and the prototype network."""
    if not (SHARED / "tables").is_dir():
        pytest.skip("the benchmark's tables are not beside the checkout")
    return SHARED


@pytest.fixture
def paper_transformer():
    """Fits the paper's QuantileTransformer. Since 1.10 scikit-learn's knots do not interpolate; pandas' do."""
    import pandas as pd
    from sklearn.preprocessing import QuantileTransformer

    def fit(x):
        transformer = QuantileTransformer(n_quantiles=min(1000, len(x)), output_distribution="normal").fit(x)
        transformer.quantiles_ = pd.DataFrame(x).quantile(transformer.references_).to_numpy()
        return transformer

    return fit


@pytest.fixture
def gpu():
    """Skips the test unless the user opted in, and fails it if it put nothing on the GPU."""
    if not os.environ.get("TABBENCH_TEST_GPU"):
        pytest.skip("set TABBENCH_TEST_GPU=1")
    import torch

    matmul_precision = torch.get_float32_matmul_precision()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.max_memory_allocated()
    yield
    torch.set_float32_matmul_precision(matmul_precision)  # pretraining lowers it for the process
    assert torch.cuda.max_memory_allocated() > before


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TABBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
