"""Finding the pairs of columns that bear on the target.

Small boosted trees share the network's blind spot, since they too cut one column at a time. So a pair is worth adding
if their errors, on rows that they did not learn from, vary with it more than chance allows.
"""

import itertools

import numpy as np
from scipy.special import ndtr

from tabbench.retrieval.pairs import Pairs, combinations
from tabbench.retrieval.scaling import robust_scale, sample_rows

FEWEST_ROWS = 500
FEWEST_VALUES = 9  # of a column; attention already tells a few values apart
MOST_SEARCHED = 32  # columns
BINS = 12
EDGE_ROWS = 1000  # enough to place the bins
CHANCE_SHARE = 0.5  # a bound on the share of pairs that are there by chance; loose, since candidates are much alike


def find_pairs(
    x: np.ndarray, numerical: np.ndarray, features: np.ndarray, targets: np.ndarray, most: int, rng: np.random.Generator
) -> Pairs | None:
    """Up to `most` pairs of x's `numerical` columns. The trees learn `targets` (rows, outputs) from `features`."""
    if most < 1 or len(x) < FEWEST_ROWS:
        return None
    sample = rng.permutation(sample_rows(len(x), rng))
    varied = np.array([column for column in numerical if len(np.unique(x[sample, column])) >= FEWEST_VALUES])
    if len(varied) < 2:
        return None
    cells, targets = x[sample[:, None], varied].T.copy(), targets[sample].T
    own_bins = _bins(cells)
    searched = np.sort(np.argsort([-_evidence(bins, targets) for bins in own_bins], kind="stable")[:MOST_SEARCHED])

    errors = np.array([_errors_of_trees(features[sample], target) for target in targets])
    for bins, error in itertools.product(own_bins[searched], errors):  # what one column explains needs no pair
        error -= (np.bincount(bins, error) / np.bincount(bins).clip(1))[bins]

    scales = [robust_scale(column)[1] for column in cells]
    candidates = np.array(list(itertools.combinations(searched, 2)))
    evidence = np.array(
        [
            [_evidence(bins, errors) for bins in _bins(combinations(cells[a], cells[b], scales[a], scales[b]))]
            for a, b in candidates
        ]
    )
    best = np.argsort(-evidence.max(1), kind="stable")[:most]
    passes = ndtr(-evidence[best].max(1)) * evidence.size <= CHANCE_SHARE * np.arange(1, len(best) + 1)
    best = best[np.logical_and.accumulate(passes)]
    return Pairs.fit(x, sample, varied[candidates[best]], evidence[best].argmax(1)) if len(best) else None


def _errors_of_trees(features: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Each half of the rows is predicted from the other."""
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.model_selection import cross_val_predict

    trees = HistGradientBoostingRegressor(
        learning_rate=0.3,
        max_iter=40,
        max_leaf_nodes=20,
        min_samples_leaf=30,
        l2_regularization=10,
        max_bins=127,
        early_stopping=False,
    )
    target = target.clip(-4, 4)
    return target - cross_val_predict(trees, np.nan_to_num(features, nan=-1e4), target, cv=2)


def _bins(cells: np.ndarray) -> np.ndarray:
    """Each cell's quantile bin within its line of `cells`. Missing cells share the lowest."""
    first = np.sort(cells[:, :EDGE_ROWS])
    bins = np.zeros(cells.shape, np.uint8)
    for edge in first.T[np.arange(1, BINS) * first.shape[1] // BINS]:
        bins += (cells > edge[:, None]).view(np.uint8)
    return bins.astype(np.intp)


def _evidence(bins: np.ndarray, centred: np.ndarray) -> float:
    """How far the means of `centred` (outputs, rows) differ between the bins, as a normal score under chance."""
    sizes, statistic = np.bincount(bins), 0.0
    for values in centred:
        squares = np.bincount(bins, values * values)
        # A bin's own variance allows for uneven noise. The overall one allows for a rare class that the bin lacks.
        variance = np.maximum(squares, sizes * squares.sum() / len(bins))
        statistic += (np.bincount(bins, values) ** 2 / variance.clip(1e-12)).sum()
    freedom = len(centred) * max(1, int(np.count_nonzero(sizes)) - 1)
    # Wilson and Hilferty's score for chi-squared, whose own tail would round to 0 for every strong pair.
    spread = (2 / (9 * freedom)) ** 0.5
    return float(((statistic / freedom) ** (1 / 3) - 1) / spread + spread)
