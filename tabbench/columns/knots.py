"""scikit-learn's quantile transform, on the knots that it had when the paper and the benchmark used it."""

import numpy as np
from sklearn.preprocessing import QuantileTransformer

MOST_KNOTS = 1000


def fit_knots(x: np.ndarray) -> np.ndarray:
    """Evenly spaced quantiles (knots, columns) that interpolate between rows, as scikit-learn's no longer do."""
    return np.nanpercentile(x, 100 * np.linspace(0, 1, min(MOST_KNOTS, len(x))), axis=0)


def quantile_transformer(knots: np.ndarray, distribution: str) -> QuantileTransformer:
    transformer = QuantileTransformer(output_distribution=distribution)
    transformer.quantiles_, transformer.references_ = knots, np.linspace(0, 1, len(knots))
    transformer.n_features_in_ = knots.shape[1]
    return transformer
