"""The command line -> one plain config per job of the sweep. Hydra parses, expands and composes."""

import copy
import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import yaml
from hydra import compose, initialize_config_module
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from tabbench.errors import InputError, unknown

GROUPS = ("model", "backbone", "retrieval", "suite", "launcher", "experiment")
# Paths and names are taken as typed: Hydra's grammar refuses "Price (€)" and reads "007" as 7.
TEXT_KEYS = {
    *("name", "output_dir", "data_dir", "checkpoint", "model"),
    *("suite.path", "suite.target", "suite.group", "suite.time"),
    *("suite.sheet", "suite.separator", "suite.decimal"),
}
# One command has one value of each of these.
COMMAND_KEYS = ("output_dir", "workers", "time_limit", "device", "force", "dry_run", "launcher", "experiment")

Config = dict[str, Any]


@dataclass(frozen=True)
class Job:
    config: Config
    model_name: str
    preset: Config  # the model's file, before the command line's model.* overrides
    overrides: list[str]


@contextmanager
def hydra_session(config_dir: str | None = None) -> Iterator[None]:
    """Open Hydra's search path, and give its errors as one line."""
    if config_dir and not Path(config_dir).is_dir():
        raise InputError(f"--config-dir {config_dir} is not a folder.")
    with initialize_config_module("tabbench.conf", job_name="tabbench", version_base="1.3"):
        if config_dir:
            loader: Any = GlobalHydra.instance().config_loader()
            search_path = loader.get_search_path()
            search_path.prepend("command-line", f"file://{Path(config_dir).resolve()}", SearchPathQuery("schema"))
            loader.repository.initialize_sources(search_path)
        try:
            yield
        except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
            raise InputError(" ".join(str(error.__cause__ or error).split("\n\n")[0].split())) from error


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def compose_jobs(words: Sequence[str], multirun: bool = False) -> list[Job]:
    """Every config of the sweep. Call it inside `hydra_session`."""
    composer = _Composer()
    given = {key_of(word): _choices(word, multirun) for word in words}
    for key, choices in given.items():
        if len(choices) > 1 and re.split("[./]", key)[0] in (*COMMAND_KEYS, "hydra"):
            raise InputError(f"{key} cannot be swept: it applies to the whole command. Give it one value.")
    experiment = composer.groups(given.get("experiment", []))
    jobs = {}
    for variant in experiment["variants"] or [[]]:
        choices_of = {key_of(word): _choices(word, True) for word in [*experiment["sweep"], *variant]} | given
        for overrides in itertools.product(*choices_of.values()):
            if overrides not in jobs:
                jobs[overrides] = composer.job(list(overrides))
    return list(jobs.values())


def _choices(word: str, multirun: bool) -> list[str]:
    """The single overrides that one word stands for."""
    key, equals, text = word.partition("=")
    if not equals and not word.startswith("~"):
        raise InputError(f"Expected key=value, got {word!r}. See --help.")
    if key_of(word) == "shard" and (match := re.fullmatch(r"all/([1-9]\d*)", text)):
        return [f"shard={index + 1}/{match[1]}" for index in range(int(match[1]))]
    if key in TEXT_KEYS and text != "null" and not text.startswith(("'", '"', "glob(", "choice(")):
        parts = text.split(",") if (multirun or key == "model") and text != "," else [text]
        word = f"{key}=" + ",".join(QuotedString(part, Quote.single).with_quotes() for part in parts)
    try:
        override = OverridesParser.create(GlobalHydra.instance().config_loader()).parse_overrides([word])[0]
    except HydraException as error:
        raise InputError(f"Cannot read {word!r}. Quote text with spaces or signs, as in \"{key}='a b'\".") from error
    if not override.is_sweep_override():
        return [word]
    if not multirun:
        raise InputError(f"{key}={text} has several values. Add -m to sweep over them, or write a list as [a,b].")
    if not override.is_discrete_sweep():
        raise InputError(f"{word} is not a list of values. For a random search, use model.search and trials=.")
    if not (values := list(override.sweep_string_iterator())):
        raise InputError(f"{word} has no values.")
    return [f"{key}={value}" for value in values]


class _Composer:
    """Composes each choice of groups once, which is the slow part, and sets plain values on a copy."""

    def __init__(self) -> None:
        self._parser = OverridesParser.create()
        self._composed: dict[tuple[str, ...], Config] = {}

    def groups(self, overrides: Sequence[str]) -> Config:
        choices = tuple(f"{key_of(word)}={self._value(word)}" for word in overrides)
        if choices not in self._composed:
            for choice in choices:
                _check_option(*choice.split("=", 1))
            composed = compose("config", list(choices), return_hydra_config=True)
            config = _plain(OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"]))
            self._composed[choices] = config | {"model_name": composed.hydra.runtime.choices.model}
        return copy.deepcopy(self._composed[choices])

    def job(self, overrides: list[str]) -> Job:
        groups = {key_of(word): word for word in overrides if key_of(word) in GROUPS}
        model_file = Path(str(self._value(groups.get("model", "model=''"))))
        if from_file := model_file.suffix in (".yaml", ".yml"):
            del groups["model"]
        config = self.groups(list(groups.values()))
        model_name = config.pop("model_name")
        if from_file:
            config["model"], model_name = _read_model_file(model_file), model_file.stem
        config["preset"] = copy.deepcopy(config["model"])
        for word in overrides:
            if key_of(word) not in GROUPS and not key_of(word).startswith("hydra"):
                self._set(config, word)
        config = _plain(OmegaConf.create(config), resolve=True)
        preset = config.pop("preset")
        _check(config)
        return Job(config, model_name, preset, overrides)

    def _value(self, word: str) -> Any:
        value = self._parser.parse_override(word).value()
        return "null" if value is None and key_of(word) in GROUPS else value

    def _set(self, config: Config, word: str) -> None:
        key = key_of(word)
        *parents, last = key.split(".")
        node = config
        if parents[:1] == ["model"]:
            # Any constructor argument may be set; the estimator's class says which exist.
            for parent in parents:
                if not isinstance(node.get(parent), dict):
                    node[parent] = {}
                node = node[parent]
        else:
            known = _keys(config)
            if key not in known:
                hint = " It goes with suite=file." if key.startswith("suite.") and "suite.path" not in known else ""
                hint = (
                    " It goes with launcher=slurm." if key.startswith("launcher.") and not config["launcher"] else hint
                )
                raise InputError(f"{unknown('setting', key, [*GROUPS, *known])}{hint}")
            node = config[parents[0]] if parents else config
        if word.startswith("~"):
            node.pop(last, None) if parents[:1] == ["model"] else node.update({last: None})
        else:
            node[last] = self._value(word)


def _keys(config: Config) -> list[str]:
    nested = [f"{group}.{key}" for group in GROUPS[1:] for key in config.get(group, {}) if key != "name"]
    return [key for key in config if key not in (*GROUPS, "preset", "sweep", "variants")] + nested


def _plain(config: Any, resolve: bool = False) -> Config:
    return cast(Config, OmegaConf.to_container(config, resolve=resolve, throw_on_missing=resolve))


def _check_option(group: str, option: str) -> None:
    options = GlobalHydra.instance().config_loader().get_group_options(group)
    if option not in options and (group, option) != ("experiment", "null"):
        hint = " For any other size, use retrieval.size=5000." if group == "retrieval" else ""
        raise InputError(f"{unknown(group, option, options)}{hint}")


def _read_model_file(path: Path) -> Config:
    if not path.is_file():
        raise InputError(f"There is no model file {path}.")
    loaded = OmegaConf.load(path)
    if not isinstance(loaded, DictConfig) or "_target_" not in loaded:
        raise InputError(f"{path} needs a line `_target_: package.Class`, followed by the constructor's arguments.")
    return _plain(loaded)


def _check(config: Config) -> None:
    """Refuse values of the wrong kind before any table is loaded."""
    counts = config | {"retrieval.size": config["retrieval"]["size"]}
    least_of = {"seed": 0, "trials": 0, "folds": 1, "workers": 1, "train_rows": 1, "retrieval.size": 1}
    for key, least in least_of.items():
        value = counts[key]
        if not (type(value) is int and least <= value < 2**32) and not (value is None and least):
            raise InputError(f"{key} must be a whole number from {least} to {2**32 - 1}, not {value!r}.")
    for key in ("force", "dry_run"):
        if config[key] not in (True, False):
            raise InputError(f"{key} must be true or false, not {config[key]!r}.")
    limit = config["time_limit"]
    if limit is not None and not (type(limit) in (int, float) and limit > 0):
        raise InputError(f"time_limit must be a number of seconds above 0, not {limit!r}.")
    if not config["output_dir"]:
        raise InputError("output_dir needs a folder.")
    if config["datasets"] == []:
        raise InputError("datasets=[] names no table. Leave it out to run the whole suite.")
    if config["datasets"] is not None:
        names = config["datasets"] if isinstance(config["datasets"], list) else [config["datasets"]]
        config["datasets"] = [str(name) for name in names]
