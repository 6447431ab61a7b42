"""Estimators that predict a row by attending to labelled support rows."""

from tabbench.retrieval.estimators import RetrievalClassifier, RetrievalRegressor, load

__all__ = ["RetrievalClassifier", "RetrievalRegressor", "load"]
