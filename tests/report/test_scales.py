"""Normalisation: the paper's Table 1 from its own scores, and bounds from a pool."""

import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest

from tabbench.errors import InputError
from tabbench.report import inventory, published
from tabbench.report.build import make_report
from tabbench.report.paper_tables import ablation_tables, headline, regression_headline
from tabbench.report.scales import make_scales
from tabbench.report.settings import Settings

TABLE_1 = {
    "Scratch 10k": (0.5008, 0.6057),
    "In-context 1k": (0.4451, 0.5421),
    "In-context 10k": (0.5989, 0.6609),
    "Fine-tuned 1k": (0.6221, 0.7073),
    "Fine-tuned 10k": (0.7598, 0.8057),
}
MIXED, NUMERICAL = (f"Classification (published bounds): {kind}" for kind in ("mixed", "numerical"))


@pytest.fixture
def papers_runs(run):
    rows = pd.read_csv(published.DATA / "scores.csv").dropna().itertuples()
    return [run(f"{row.model} retrieval={row.retrieval}", row.dataset, row.score, row.suite) for row in rows]


def table1(results):
    return {row["Method"]: row for row in ablation_tables(results, make_scales(results))[0].rows}


def test_the_papers_scores_give_its_table_1(papers_runs, reduce):
    rows = table1(reduce(papers_runs))
    for method, cells in TABLE_1.items():
        for label in (method, f"TabPFN {method.lower()} (published)"):
            assert (rows[label][MIXED], rows[label][NUMERICAL]) == pytest.approx(cells, abs=0.0003)
    assert [count for count in rows["Tables averaged"].values() if isinstance(count, int)] == [7, 15, 6, 14, 14, 19]


def test_the_shipped_figures_are_the_published_ones(shared):
    bounds = pd.read_csv(shared / "published/bounds.csv")
    assert published.published_bounds() == {
        (r.suite, r.dataset): (r.test_low, r.test_high) for r in bounds.itertuples()
    }
    scores = pd.read_csv(shared / "published/scores.csv").query("model == 'ResNet'")
    shipped = published.published_scores()[published.published_entry("resnet")]
    assert shipped == {(row.suite, row.dataset): row.score for row in scores.itertuples()}


def test_the_headline_sets_the_paper_on_the_same_tables(papers_runs, reduce):
    partial_tables = {"albert", "covertype", "road-safety", "Diabetes130US", "Higgs", "MiniBooNE", "jannis"}
    for record in papers_runs:
        record.update(published=record["dataset"] not in partial_tables, test_score=record["test_score"] + 0.01)
    results = reduce(papers_runs)
    rows = {
        row["Method"]: row
        for row in headline(results, make_scales(results)).parts["Measured, part 1: 12 tables, all folds"]
    }
    assert rows["Fine-tuned 10k"]["Published, same tables"] == pytest.approx(0.809, abs=0.0005)
    assert rows["In-context 10k"]["Published, same tables"] == pytest.approx(0.717, abs=0.0005)
    assert rows["Fine-tuned 10k"]["Difference"].low > 0


def test_scores_are_averaged_over_folds_then_floored_and_never_capped(run, reduce):
    folds = [run("icl", "credit", score, fold=fold, n_folds=2) for fold, score in enumerate([0.7, 0.9])]
    rows = table1(reduce([*folds, run("icl", "pol", 0.5)]))
    assert rows["In-context 10k"][NUMERICAL] == pytest.approx(((0.8 - 0.7468) / (0.7793 - 0.7468) + 0) / 2)
    assert rows["TabPFN in-context 10k (published)"][NUMERICAL] > 0


@pytest.mark.parametrize(
    "change", [{"published": False}, {"train_rows": 5000}, {"train_rows": None}, {"suite": "file"}]
)
def test_published_figures_apply_only_to_the_published_table_and_split(run, reduce, change):
    results = reduce([run("icl", "credit", **change)])
    assert not make_scales(results).published.bounds
    assert not results.published


def search(run, scores, suite, method="xgboost"):
    return [run(method, "pol", score, suite, trial=trial) for trial, score in enumerate(scores)]


@pytest.mark.parametrize(("suite", "low"), [("mixed_classification", 0.3), ("mixed_regression", 0.5)])
def test_own_pool_is_the_seven_baselines_runs(run, reduce, suite, low):
    others = [run(method, "pol", 0.99, suite) for method in ("finetune", "catboost", "hist_gradient_boosting")]
    scores = np.linspace(0.25, 0.75, 41)
    results = reduce([*search(run, scores[1:], suite), run("mlp", "pol", scores[0], suite), *others])
    assert list(make_scales(results).pool.bounds.values()) == [pytest.approx((low, 0.75))]


def test_negative_r2_is_floored_before_the_quantile(run, reduce):
    results = reduce(search(run, [-5.0] * 20 + [0.8] * 5, "numerical_regression"))
    assert list(make_scales(results).pool.bounds.values()) == [(0, 0.8)]


@pytest.mark.parametrize(
    ("size", "scale", "doubted"),
    [(5, "raw R², floored at 0", False), (40, "raw R², floored at 0", True), (200, "own pool", False)],
)
def test_regression_is_normalised_only_by_a_pool_that_is_large_enough(run, reduce, size, scale, doubted):
    suite = "numerical_regression"
    results = reduce([*search(run, np.linspace(0.1, 0.9, size), suite), run("icl", "pol", 0.7, suite)])
    value = table1(results)["In-context 10k"][f"Regression ({scale}): numerical"]
    assert value == pytest.approx(0.5 if scale == "own pool" else 0.7)
    scales = make_scales(results)
    assert any("too small to trust" in note for note in inventory.cautions(results, scales)) == doubted
    assert any("too small to trust" in table.markdown() for table in ablation_tables(results, scales)) == doubted


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The file that a local stand-in serves as the published pool."""
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(published, "POOL_URL", f"http://127.0.0.1:{server.server_port}/pool.csv")
    yield tmp_path / "pool.csv"
    server.shutdown()
    server.server_close()


def write_pool(path):
    def runs(model, scores, benchmark="categorical_regression_medium"):
        place = {"benchmark": benchmark, "data__keyword": "abalone", "model_name": model, "model__depth": "x"}
        numbers = {"mean_r2_test": scores, "mean_r2_val": scores, "mean_val_score": 7, "mean_test_score": 7}
        return pd.DataFrame(place | numbers).assign(mean_time=2.0, hp=["random"] * (len(scores) - 1) + ["default"])

    ignored = [runs("HistGradientBoostingTree", [0.99] * 9), runs("MLP", [np.nan, np.inf])]
    other_suite = runs("Resnet", [0.95] * 9, "numerical_regression_medium")
    pd.concat([runs("FT Transformer", np.linspace(0.6, 0.4, 201)), *ignored, other_suite]).to_csv(path)


def test_the_published_pool_is_downloaded_once_and_gives_bounds_and_curves(served, run, stored):
    write_pool(served)
    cached = published.download_pool()
    served.unlink()
    folder = stored([run("finetune", "abalone", 0.55, "mixed_regression")])
    make_report(Settings(output_dir=str(folder), pool="published"))
    table = pd.read_csv(folder / "tables/table1.csv", index_col="Method")
    assert table["Regression (published pool): mixed"]["Fine-tuned 10k"] == pytest.approx(0.5)
    assert (
        pd.read_csv(folder / "tables/scores.csv", index_col="Method")["R²"]["FT-Transformer (published), searched"]
        == 0.6
    )
    assert cached.exists()


def test_a_published_search_starts_at_its_default(tmp_path, run, reduce):
    write_pool(tmp_path / "pool.csv")
    results = reduce([run("icl", "abalone", suite="mixed_regression")], pool=published.read_pool(tmp_path / "pool.csv"))
    [[[found]]] = [cases.values() for cases in results.searches.values()]
    assert (found.has_default, found.test[0, 0], found.n_random) == (True, 0.4, 200)


def test_a_failed_or_wrong_download_names_the_way_out_and_is_not_kept(served):
    with pytest.raises(InputError, match="pool=<path"):
        published.download_pool()
    served.write_text("<html>Sign in</html>")
    with pytest.raises(InputError, match="did not send the table"):
        published.download_pool()
    with pytest.raises(InputError, match="is not the benchmark's"):
        published.read_pool(served)
    write_pool(served)
    assert len(published.read_pool(published.download_pool())) == 210


def test_regression_shows_published_defaults_even_where_the_source_lacks_a_table(run, reduce):
    results = reduce([run("icl", name, 0.6, "numerical_regression") for name in ("abalone", "diamonds")])
    parts = regression_headline(results, make_scales(results)).parts
    assert parts["Measured, part 1: 2 tables, all folds"][0]["Mean"].value == 0.6
    assert "SAINT (published)" in [row["Method"] for row in parts["Published, part 1: 2 tables, all folds"]]
    assert [row["Method"] for row in parts["Published, part 2: 1 table, all folds"]] == ["ResNet (published)"]


def test_no_difference_is_taken_between_our_one_fold_and_their_mean_of_all(run, reduce):
    results = reduce([run("mlp", "credit", n_folds=2)])
    row = headline(results, make_scales(results)).rows[0]
    assert row["Published, same tables"] == pytest.approx((0.7710 - 0.7468) / (0.7793 - 0.7468))
    assert row["Difference"] is None
