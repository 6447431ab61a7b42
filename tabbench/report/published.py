"""Other people's figures: the scores and bounds that ship with us, and the benchmark's pool of runs."""

from pathlib import Path

import numpy as np
import pandas as pd

from tabbench.downloads import download
from tabbench.errors import InputError
from tabbench.report.entries import PUBLISHED, TITLES, Entry

DATA = Path(__file__).with_name("published_data")
POOL_URL = "https://figshare.com/ndownloader/files/40081681"
POOL_MODELS = {
    "XGBoost": "xgboost",
    "GradientBoostingTree": "gradient_boosting",
    "RandomForest": "random_forest",
    "FT Transformer": "ft_transformer",
    "SAINT": "saint",
    "Resnet": "resnet",
    "MLP": "mlp",
}
_POOL_NUMBERS = ["mean_val_score", "mean_test_score", "mean_r2_val", "mean_r2_test", "mean_time"]
_POOL_COLUMNS = ["benchmark", "data__keyword", "model_name", "hp", *_POOL_NUMBERS]


def published_entry(model: str, retrieval: str = "", searched: bool = False) -> Entry:
    name = f"TabPFN {TITLES[model].lower()} {retrieval}" if retrieval else TITLES[model]
    return Entry(f"{name} (published)", model, model, "tabpfn" if retrieval else "", retrieval, PUBLISHED, searched)


def published_scores() -> dict[Entry, dict[tuple[str, str], float]]:
    """Test scores by entry and (suite, table), each a mean over the protocol's folds."""
    scores: dict[Entry, dict[tuple[str, str], float]] = {}
    for row in pd.read_csv(DATA / "scores.csv", keep_default_na=False).itertuples():
        scores.setdefault(published_entry(row.model, row.retrieval), {})[row.suite, row.dataset] = row.score
    return scores


def published_bounds() -> dict[tuple[str, str], tuple[float, float]]:
    rows = pd.read_csv(DATA / "bounds.csv").itertuples()
    return {(row.suite, row.dataset): (row.test_low, row.test_high) for row in rows}


def printed_table1() -> pd.DataFrame:
    return pd.read_csv(DATA / "table1.csv")


def download_pool() -> Path:
    """The cached copy of the benchmark's table of runs, fetched on first use."""
    path = download(POOL_URL, "benchmark_total.csv", "Download it elsewhere and pass pool=<path to the file>.")
    # No hash is published, so this is what keeps a proxy's or a login's page out of the cache.
    with path.open("rb") as file:
        is_pool = b"data__keyword" in file.readline()
    if not is_pool:
        path.unlink()
        raise InputError(f"{POOL_URL} did not send the table of runs. Save it with a browser and pass pool=<path>.")
    return path


def read_pool(path: Path) -> pd.DataFrame:
    """The seven baselines' usable runs: suite, dataset, model, default (bool), val, test, seconds."""
    try:
        runs = pd.read_csv(path, usecols=_POOL_COLUMNS, dtype=dict.fromkeys(_POOL_NUMBERS, float))
    except ValueError as error:
        raise InputError(f"{path} is not the benchmark's benchmark_total.csv ({error}). Try pool=published.") from error
    runs = runs[runs.model_name.isin(POOL_MODELS) & runs.benchmark.str.endswith("_medium", na=False)]
    regression = runs.benchmark.str.contains("regression")
    pool = pd.DataFrame(
        {
            "suite": runs.benchmark.str.removesuffix("_medium").str.replace("categorical", "mixed"),
            "dataset": runs.data__keyword,
            "model": runs.model_name.map(POOL_MODELS),
            "default": runs.hp == "default",
            "val": runs.mean_r2_val.where(regression, runs.mean_val_score),
            "test": runs.mean_r2_test.where(regression, runs.mean_test_score),
            "seconds": runs.mean_time,
        }
    )
    pool = pool[np.isfinite(pool.val) & np.isfinite(pool.test)]
    return pool.assign(val=pool.val.clip(lower=0), test=pool.test.clip(lower=0))
