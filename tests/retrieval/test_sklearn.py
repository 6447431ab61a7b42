import doctest

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from tabbench import RetrievalClassifier, RetrievalRegressor
from tabbench.errors import InputError
from tabbench.retrieval import estimators

BRIEF = {"max_steps": 1, "members": 1, "bins": [16]}


@parametrize_with_checks([RetrievalClassifier(recipe=BRIEF), RetrievalRegressor(recipe=BRIEF)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_pipeline_in_cross_validation():
    pipeline = make_pipeline(StandardScaler(), RetrievalClassifier(mode="icl"))
    assert cross_val_score(pipeline, *load_wine(return_X_y=True), cv=3).mean() > 0.93


def test_docstring_examples():
    result = doctest.testmod(estimators)
    assert result.attempted and not result.failed


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mode": "fine-tune"}, "Did you mean 'finetune'"),
        ({"backbone": "tabpn"}, "Did you mean 'tabpfn'"),
        ({"retrieval": "10k"}, "whole number"),
        ({"retrieval": 2}, "from 3 up"),
        ({"device": "gpu"}, "Unknown device"),
        ({"device": "cuda:99"}, "Use device=auto"),
        ({"recipe": {"max_step": 3}}, "Did you mean 'max_steps'"),
        ({"recipe": {"held_share": 1.5}}, "held_share must be"),
        ({"recipe": {"bins": []}}, "bins must be"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        RetrievalClassifier(**settings).fit(np.eye(6), [0, 1] * 3)
