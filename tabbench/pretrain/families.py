"""The validation tables: two ordinary families, and one for each of the prior's traits.

They share no code with the prior, and come from numpy's `RandomState`, whose streams are frozen. So they stay as they
are under any seed, device or edit of the prior, and runs can be compared. Never change a family; add one.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import RandomState


@dataclass(frozen=True)
class Draw:
    x: np.ndarray  # (rows, columns); the last QUERIES rows are the queries
    signal: np.ndarray  # (rows,): the regression target, or what the classes are cut from
    categorical: tuple[int, ...] = ()


@dataclass(frozen=True)
class Family:
    draw: Callable[[RandomState], Draw]
    classes: tuple[int, ...] = (0, 2, 0, 3)  # of its tables in turn; 0 is regression
    bins: int = 32


QUERIES = 128
ROWS = 384 + QUERIES


def _unit(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(0)) / values.std(0)


def _columns(rng: RandomState, rows: int, width: int) -> np.ndarray:
    """Mildly correlated."""
    return _unit(rng.randn(rows, width) + 0.5 * rng.randn(rows, 2) @ rng.randn(2, width))


def _curve(rng: RandomState, x: np.ndarray) -> np.ndarray:
    """A small network, in which earlier columns count for more."""
    weights = rng.randn(x.shape[1], 8) / np.arange(1, x.shape[1] + 1)[:, None]
    return _unit(np.tanh(x @ weights + rng.randn(8)) @ rng.randn(8))


def _boxes(rng: RandomState, x: np.ndarray, count: int) -> np.ndarray:
    """A sum of rules on two columns each."""
    inside = (
        x[:, rng.randint(x.shape[1], size=(count, 2))] * rng.choice([-1, 1], (count, 2)) > rng.randn(count, 2) - 0.5
    )
    return _unit(inside.all(-1) @ rng.randn(count))


def _noisy(rng: RandomState, signal: np.ndarray, loudness: float = 0.3) -> np.ndarray:
    return signal + loudness * rng.randn(len(signal))


def smooth(rng: RandomState, rows: int = ROWS, width: int = 10) -> Draw:
    x = _columns(rng, rows, width)
    return Draw(x, _noisy(rng, _curve(rng, x)))


def rules(rng: RandomState) -> Draw:
    """Skewed, rounded and missing cells under a tree-like target."""
    x = _columns(rng, ROWS, 10)
    x[:, :3] = np.round(2 * x[:, :3]) / 2
    signal = _noisy(rng, _boxes(rng, x, 12))
    x[:, 3:6] = np.exp(x[:, 3:6])
    x[:, 5:8][rng.rand(ROWS, 3) < 0.1] = np.nan
    return Draw(x, signal)


def repeated(rng: RandomState) -> Draw:
    """Every support row twice, and a noisy target."""
    table = smooth(rng)
    rows = np.r_[np.arange(ROWS - QUERIES) // 2, ROWS - QUERIES : ROWS]
    return Draw(table.x[rows], _noisy(rng, table.signal, 0.8)[rows])


def grouped(rng: RandomState) -> Draw:
    """Groups of eight similar rows with an effect of their own. No query's group is in the support."""
    group = np.arange(ROWS) // 8
    x = _columns(rng, ROWS, 10)[group] + rng.randn(ROWS, 10) * (np.arange(10) % 2)
    return Draw(x, _noisy(rng, _curve(rng, x) + 0.7 * rng.randn(ROWS)[group]))


def shifted(rng: RandomState) -> Draw:
    """A linear trend, with the queries at the far end of one column or of a sum of up to three."""
    x = _columns(rng, ROWS, 6)
    x = x[x[:, : rng.randint(1, 4)].sum(1).argsort()]
    return Draw(x, _noisy(rng, _unit(x[:, :3].sum(1) + _curve(rng, x)), 0.1))


def heavy_tails(rng: RandomState) -> Draw:
    """A log-normal target, or one with two gross errors in the support."""
    table = smooth(rng)
    errors = 50.0 * (np.arange(ROWS) < 2)
    return Draw(table.x, np.exp(1.5 * table.signal) if rng.rand() < 0.5 else table.signal + errors)


def interaction(rng: RandomState) -> Draw:
    """XOR of two or three among 16 columns."""
    x = rng.randn(ROWS, 16)
    return Draw(x, _noisy(rng, np.sign(x[:, rng.permutation(16)[: rng.randint(2, 4)]]).prod(1), 0.1))


def linear(rng: RandomState) -> Draw:
    """Exactly linear: 200 support rows by 50 columns."""
    x = rng.randn(200 + QUERIES, 50)
    return Draw(x, _unit(x @ rng.randn(50)))


def nominal(rng: RandomState) -> Draw:
    """A category of 200 levels that counts as much as all other columns."""
    table = smooth(rng, 2 * ROWS, 4)
    level = rng.randint(200, size=2 * ROWS)
    return Draw(np.c_[table.x, level], _unit(table.signal + rng.randn(200)[level]), categorical=(4,))


def correlated(rng: RandomState) -> Draw:
    """Six classes of two clusters each, in 24 columns that mix four factors."""
    cluster = rng.randint(12, size=ROWS)
    factors = 1.5 * rng.randn(12, 4)[cluster] + rng.randn(ROWS, 4)
    return Draw(factors @ rng.randn(4, 24) + 0.5 * rng.randn(ROWS, 24), _class_cuts(6, middles=True)[cluster % 6])


def tiny(rng: RandomState) -> Draw:
    """Eight support rows."""
    return smooth(rng, 8 + QUERIES, 3)


def blank(rng: RandomState) -> Draw:
    """Five real columns, 15 empty and 10 constant ones."""
    table = smooth(rng, ROWS, 5)
    return Draw(np.c_[table.x, np.full((ROWS, 15), np.nan), np.ones((ROWS, 10))], table.signal)


def window(rng: RandomState) -> Draw:
    """2,560 support rows: a quarter of a table with fine structure, cut at the medians of its two main columns."""
    x = _columns(rng, 4 * (2560 + QUERIES), 6)
    signal = _noisy(rng, _curve(rng, x) + _boxes(rng, x, 100) + 0.5 * np.sin(12 * x[:, 0]))
    rows = np.arange(len(x))
    for column in (0, 1):
        rows = rows[(rng.choice([-1, 1]) * x[rows, column]).argsort()[: len(rows) // 2]]
    rows = rng.permutation(rows)
    return Draw(x[rows], _unit(signal[rows]))


def _class_cuts(classes: int, middles: bool = False) -> np.ndarray:
    """Fixed borders between classes, or a value inside each class."""
    places = np.arange(classes) + 0.5 if middles else np.arange(1, classes)
    return 3 * places / classes - 1.5


def target(draw: Draw, classes: int) -> np.ndarray:
    return np.digitize(draw.signal, _class_cuts(classes)) if classes else draw.signal


FAMILIES = {
    "smooth": Family(smooth),
    "rules": Family(rules),
    "repeated": Family(repeated),
    "grouped": Family(grouped),
    "shifted": Family(shifted, classes=(0,)),
    "heavy_tails": Family(heavy_tails, classes=(0,)),
    "interaction": Family(interaction, classes=(2,)),
    "linear": Family(linear, classes=(0, 2), bins=16),
    "nominal": Family(nominal, bins=128),
    "correlated": Family(correlated, classes=(6,)),
    "tiny": Family(tiny, classes=(0, 2), bins=16),
    "blank": Family(blank, bins=16),
    "window": Family(window, bins=96),
}
