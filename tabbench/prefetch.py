"""Fill the cache, for machines that have no network."""

from dataclasses import dataclass

from tabbench.command import run_command
from tabbench.errors import InputError, unknown


@dataclass
class Settings:
    """Download what sweeps and reports need, so that they run without a network. Whole files are kept as they are.

    usage: python -m tabbench.prefetch [key=value ...]

      suite=       all, none, or suites with commas between them
      datasets=    only these tables, as in [pol,abalone]; the four wide tables come only by name
      checkpoint=  the official TabPFN checkpoint (103 MB), for backbone=tabpfn
      pool=        the benchmark's table of runs, for the report's pool=published

    The cache is the folder that TABBENCH_CACHE names, else the user's cache folder.
    """

    suite: str = "all"
    datasets: list[str] | None = None
    checkpoint: bool = True
    pool: bool = True


def prefetch(settings: Settings) -> None:
    from tabbench.backbones.checkpoints import checkpoint_path
    from tabbench.data.catalogue import catalogue
    from tabbench.downloads import cache_dir
    from tabbench.harness.tables import find_sources, load_tables
    from tabbench.report.published import download_pool

    suites = {"all": list(catalogue()), "none": []}.get(settings.suite, settings.suite.split(","))
    for suite in set(suites) - set(catalogue()):
        raise unknown("suite", suite, ["all", "none", *catalogue()])
    problems: list[str] = []
    configs = [{"suite": {"name": suite}, "datasets": settings.datasets, "data_dir": None} for suite in suites]
    sources = [source for found in find_sources(configs, problems) for source in found]
    fetched = [f"{sum(1 for _ in load_tables(sources, problems))} of {len(sources)} tables"]
    for name, wanted, fetch in (
        ("the TabPFN checkpoint", settings.checkpoint, lambda: checkpoint_path("tabpfn", None)),
        ("the published pool", settings.pool, download_pool),
    ):
        if wanted:
            try:
                fetch()
                fetched.append(name)
            except InputError as error:
                problems.append(str(error))
    print(f"{cache_dir()} holds {', '.join(fetched)}.")
    if problems:
        raise InputError("\n".join(problems))


if __name__ == "__main__":
    run_command(Settings, prefetch)
