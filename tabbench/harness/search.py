"""Random search: the settings of one trial, drawn from a model's `search:` block.

Each entry of the block is one of:

    250                                  the same value in every trial
    {choice: [a, b], weights: [3, 1]}    weights are optional
    {uniform: [low, high]}
    {log_uniform: [low, high]}
    {normal: [mean, deviation]}
    {log_normal: [median, factor]}       one deviation multiplies or divides the median by the factor
    {classification: ..., regression: ...}
    {inner: {uniform: [0, 1]}}           for an argument that is itself a mapping

`round: true` beside a numeric distribution gives the nearest integer.
"""

import hashlib
import math
from bisect import bisect
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from statistics import NormalDist
from typing import Any, NamedTuple

from tabbench.errors import InputError, unknown

TASKS = ("classification", "regression")


class _Distribution(NamedTuple):
    needs: str
    accepts: Callable[[float, float], bool]
    quantile: Callable[[float, float, float], float]


_NUMERIC = {
    "uniform": _Distribution(
        "[low, high] with low <= high",
        lambda low, high: low <= high,
        lambda low, high, level: low + (high - low) * level,
    ),
    "log_uniform": _Distribution(
        "[low, high] with 0 < low <= high",
        lambda low, high: 0 < low <= high,
        lambda low, high, level: low * (high / low) ** level,
    ),
    "normal": _Distribution(
        "[mean, deviation] with deviation > 0",
        lambda _, deviation: deviation > 0,
        lambda mean, deviation, level: NormalDist(mean, deviation).inv_cdf(level),
    ),
    "log_normal": _Distribution(
        "[median, factor] with median > 0 and factor > 1",
        lambda median, factor: median > 0 and factor > 1,
        lambda median, factor, level: median * factor ** NormalDist().inv_cdf(level),
    ),
}
_KINDS = ("choice", *_NUMERIC)


def trial_settings(space: Mapping[str, Any], task: str, model: str, seed: int, trial: int) -> dict[str, Any]:
    """The constructor arguments that a trial overrides. Trial 0 is the model's default and overrides none."""
    if trial == 0:
        return {}
    if not isinstance(space, Mapping):
        raise InputError(f"search must map argument names to values or distributions, not {space!r}.")
    return _draw_all(space, task, f"{model}/{seed}/{trial}", "search")


def _draw_all(space: Mapping[str, Any], task: str, trial_key: str, path: str) -> dict[str, Any]:
    settings = {}
    for name, entry in space.items():
        if isinstance(entry, Mapping) and entry and set(entry) <= set(TASKS):
            if task not in entry:
                continue
            entry = entry[task]
        settings[name] = _draw(entry, task, trial_key, f"{path}.{name}")
    return settings


def _draw(entry: Any, task: str, trial_key: str, path: str) -> Any:
    if not isinstance(entry, Mapping):
        return entry
    if all(isinstance(inner, Mapping) for inner in entry.values()):
        return _draw_all(entry, task, trial_key, path)
    kind = next((key for key in entry if key in _KINDS), None)
    if kind is None:
        raise unknown(f"distribution in {path}:", next(iter(entry)), _KINDS)
    option = "weights" if kind == "choice" else "round"
    for key in entry:
        if key not in (kind, option):
            raise InputError(f"{path}: {key!r} does not go with {kind}, whose only option is {option!r}.")

    level = _level(f"{trial_key}/{path}")
    if kind == "choice":
        return _choose(entry[kind], entry.get("weights"), level, path)
    distribution, pair = _NUMERIC[kind], entry[kind]
    if not _are_numbers(pair, 2) or not distribution.accepts(*pair):
        raise InputError(f"{path}: {kind} needs {distribution.needs}, not {pair!r}.")
    value = distribution.quantile(pair[0], pair[1], level)
    return round(value) if entry.get("round") else value


def _level(key: str) -> float:
    """A uniform number strictly between 0 and 1.

    It is a hash, so that a draw depends on no library's generator, and on no other entry of the space.
    """
    return (int(hashlib.sha256(key.encode()).hexdigest()[:13], 16) + 0.5) / 16**13


def _choose(options: Any, weights: Any, level: float, path: str) -> Any:
    if not _is_list(options) or not options:
        raise InputError(f"{path}: choice needs a list of values, not {options!r}.")
    if weights is None:
        weights = [1] * len(options)
    if not _are_numbers(weights, len(options)) or min(weights) < 0 or max(weights) == 0:
        raise InputError(f"{path}: weights needs {len(options)} numbers, none negative and not all 0, not {weights!r}.")
    edges = list(accumulate(weights))
    return options[bisect(edges[:-1], level * edges[-1])]


def _is_list(value: Any) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str)


def _are_numbers(values: Any, count: int) -> bool:
    return (
        _is_list(values)
        and len(values) == count
        and all(isinstance(value, int | float) and math.isfinite(value) for value in values)
    )
