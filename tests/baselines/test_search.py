import os
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from tabbench.errors import InputError
from tabbench.harness.search import trial_settings

N_DRAWS = 3000


def draws(entry, task="regression"):
    return [trial_settings({"x": entry}, task, "model", 0, trial)["x"] for trial in range(1, N_DRAWS + 1)]


@pytest.mark.parametrize(
    ("entry", "law"),
    [
        ({"uniform": [0.5, 2]}, stats.uniform(0.5, 1.5)),
        ({"log_uniform": [1e-5, 0.7]}, stats.loguniform(1e-5, 0.7)),
        ({"normal": [31, 5]}, stats.norm(31, 5)),
        ({"log_normal": [0.01, 10]}, stats.lognorm(s=np.log(10), scale=0.01)),
    ],
)
def test_numbers_follow_their_distribution(entry, law):
    assert stats.kstest(draws(entry), law.cdf).pvalue > 0.001


@pytest.mark.parametrize(
    ("entry", "shares"),
    [
        ({"choice": ["a", "a", "b"]}, {"a": 2 / 3, "b": 1 / 3}),
        ({"choice": [None, 2, 3, 4], "weights": [7, 2, 0, 1]}, {None: 0.7, 2: 0.2, 4: 0.1}),
        ({"uniform": [1, 4], "round": True}, {1: 1 / 6, 2: 1 / 3, 3: 1 / 3, 4: 1 / 6}),
    ],
)
def test_choices_have_their_odds(entry, shares):
    counts = Counter(draws(entry))
    assert set(map(repr, counts)) == set(map(repr, shares))
    assert stats.chisquare([counts[key] for key in shares], [N_DRAWS * each for each in shares.values()]).pvalue > 0.001


def test_entries_seeds_and_models_draw_independently():
    space = {"x": {"uniform": [0, 1]}, "y": {"uniform": [0, 1]}}
    series = [
        [trial_settings(space, "regression", model, seed, trial)[key] for trial in range(1, 1001)]
        for model, seed, key in [("a", 0, "x"), ("a", 0, "y"), ("a", 1, "x"), ("b", 0, "x")]
    ]
    assert np.abs(np.corrcoef(series) - np.eye(4)).max() < 0.12


def test_a_draw_depends_on_neither_the_process_nor_the_other_entries():
    call = "trial_settings({'x': {'uniform': [0, 1]}}, 'classification', 'm', 3, 7)['x']"
    script = f"import sys; from tabbench.harness.search import *; print({call}, 'numpy' in sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": "1"})
    here = trial_settings({"w": {"normal": [0, 1]}, "x": {"uniform": [0, 1]}}, "regression", "m", 3, 7)["x"]
    assert printed.decode().split() == [str(here), "False"]


def test_fixed_nested_and_per_task_entries():
    space = {
        "sizes": [8, 8],
        "recipe": {"steps": {"choice": [4]}},
        "loss": {"classification": "log", "regression": {"choice": ["huber"]}},
        "scale": {"regression": True},
    }
    common = {"sizes": [8, 8], "recipe": {"steps": 4}}
    assert trial_settings(space, "classification", "m", 0, 1) == common | {"loss": "log"}
    assert trial_settings(space, "regression", "m", 0, 1) == common | {"loss": "huber", "scale": True}
    assert trial_settings(space, "regression", "m", 0, 0) == {}


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"loguniform": [1, 2]}, "Did you mean 'log_uniform'"),
        ({"log_uniform": [0, 1]}, "0 < low"),
        ({"uniform": [2, 1]}, "low <= high"),
        ({"uniform": ["a", "b"]}, "low <= high"),
        ({"normal": 3}, "mean, deviation"),
        ({"choice": []}, "list of values"),
        ({"choice": "abc"}, "list of values"),
        ({"choice": [1, 2], "weights": [1]}, "2 numbers"),
        ({"uniform": [0, 1], "rounded": True}, "only option is 'round'"),
    ],
)
def test_a_faulty_entry_is_named(entry, message):
    with pytest.raises(InputError, match=rf"search\.depth.*{message}"):
        trial_settings({"depth": entry}, "regression", "m", 0, 1)
