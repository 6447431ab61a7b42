"""A model's constructor arguments in one spelling: typos refused, and defaults that are written out dropped."""

from difflib import get_close_matches
from typing import Any

from tabbench.errors import InputError, unknown
from tabbench.harness.config import Config, Job
from tabbench.harness.estimators import constructor_defaults, takes_any_argument
from tabbench.harness.search import trial_settings

# Keys of a model's file that are not constructor arguments.
RESERVED = ("_target_", "_input_", "version", "search")


def choose_arguments(job: Job, targets: dict[str, str], own: bool) -> tuple[Config, Config, Config]:
    """The arguments, the search space, and what the command line changed in the model's file."""
    model = job.config["model"]
    given, preset = ({key: each[key] for key in each if key not in RESERVED} for each in (model, job.preset))
    search, preset_search = model.get("search") or {}, job.preset.get("search") or {}
    # Our own files need no checking, which spares the parent process the import of torch.
    if own and model == job.preset:
        return given, search, {}

    searched = {key for task in targets for key in trial_settings(search, task, job.model_name, 0, 1)}
    _check_names(given.keys() | searched, targets)
    if own and "backbone" in given:
        given["recipe"] = _recipe_changes(given)
    defaults = [constructor_defaults(target) for target in targets.values()]
    arguments, changed = {}, {}
    for key, value in given.items():
        # The harness supplies the seed, so a random_state that is given always counts.
        is_default = key != "random_state" and all(key in each and _same(key, value, each[key]) for each in defaults)
        as_preset = _same(key, value, preset[key]) if key in preset else is_default
        if not is_default or (own and key in preset):
            arguments[key] = preset[key] if as_preset and key in preset else value
        # An argument set on the command line holds in every trial, unless its distribution was set there too.
        overridden = not as_preset or (key not in preset and job.config["trials"] > 0)
        pinned = overridden and key in preset_search and search.get(key) == preset_search[key]
        if pinned:
            search = {name: entry for name, entry in search.items() if name != key}
        if pinned or not as_preset:
            changed[key] = value
    for key, entry in (model.get("search") or {}).items() if preset_search else ():
        if entry != preset_search.get(key):
            changed[f"search.{key}"] = entry
    return arguments, search, changed


def _check_names(names: set[str], targets: dict[str, str]) -> None:
    known = sorted({name for target in targets.values() for name in constructor_defaults(target)})
    for name in sorted(names - {"_args_", *known}):
        error = unknown(f"argument of {next(iter(targets.values())).rpartition('.')[2]}:", name, known)
        # A constructor with **kwargs takes any name, so only a near miss of a known one is a typo.
        open_ended = any(map(takes_any_argument, targets.values())) and not get_close_matches(name, known, cutoff=0.85)
        if "__" not in name and not open_ended:
            raise error


def _recipe_changes(given: Config) -> Config | None:
    from tabbench.retrieval.recipes import choose_recipe

    backbone, mode, overrides = given["backbone"], given.get("mode", "finetune"), given.get("recipe") or {}
    if not isinstance(overrides, dict):
        raise InputError(f"model.recipe holds settings, as in model.recipe.max_steps=50, not {overrides!r}.")
    usual = choose_recipe(backbone, mode)
    return {
        key: value for key, value in overrides.items() if choose_recipe(backbone, mode, {key: value}) != usual
    } or None


def _same(key: str, value: Any, default: Any) -> bool:
    if isinstance(value, list) and isinstance(default, list | tuple):
        return len(value) == len(default) and all(_same(key, *pair) for pair in zip(value, default, strict=True))
    if {type(value), type(default)} == {int, float}:
        # To scikit-learn's sizes and limits, 1 is a count and 1.0 a share.
        return value == default and (value != 1 or not any(word in key for word in ("max", "min", "size")))
    return type(value) is type(default) and value == default
