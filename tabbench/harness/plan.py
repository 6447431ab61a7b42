"""Configs -> runs. It writes nothing, and serves execution and the dry run alike."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tabbench.data import TableSource, fold_count, split
from tabbench.errors import InputError
from tabbench.harness.config import Config, Job
from tabbench.harness.methods import Method, describe_method, digest
from tabbench.harness.tables import find_sources, load_tables

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TableFacts:
    """What planning keeps of a table, in place of its rows."""

    source: TableSource
    task: str
    content_hash: str
    published: bool
    memory_bytes: int
    train_rows: int | None
    n_train: tuple[int, ...]  # by fold


@dataclass(frozen=True)
class Run:
    run_id: str
    table: TableFacts
    method: Method
    fold: int
    seed: int
    trial: int

    def arguments(self) -> Config:
        return self.method.trial_arguments(self.table.task, self.seed, self.trial)

    def columns(self) -> dict[str, Any]:
        """The part of its stored record that is known before it runs."""
        table, method = self.table, self.method
        return {
            "run_id": self.run_id,
            "suite": table.source.suite,
            "dataset": table.source.name,
            "task": table.task,
            "table_hash": table.content_hash,
            "published": table.published,
            "train_rows": table.train_rows,
            "n_train": table.n_train[self.fold],
            "fold": self.fold,
            "n_folds": len(table.n_train),
            "method": method.label,
            "model": method.model,
            "backbone": method.backbone,
            "retrieval": method.retrieval,
            "settings_hash": method.settings_hash,
            "version": method.version,
            "seed": self.seed,
            "trial": self.trial,
        }

    def __str__(self) -> str:
        source = self.table.source
        place = f"fold {self.fold}, seed {self.seed}, trial {self.trial}"
        return f"{self.method.label} on {source.suite}/{source.name}, {place}"


@dataclass(frozen=True)
class Plan:
    by_job: list[list[Run]]  # a run that several jobs ask for belongs to the first
    problems: list[str]  # tables that could not be loaded

    @property
    def runs(self) -> list[Run]:
        return [run for runs in self.by_job for run in runs]


def plan_runs(jobs: Sequence[Job]) -> Plan:
    methods = [describe_method(job) for job in jobs]
    _check_labels(methods)
    problems: list[str] = []
    sources = find_sources([job.config for job in jobs], problems)
    facts = _load_facts(jobs, sources, problems)
    problems = list(dict.fromkeys(problems))
    seen: set[str] = set()
    notes = {}
    by_job = []
    for job, method, found in zip(jobs, methods, sources, strict=True):
        tables = [facts[key] for source in found if (key := (source, job.config["train_rows"])) in facts]
        for task in {table.task for table in tables} - method.targets.keys():
            notes[f"{method.label} does no {task}, so it skips those tables."] = True
        if job.config["trials"] and not method.search:
            notes[f"{method.label} has no search space, so it runs its default trial only."] = True
        runs = _shard(list(_runs(job.config, method, tables)), job.config["shard"])
        by_job.append([run for run in runs if run.run_id not in seen])
        seen.update(run.run_id for run in runs)
    if not facts or not (seen or any(job.config["shard"] for job in jobs)):
        raise InputError("\n".join([*problems, *notes]))
    for note in notes:
        log.info(note)
    return Plan(by_job, problems)


def _runs(config: Config, method: Method, tables: list[TableFacts]) -> Iterator[Run]:
    seed = config["seed"]
    for table in tables:
        if table.task not in method.targets:
            continue
        # The names count too: one table's rows stand in two suites, and each suite needs its result.
        place = [table.source.suite, table.source.name, table.content_hash, table.task, table.train_rows]
        for trial in range(config["trials"] + 1 if method.search else 1):
            for fold in range(len(table.n_train))[: config["folds"]]:
                run_id = digest([*place, fold, method.settings_hash, seed, trial])
                yield Run(run_id, table, method, fold, seed, trial)


def _shard(runs: list[Run], shard: Any) -> list[Run]:
    """Every n-th run. 0/n is n/n, so counting from 0 covers the runs as well as counting from 1."""
    if shard is None:
        return runs
    index, _, count = str(shard).partition("/")
    if not (index.isdecimal() and count.isdecimal() and int(index) <= int(count) > 0):
        raise InputError(f"shard={shard} is not i/n with i from 1 to n, as in shard=2/8, or all/n.")
    return runs[(int(index) - 1) % int(count) :: int(count)]


def _check_labels(methods: list[Method]) -> None:
    settings_of: dict[str, str] = {}
    for method in methods:
        if settings_of.setdefault(method.label, method.settings_hash) != method.settings_hash:
            raise InputError(
                f"Two different methods of this sweep would both be named {method.label!r}. "
                "Leave name= out, or put the swept setting in it, as in 'name=svm_${model.C}'."
            )


def _load_facts(
    jobs: Sequence[Job], sources: list[list[TableSource]], problems: list[str]
) -> dict[tuple[TableSource, int | None], TableFacts]:
    caps: dict[TableSource, set[int | None]] = {}
    for job, found in zip(jobs, sources, strict=True):
        for source in found:
            caps.setdefault(source, set()).add(job.config["train_rows"])
    facts = {}
    for source, table in load_tables(caps, problems):
        size = int(table.features.memory_usage().sum())
        for cap in caps[source]:
            try:
                n_train = tuple(len(split(table, fold, cap)[0]) for fold in range(fold_count(table, cap)))
            except InputError as error:
                problems.append(str(error))
            else:
                facts[source, cap] = TableFacts(
                    source, table.task, table.content_hash, table.published, size, cap, n_train
                )
    return facts
