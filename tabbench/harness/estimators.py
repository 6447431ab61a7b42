"""Finding, inspecting and building a scikit-learn estimator from its dotted path."""

import inspect
import logging
import sys
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import get_object, instantiate

from tabbench.downloads import file_hash
from tabbench.errors import InputError


@cache
def locate(target: str) -> Any:
    logging.getLogger("hydra.utils").disabled = True  # It logs the error that it also raises.
    try:
        found = get_object(target)
    except (ImportError, ValueError) as error:
        cause = error.__cause__ or error
        raise InputError(
            f"Cannot import {target} ({type(cause).__name__}: {cause}). "
            "Give the full path, as in sklearn.svm.SVC, of something installed or in the current folder."
        ) from error
    if not callable(found):
        raise InputError(f"{target} is not a class or a function. Name the estimator's class.")
    return found


@cache
def constructor_defaults(target: str) -> dict[str, Any]:
    """Each argument's default. A `**kwargs` constructor also takes those of the classes it derives from."""
    found = locate(target)
    defaults: dict[str, Any] = {}
    for maker in getattr(found, "__mro__", [found, object])[:-1]:
        parameters = inspect.signature(maker).parameters.values()
        named = {
            each.name: each.default for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
        }
        defaults = named | defaults
        if all(each.kind != each.VAR_KEYWORD for each in parameters):
            break
    return defaults


def takes_any_argument(target: str) -> bool:
    return any(each.kind == each.VAR_KEYWORD for each in inspect.signature(locate(target)).parameters.values())


def without_foreign(arguments: dict[str, Any], target: str, targets: Iterable[str]) -> dict[str, Any]:
    """Leave out the arguments that only a model's estimator for the other task takes."""
    foreign = {name for other in targets for name in constructor_defaults(other)} - constructor_defaults(target).keys()
    return {key: value for key, value in arguments.items() if key not in foreign or takes_any_argument(target)}


def source_of(target: str) -> tuple[dict[str, str], Path | None]:
    """What identifies an outside estimator's code, and the file that defines it."""
    module = sys.modules[locate(target).__module__]
    package = module.__name__.partition(".")[0]
    version = getattr(sys.modules[package], "__version__", None)
    if version is None:
        version = ",".join(metadata.version(name) for name in metadata.packages_distributions().get(package, []))
    file = Path(name) if (name := getattr(module, "__file__", None)) else None
    return {"version": str(version), "source": file_hash(file) if file else ""}, file


def build(target: str, arguments: dict[str, Any], seed: int, device: str = "auto") -> Any:
    """The estimator, seeded. An argument may be a nested `_target_`, or a pipeline's `step__argument`."""
    accepted = constructor_defaults(target)
    supplied = {"random_state": seed} | ({} if device == "auto" else {"device": device})
    direct = {key: value for key, value in supplied.items() if key in accepted}
    direct |= {key: value for key, value in arguments.items() if "__" not in key}
    positional: Any = direct.pop("_args_", [])
    estimator = locate(target)(*_built(positional), **{key: _built(value) for key, value in direct.items()})
    if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
        raise InputError(f"{target} has no fit and predict methods. Name a scikit-learn classifier or regressor.")
    if hasattr(estimator, "get_params"):
        inner = estimator.get_params(deep=True).items()
        seeds = {key: seed for key, value in inner if key.endswith("random_state") and value is None}
        nested = {key: _built(value) for key, value in arguments.items() if "__" in key}
        if seeds or nested:
            estimator.set_params(**seeds | nested)
    return estimator


def targets_in(value: Any) -> list[str]:
    """The dotted paths of the estimators nested in an argument."""
    if isinstance(value, dict):
        return ([value["_target_"]] if "_target_" in value else []) + targets_in(list(value.values()))
    return [target for each in value for target in targets_in(each)] if isinstance(value, list) else []


def _built(value: Any) -> Any:
    if not targets_in(value):
        return value
    try:
        return instantiate({"value": value}, _convert_="all")["value"]
    except InstantiationException as error:
        raise InputError(" ".join(str(error).split())) from error
