"""Holding rows back, so that no related or later row stays among the training rows."""

from typing import Any

import numpy as np
import pandas as pd

from tabbench.columns.cells import distinct_labels
from tabbench.columns.rules import Dates, Numbers, choose_rule
from tabbench.errors import InputError


def holdout(
    n_rows: int, share: float, rng: np.random.Generator, classes: Any = None, groups: Any = None, times: Any = None
) -> tuple[np.ndarray, np.ndarray]:
    """The sorted indices of the kept rows, and of about `share` of the rows held back.

    classes : the draw is stratified, and every class keeps a row, even if its only rows are late ones.
    groups : no group has rows on both sides.
    times : every held row is later than every kept one. With `groups` as well, the early rows of held groups and
        the late rows of kept groups are on neither side.

    Nothing is held when nothing can be: one row, one group, one time, or one row in each class.
    """
    for name, column in (("classes", classes), ("groups", groups), ("times", times)):
        if column is not None and np.shape(column) != (n_rows,):
            raise InputError(f"{name} has shape {np.shape(column)}. Give one value for each of the {n_rows} rows.")
    n_held = max(1, round(share * n_rows))
    units = np.arange(n_rows) if groups is None else group_codes(groups)
    codes = np.zeros(n_rows, dtype=int) if classes is None else pd.factorize(pd.Series(classes))[0]
    moments = np.zeros(n_rows) if times is None else time_values(times)
    if times is None:
        held = _random_units(units, codes, n_held, rng)[units]
        kept = ~held
    else:
        late = _latest(moments, n_held)
        apart = late if groups is None else _latest_units(units, moments, n_held, rng)[units]
        kept, held = ~late & ~apart, late & apart

    for code in np.setdiff1d(codes, codes[kept]):
        rows = np.flatnonzero(codes == code)
        if not kept[rows].any():
            first = rows[moments[rows].argmin()]
            kept |= (units == units[first]) & (moments <= moments[first])
            held &= units != units[first]
    if not held.any():
        kept[:] = True
    return np.flatnonzero(kept), np.flatnonzero(held)


def group_codes(groups: Any) -> np.ndarray:
    """Codes from 0 in order of first appearance. A row with no group is a group of its own."""
    column = pd.Series(groups)
    if column.dtype.kind in "iuf":
        codes = pd.factorize(column)[0]
    else:
        places, texts = distinct_labels(column)
        codes = pd.factorize(np.array([text or None for text in texts], dtype=object))[0][places]
    return pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]


def time_values(times: Any) -> np.ndarray:
    """Numbers in the order of the given dates, date text or numbers."""
    column = pd.Series(times)
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.cat.codes.where(column.notna()) if column.dtype.ordered else column.astype(object)
    rule = choose_rule(column)
    if not isinstance(rule, Numbers | Dates):
        raise InputError(f"Times must be dates or numbers, and the first is {column.iloc[0]!r}. Write YYYY-MM-DD.")
    values = rule.read(column, "times")[:, 0]
    if n_missing := np.isnan(values).sum():
        raise InputError(f"The time is missing in {n_missing:,} of {len(values):,} rows. Remove them or fill it in.")
    return values


def _random_units(units: np.ndarray, codes: np.ndarray, n_held: int, rng: np.random.Generator) -> np.ndarray:
    """Whether each unit (a group, or a single row) is held. A unit's stratum is the rarest class in it."""
    sizes = np.bincount(units)
    rarity = np.bincount(codes).argsort(kind="stable").argsort()
    strata = np.full(len(sizes), len(rarity))
    np.minimum.at(strata, units, rarity[codes])

    order = rng.permutation(len(sizes))
    order = order[strata[order].argsort(kind="stable")]
    totals = np.bincount(strata, weights=sizes)
    ends = sizes[order].cumsum() - (totals.cumsum() - totals)[strata[order]]
    # Sorting by how far through its stratum a unit lies draws from all the strata at one rate.
    depth = (ends - sizes[order] / 2) / totals[strata[order]]
    spare = ends < totals[strata[order]]
    return _first_units(order[spare][depth[spare].argsort(kind="stable")], sizes, n_held)


def _latest_units(units: np.ndarray, moments: np.ndarray, n_held: int, rng: np.random.Generator) -> np.ndarray:
    """Whether each group is among those that end last. The group that starts first is never held."""
    sizes = np.bincount(units)
    ends = np.full(len(sizes), -np.inf)
    np.maximum.at(ends, units, moments)
    order = rng.permutation(len(sizes))
    order = order[(-ends[order]).argsort(kind="stable")]
    return _first_units(order[order != units[moments.argmin()]], sizes, n_held)


def _first_units(order: np.ndarray, sizes: np.ndarray, n_held: int) -> np.ndarray:
    """Marks the units at the head of `order` whose rows come closest to `n_held`."""
    held = np.zeros(len(sizes), dtype=bool)
    if len(order):
        held[order[: np.abs(sizes[order].cumsum() - n_held).argmin() + 1]] = True
    return held


def _latest(moments: np.ndarray, n_held: int) -> np.ndarray:
    """Marks about `n_held` of the latest rows, never parting rows of one moment."""
    values, counts = np.unique(moments, return_counts=True)
    late = _first_units(np.arange(len(values))[:0:-1], counts, n_held)
    return late[np.searchsorted(values, moments)]
