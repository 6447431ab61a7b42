"""In-context error beside a random forest's on short, wide and redundant tables: python -m benchmarks.awkward.

Error is the squared error of the value or of the probability, over that of guessing the training mean.
"""

from collections.abc import Iterator

import numpy as np
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.preprocessing import KBinsDiscretizer

from benchmarks.measure import Figures, show
from tabbench import RetrievalClassifier, RetrievalRegressor
from tabbench.columns import ColumnEncoder, encode_classes
from tabbench.data import find_tables

N_TRAIN, N_TEST = 1000, 1000


def spoilt(x: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray, int]]:
    """Each case's name, cells and number of training rows. The added columns say nothing about the target."""
    noise, shared = rng.normal(size=(len(x), 2000)), rng.normal(size=(len(x), 1))
    dummies = KBinsDiscretizer(10, encode="onehot-dense", strategy="uniform").fit_transform(np.nan_to_num(x))
    yield "as it is", x, N_TRAIN
    yield "every column binned and one-hot", dummies, N_TRAIN
    yield "80 rare flags", np.c_[x, noise[:, :80] > 2], N_TRAIN
    yield "80 correlated columns", np.c_[x, shared + 0.2 * noise[:, :80]], N_TRAIN
    yield "80 columns missing together", np.c_[x, np.where(shared > 0, noise[:, :80], np.nan)], N_TRAIN
    yield "150 rows, 50 more columns", np.c_[x, noise[:, :50]], 150
    yield "150 rows, 2,000 more columns", np.c_[x, noise], 150


def compare(x: np.ndarray, y: np.ndarray, n_train: int) -> Figures:
    train, truth, queries = (x[:n_train], y[:n_train]), y[-N_TEST:], x[-N_TEST:]
    if y.dtype.kind == "f":
        ours = RetrievalRegressor("icl").fit(*train).predict(queries)
    else:
        ours = RetrievalClassifier("icl").fit(*train).predict_proba(queries)[:, 1]
    forest = RandomForestRegressor(min_samples_leaf=3, max_features=0.33, random_state=0).fit(*train).predict(queries)
    guess = np.square(train[1].mean() - truth).mean()
    return {name: np.square(each - truth).mean() / guess for name, each in (("icl", ours), ("forest", forest))}


def main() -> None:
    rng, adult = np.random.default_rng(0), find_tables("sample", ["adult"])[0].load()
    rows = rng.permutation(len(adult.target))[: N_TRAIN + N_TEST]
    tables = {
        "Adult": (ColumnEncoder().fit_transform(adult.features)[rows], encode_classes(adult.target)[1][rows]),
        "Friedman": make_friedman1(len(rows), noise=1, random_state=0),
    }
    for title, (x, y) in tables.items():
        show(title, {name: compare(cells, y, n_train) for name, cells, n_train in spoilt(x, rng)})


if __name__ == "__main__":
    main()
