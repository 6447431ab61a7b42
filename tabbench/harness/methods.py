"""A model's config -> a method: the settings that decide its results, their hash and their label."""

import hashlib
import json
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from tabbench.backbones.checkpoints import checkpoint_hash, checkpoint_path
from tabbench.downloads import file_hash
from tabbench.errors import InputError, unknown
from tabbench.harness import estimators
from tabbench.harness.arguments import choose_arguments
from tabbench.harness.config import Config, Job
from tabbench.harness.search import TASKS, trial_settings

# Arguments that change where, how fast or how loudly a model runs, and not what it predicts.
NEUTRAL = ("device", "n_jobs", "nthread", "thread_count", "verbose", "verbosity")
# The retrieval settings that a label leaves unsaid.
UNSAID = {"backbone": "histpfn", "retrieval": "10k"}


@dataclass(frozen=True)
class Method:
    label: str
    model: str
    targets: dict[str, str]  # by task
    arguments: Config
    search: Config
    own: bool  # one of this package's estimators
    raw_input: bool
    version: str
    settings_hash: str
    backbone: str | None
    retrieval: str | None
    files: dict[Path, str]  # those that settings_hash covers, with their hashes

    def trial_arguments(self, task: str, seed: int, trial: int) -> Config:
        drawn = trial_settings(self.search, task, self.model, seed, trial)
        for key, value in drawn.items():
            if isinstance(value, dict) and isinstance(self.arguments.get(key), dict):
                drawn[key] = self.arguments[key] | value
        return self.arguments | drawn


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


def content_hash(path: Path) -> str:
    """A file's hash, cheap enough to ask for before every run."""
    status = path.stat()
    return _cached_hash(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@cache
def _cached_hash(path: Path, *_stamp: int) -> str:
    return file_hash(path)


def describe_method(job: Job) -> Method:
    model = job.config["model"]
    targets = _targets(model.get("_target_"))
    own = "version" in model and all(target.startswith("tabbench.") for target in targets.values())
    usual_input = "frame" if own else "numbers"
    input_kind = model.get("_input_", usual_input)
    if input_kind not in ("frame", "numbers"):
        raise unknown("_input_", input_kind, ["frame", "numbers"])
    arguments, search, changed = choose_arguments(job, targets, own)
    if not own:
        targets = _suited(targets, arguments)

    deciding = {key: value for key, value in arguments.items() if key not in NEUTRAL}
    shown = {key: changed[key] for key in sorted(changed) if key not in NEUTRAL}
    files: list[Path] = []
    backbone = retrieval = None
    if own and "backbone" in arguments:
        backbone, retrieval = arguments["backbone"], _retrieval_text(arguments.get("retrieval"))
        deciding["checkpoint"], weights = _checkpoint(arguments, files)
        stated = {"backbone": backbone, "retrieval": retrieval, "checkpoint": weights}
        shown = {key: value for key, value in stated.items() if value != UNSAID.get(key)} | {
            key: value for key, value in shown.items() if key not in stated
        }
    else:
        deciding = {key: _content_of(value, files) for key, value in deciding.items()}
    sources = {} if own else _sources([*targets.values(), *estimators.targets_in([arguments, search])], files)
    version = str(model["version"] if "version" in model else next(iter(sources.values()))["version"])

    if input_kind != job.preset.get("_input_", usual_input):
        shown["_input_"] = input_kind
    title = job.model_name
    if model["_target_"] != job.preset["_target_"]:
        title = "/".join(dict.fromkeys(target.rpartition(".")[2] for target in targets.values()))
    return Method(
        label=str(job.config["name"] or " ".join([title, *_words(shown)])),
        model=job.model_name,
        targets=targets,
        arguments=arguments,
        search=search,
        own=own,
        raw_input=input_kind == "frame",
        version=version,
        settings_hash=digest([job.model_name, targets, deciding, search, input_kind, version, sources]),
        backbone=backbone,
        retrieval=retrieval,
        files={path.resolve(): content_hash(path.resolve()) for path in files},
    )


def _targets(target: Any) -> dict[str, str]:
    targets = target if isinstance(target, dict) else dict.fromkeys(TASKS, target)
    if not targets or not all(isinstance(each, str) for each in targets.values()):
        raise InputError("Name the estimator's class, as in model=custom model._target_=sklearn.svm.SVC.")
    for task in targets.keys() - set(TASKS):
        raise unknown("task in model._target_:", task, TASKS)
    return targets


def _suited(targets: dict[str, str], arguments: Config) -> dict[str, str]:
    """Leave regression out for a classifier, and the reverse."""
    from sklearn.base import is_classifier, is_regressor

    suited = {}
    for task, target in targets.items():
        try:
            estimator = estimators.build(target, arguments, seed=0)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"Could not build {target}: {type(error).__name__}: {error}") from error
        other_kind = is_regressor if task == "classification" else is_classifier
        if not (hasattr(estimator, "__sklearn_tags__") and other_kind(estimator)):
            suited[task] = target
    if not suited:
        raise InputError("model._target_ gives a classifier for regression, or the reverse. Swap them.")
    return suited


def _checkpoint(arguments: Config, files: list[Path]) -> tuple[str | None, str | None]:
    """The weights' hash, and their name in a label unless they are the backbone's own."""
    if arguments.get("mode") == "scratch":
        return None, None
    backbone, given = arguments["backbone"], arguments.get("checkpoint")
    content = checkpoint_hash(backbone, given)
    if given or backbone == "histpfn":
        files.append(checkpoint_path(backbone, given))
    return content, None if content == checkpoint_hash(backbone, None) else f"{files[-1].name}@{content[:6]}"


def _sources(targets: list[str], files: list[Path]) -> dict[str, dict[str, str]]:
    sources = {}
    for target in dict.fromkeys(targets):
        sources[target], file = estimators.source_of(target)
        files += [file] if file else []
    return sources


def _content_of(value: Any, files: list[Path]) -> Any:
    """An argument that names a file, such as a checkpoint, counts by the file's content."""
    if isinstance(value, str) and os.path.isfile(value):  # noqa: PTH113 (Path.is_file raises on long text)
        files.append(Path(value))
        return file_hash(Path(value))
    return value


def _retrieval_text(size: int | None) -> str:
    return {None: "all", 1000: "1k", 10_000: "10k", 100_000: "100k"}.get(size, str(size))


def _words(settings: Config, prefix: str = "") -> list[str]:
    words = []
    for key, value in settings.items():
        if isinstance(value, dict):
            words += _words(dict(sorted(value.items())), f"{prefix}{key}.")
        else:
            words.append(
                f"{prefix}{key}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"
            )
    return words
