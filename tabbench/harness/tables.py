"""Finding and loading a sweep's tables, none of which depends on another."""

from collections.abc import Iterable, Iterator

from tabbench.data import Table, TableSource, find_tables
from tabbench.data.catalogue import catalogue
from tabbench.data.mirror import SAMPLE_TASKS
from tabbench.data.openml_cache import OpenMLTable
from tabbench.data.table import FILE_SUITE
from tabbench.errors import InputError, unknown
from tabbench.harness.config import Config
from tabbench.progress import progress

# After this many downloads in a row have failed, the rest would only wait for their timeouts.
MAX_FAILED_FETCHES = 2


def find_sources(configs: list[Config], problems: list[str]) -> list[list[TableSource]]:
    """Each config's tables. In a sweep over suites, `datasets` picks from each suite the tables that it has."""
    names_in = {"sample": list(SAMPLE_TASKS)} | {suite: list(tables) for suite, tables in catalogue().items()}
    suites = list(dict.fromkeys(config["suite"]["name"] for config in configs))
    known = dict.fromkeys(name for suite in suites for name in names_in.get(suite, []))
    for name in (name for config in configs for name in config["datasets"] or []):
        if name not in known and FILE_SUITE not in suites:
            homes = " or ".join(f"suite={suite}" for suite, names in names_in.items() if name in names)
            raise InputError(f"{name} is a table of {homes}.") if homes else unknown("table", name, known)

    found: dict[str, list[TableSource]] = {}
    keys = [repr([config["suite"], config["datasets"], config["data_dir"]]) for config in configs]
    for key, config in dict(zip(keys, configs, strict=True)).items():
        options = {option: value for option, value in config["suite"].items() if value is not None}
        suite, wanted = options.pop("name"), config["datasets"]
        found[key] = []
        for names in [[name] for name in wanted if name in names_in.get(suite, [name])] if wanted else [None]:
            try:
                found[key] += find_tables(suite, names, config["data_dir"], **options)
            except InputError as error:
                problems.append(str(error))
    return [found[key] for key in keys]


def load_tables(sources: Iterable[TableSource], problems: list[str]) -> Iterator[tuple[TableSource, Table]]:
    """Load each table in turn. One that cannot be loaded costs only itself, and is added to `problems`."""
    failed_fetches, untried = 0, []
    for source in progress(list(sources), "Reading tables", unit="table"):
        fetches = isinstance(source, OpenMLTable) and not source.path.exists()
        if fetches and failed_fetches >= MAX_FAILED_FETCHES:
            untried.append(source.name)
            continue
        try:
            table = source.load()
        except (InputError, OSError) as error:
            problems.append(str(error))
            failed_fetches += fetches
        else:
            failed_fetches = 0 if fetches else failed_fetches
            yield source, table
    if untried:
        problems.append(f"OpenML seems out of reach, so {len(untried)} more tables were not tried.")
