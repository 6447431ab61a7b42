import numpy as np
import pytest

from tabbench.harness.search import trial_settings

# Sizes are cut so that a trial takes a moment. Every other setting is used as drawn.
CAPS = {"n_estimators": 3, "max_iter": 3, "layers": 2, "width": 27, "embedding_width": 4}


def covering_trials(space, task, name):
    """A few trials that between them hold every listed choice of words, switches and nulls."""
    seen = set()
    for trial in range(1, 200):
        drawn = trial_settings(space, task, name, 0, trial)
        choices = {(key, value) for key, value in drawn.items() if isinstance(value, str | bool | None)}
        if trial <= 2 or choices - seen:
            seen |= choices
            yield drawn


def test_every_space_yields_settings_that_its_model_accepts(configs, default, name, task, table):
    X, targets = table
    X, y = X[:60].copy(), targets[task][:60].copy()
    X.loc[::7, ["a", "c"]] = None
    if task == "classification":
        y[0] = "one"  # a third class, of a single row
    if name == "catboost":
        assert "search" not in configs[name]
        return
    for drawn in covering_trials(configs[name]["search"], task, name):
        capped = {key: min(value, CAPS[key]) if key in CAPS else value for key, value in drawn.items()}
        model = default(name, task, **capped)
        if "max_epochs" in model.get_params():
            model.set_params(max_epochs=1)
        output = model.fit(X, y).predict_proba(X) if task == "classification" else model.fit(X, y).predict(X)
        assert output.shape == ((60, 3) if task == "classification" else (60,))
        assert np.isfinite(output).all()


@pytest.mark.parametrize("name", ["gradient_boosting", "hist_gradient_boosting"])
@pytest.mark.parametrize("y", [[0, 1], [0, 1, 2, 3, 3], [0] * 5 + [1] * 5])
@pytest.mark.parametrize("fraction", [0.05, 0.2])
def test_early_stopping_works_on_a_handful_of_rows(quick, name, task, y, fraction):
    model = quick(name, task, n_iter_no_change=2, validation_fraction=fraction)
    model.set_params(**{"subsample": 0.5} if name == "gradient_boosting" else {"early_stopping": True})
    X = np.arange(len(y))[:, None]
    assert np.isfinite(model.fit(X, y).predict(X)).all()
