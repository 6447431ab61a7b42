"""From settings to a finished report."""

import logging
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import pandas as pd

from tabbench import store
from tabbench.errors import InputError
from tabbench.report import comparisons, inventory, paper_tables
from tabbench.report.blocks import counted
from tabbench.report.dot_figures import file_figures, leaderboard_figures
from tabbench.report.drawing import Picture, paper_style
from tabbench.report.entries import MEASURED, REFERENCE
from tabbench.report.output import write_report
from tabbench.report.published import download_pool, read_pool
from tabbench.report.results import Results, reduce_runs
from tabbench.report.runs import combine, current_runs
from tabbench.report.scales import make_scales
from tabbench.report.search_figures import average_figures, table_figures
from tabbench.report.settings import Settings
from tabbench.report.size_figure import size_figure
from tabbench.report.tables import Table

CHECKOUT = Path(__file__).parents[2]
log = logging.getLogger(__name__)


def _reference_path(settings: Settings) -> Path:
    path = Path(settings.reference_file).expanduser()
    # The default is also found from another folder, when the package is installed from its checkout.
    return CHECKOUT / path if settings.reference_file == Settings.reference_file and not path.exists() else path


def _load_runs(settings: Settings, output_dir: Path) -> pd.DataFrame:
    own, path = store.read_results(output_dir), _reference_path(settings)
    wanted = settings.reference
    if wanted is None and settings.reference_file != Settings.reference_file:
        wanted = True
    elif wanted is None and own.empty and output_dir == Path(Settings.output_dir) and path.is_file():
        log.info("There are no runs in %s yet, so this report shows the project's reference results.", output_dir)
        wanted = True
    if wanted and not path.is_file():
        raise InputError(f"There are no reference results at {path}. Give a results.csv as reference_file=.")
    reference = store.read_results_csv(path) if wanted else None
    if own.empty and (reference is None or reference.empty):
        raise InputError(
            f"There are no runs in {output_dir}. Make some with `python -m tabbench`, name another store with"
            " output_dir=, or draw the project's own results with reference=true."
        )
    return combine(own, reference)


def _load_pool(choice: str) -> pd.DataFrame | None:
    if choice == "own":
        return None
    path = download_pool() if choice == "published" else Path(choice).expanduser()
    if not path.is_file():
        raise InputError(f"pool={choice} is not own, published, or the path of a benchmark_total.csv.")
    return read_pool(path)


def _summary(results: Results) -> str:
    counts = results.runs.source.value_counts()
    nouns = {MEASURED: "stored run", REFERENCE: "reference run"}
    runs = " and ".join(counted(counts[source], noun) for source, noun in nouns.items() if source in counts)
    tables = counted(len({case.key for case in results.cases}), "table")
    text = f"{runs}: {counted(len(results.methods), 'method')} on {tables}."
    unnamed = {entry.backbone for entry in results.entries if entry.retrieves and entry.backbone not in entry.label}
    if len(unnamed) == 1:
        text += f" Retrieval methods use the {unnamed.pop()} backbone unless their names say otherwise."
    return text + (" Reference runs are the ones that this project measured and ships." if REFERENCE in counts else "")


def make_report(settings: Settings) -> str:
    """Write the report. Returns its gist, for the terminal."""
    output_dir = Path(settings.output_dir).expanduser()
    runs, set_aside = current_runs(_load_runs(settings, output_dir), settings.exclude)
    if runs.empty:
        raise InputError("exclude= leaves no table to report on.")
    pool = _load_pool(settings.pool)
    results = reduce_runs(runs, set_aside, pool)
    scales = make_scales(results, pool)

    your_scores, scores = inventory.score_tables(results, scales)
    headline, leaderboard = paper_tables.headline(results, scales), comparisons.leaderboard(results, scales)
    regression = paper_tables.regression_headline(results, scales)
    failures = inventory.failures(results)
    sections: dict[str, Iterable[Table | Picture]] = {
        "Your files": chain([your_scores], file_figures(results)),
        "Main results": chain(average_figures(results, scales), [headline, regression]),
        "Variants": chain(
            paper_tables.ablation_tables(results, scales),
            [comparisons.findings(results, scales)],
            size_figure(results, scales),
        ),
        "Rankings": chain(
            [leaderboard], leaderboard_figures(results, leaderboard), [comparisons.head_to_head(results)]
        ),
        "Each table": chain([scores], table_figures(results)),
        "Coverage": [
            failures,
            inventory.set_aside(results),
            inventory.coverage(results),
            inventory.table_list(results, scales),
        ],
    }
    summary, cautions = _summary(results), inventory.cautions(results, scales)
    with paper_style():
        page = write_report(output_dir, summary, cautions, sections)
    gist = [
        table.plain() for table in (your_scores, headline, regression, leaderboard, scores, failures) if table.parts
    ][:1]
    closing = f"Wrote {page}, with its tables and figures as files beside it."
    return "\n\n".join([*gist, "\n".join([summary, *cautions, closing])])
