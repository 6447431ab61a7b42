"""The report as users get it: from a store on disk to files."""

import html
import re
import subprocess
import sys

import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

from tabbench import store
from tabbench.errors import InputError
from tabbench.report import build
from tabbench.report.build import make_report
from tabbench.report.settings import Settings
from tabbench.report.tables import latex_text, markdown_text


@pytest.fixture
def figure_texts(monkeypatch):
    """Every piece of text in the figures that get saved."""
    texts, save = [], Figure.savefig

    def recording(figure, *arguments, **options):
        save(figure, *arguments, **options)
        texts.extend(figure.findobj(Text))

    monkeypatch.setattr(Figure, "savefig", recording)
    return texts


def command(*words):
    return subprocess.run([sys.executable, "-m", "tabbench.report", *words], capture_output=True, text=True)


def names(folder):
    return {path.stem for path in folder.iterdir()}


def test_an_empty_store_gets_one_clear_line(tmp_path):
    done = command(f"output_dir={tmp_path / 'typo'}")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "There are no runs in" in done.stderr
    assert not (tmp_path / "typo").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pool": "publish"}, "not own, published"),
        ({"reference": True, "reference_file": "absent.csv"}, "no reference results"),
        ({"exclude": ["t0"]}, "leaves no table"),
    ],
)
def test_bad_settings_are_refused(run, stored, change, message):
    with pytest.raises(InputError, match=message):
        make_report(Settings(output_dir=str(stored([run("icl")])), **change))


def test_a_users_file_gets_raw_scores_log_loss_and_auc(run, stored):
    records = [
        run(
            method, "churn", score + fold / 50, "file", fold=fold, n_folds=2, test_loss=1 - score, test_auc=score + 0.05
        )
        for method, score in [("xgboost", 0.8), ("finetune", 0.9)]
        for fold in range(2)
    ]
    folder = stored(records)
    done = command(f"output_dir={folder}")
    assert (done.returncode, done.stderr) == (0, "")
    assert re.search(r"Fine-tuned 10k +0.9100 +0.0141 +0.1000 +0.9500", done.stdout)
    table = pd.read_csv(folder / "tables/your_scores.csv")
    assert table[["Accuracy", "Log loss", "ROC AUC"]].to_numpy().tolist() == [[0.91, 0.1, 0.95], [0.81, 0.2, 0.85]]
    assert names(folder / "figures") == {"your_scores_1"}
    assert "Table 1" not in (folder / "report.html").read_text(encoding="utf-8")


def test_a_store_of_failures_reports_them(run, stored):
    folder = stored([run("icl", "credit", None, status="failed", error="MemoryError: no room")])
    assert "MemoryError: no room" in make_report(Settings(output_dir=str(folder)))
    assert "MemoryError: no room" in (folder / "report.html").read_text(encoding="utf-8")


def test_a_fresh_checkout_redraws_everything_from_the_reference(run, stored, tmp_path, monkeypatch, figure_texts):
    methods = ["scratch", "icl", "finetune", "icl retrieval=1k", "finetune retrieval=1k", "xgboost"]
    tables = [("numerical_classification", name) for name in ("credit", "pol", "eye_movements")]
    tables += [("mixed_regression", "abalone")]
    records = [run(m, name, 0.75 + place / 100, suite) for suite, name in tables for place, m in enumerate(methods)]
    records += [run("xgboost", name, 0.7 + n / 50, suite, trial=n) for suite, name in tables for n in (1, 2, 3)]
    records += [run(method, "pol", 0.7, train_rows=2000, n_train=2000) for method in ("icl", "xgboost")]
    store.write_results_csv(stored(records, "outputs/reference"))
    monkeypatch.setattr(build, "CHECKOUT", tmp_path)
    monkeypatch.chdir(tmp_path)

    assert "reference runs" in make_report(Settings())
    assert names(tmp_path / "outputs/figures") == {
        *("figure2", "figure2_seconds", "figure2_with_eye_movements", "appendix_a", "appendix_a_seconds"),
        *("appendix_b_numerical_classification", "appendix_b_mixed_regression"),
        *("retrieval_size", "ranks_classification"),
    }
    assert {"table1", "headline", "findings", "head_to_head", "leaderboard"} <= names(tmp_path / "outputs/tables")
    drawn = {text.get_text() for text in figure_texts}
    assert {
        "XGBoost, searched",
        "SAINT (published)",
        "XGBoost, every training row",
        "Mean raw R², floored at 0",
    } <= drawn
    assert "XGBoost (published)" not in drawn
    sources = re.findall(r'(?:src|href)="(.{5})', (tmp_path / "outputs/report.html").read_text(encoding="utf-8"))
    assert set(sources) == {"data:", "#sect"}
    with pytest.raises(InputError, match="no runs"):
        make_report(Settings(reference=False))

    # A later report removes the earlier one's files, and nothing of the user's.
    (tmp_path / "outputs/figures/mine.png").touch()
    stored([run("mlp", "churn", suite="file")], "outputs")
    assert "reference" not in make_report(Settings())
    assert names(tmp_path / "outputs/figures") == {"mine", "your_scores_1"}


def test_names_stay_text_everywhere(run, stored, figure_texts):
    methods = ["<script>alert(1)</script>", r"$\nonsense{$ 5% & a_b", "=HYPERLINK(1)", "_a|b"]
    dataset = "=<b>$x^$\n../[y](z)"
    records = [
        run(method, name, 0.7 + trial / 10, suite, model="custom", trial=trial)
        for suite, name in [("file", dataset), ("file", "other"), ("sample", dataset)]
        for method in methods
        for trial in range(1 + (suite == "file"))
    ]
    folder = stored(
        [*records, run(methods[0], dataset, None, "file", model="custom", seed=1, status="failed", error="<i>")]
    )
    make_report(Settings(output_dir=str(folder)))

    page = (folder / "report.html").read_text(encoding="utf-8")
    assert not re.search("<(script|b|i)>", page)
    assert all(name in html.unescape(page) for name in [*methods, dataset])
    assert set(methods) <= {text.get_text() for text in figure_texts}
    assert not any(text.get_parse_math() for text in figure_texts)
    for path in folder.glob("tables/*.csv"):
        assert not pd.read_csv(path, dtype=str).fillna("").map(lambda cell: cell.startswith("=")).any(axis=None)
    for path in folder.glob("tables/*.md"):
        assert not re.search(r"<|(?<!\\)[$\[]", path.read_text(encoding="utf-8"))
    for path in folder.glob("tables/*.tex"):
        assert not re.search(r"\\nonsense|(?<!\\)[$%_^]", path.read_text(encoding="utf-8").partition("\n")[2])


def test_escapes():
    assert latex_text(r"\input{a_b} 5% R² [x]") == r"\textbackslash{}input\{a\_b\} 5\% R\textsuperscript{2} {[}x{]}"
    assert markdown_text("a_b _c_ *d* |\n<e> &amp;") == r"a_b \_c\_ \*d\* \| &lt;e&gt; &amp;amp;"
