"""The synthetic table behind the figures of scale: python -m benchmarks.synthetic ROWS FILE.parquet."""

import sys

import numpy as np
import pandas as pd


def synthetic_table(n_rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Friedman's first function of 20 uniform columns, plus a fine ripple, a linear part and unit noise."""
    rng = np.random.default_rng(seed)
    x = rng.random((n_rows, 20))
    friedman = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
    ripple = 3 * np.sin(20 * x[:, 5] * x[:, 6])
    return x, friedman + ripple + x[:, 7:] @ np.linspace(-1, 1, 13) + rng.normal(size=n_rows)


def synthetic_frame(n_rows: int) -> pd.DataFrame:
    x, y = synthetic_table(n_rows, seed=0)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


if __name__ == "__main__":
    synthetic_frame(int(sys.argv[1])).to_parquet(sys.argv[2])
