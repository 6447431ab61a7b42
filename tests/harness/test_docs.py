"""The manual's YAML files, as a reader would save them."""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).resolve().parents[2] / "docs"


def yaml_block(page, first_line):
    return re.search(rf"```yaml\n({re.escape(first_line)}.*?)```", (DOCS / page).read_text(), re.DOTALL)[1]


@pytest.mark.parametrize(("name", "tables"), [("extra_trees", 4), ("svm", 2)])
def test_a_method_in_one_file(bench, name, tables):
    Path(f"{name}.yaml").write_text(yaml_block("custom-methods.md", f"# {name}.yaml"))
    runs = bench.plan(f"model={name}.yaml", "trials=2", "folds=1").runs
    assert len(runs) == 3 * tables
    assert {run.method.label for run in runs} == {name}


def test_an_experiment_in_one_file(bench):
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/mine.yaml").write_text(yaml_block("running.md", "# @package"))
    done = bench.run("--config-dir", "mine", "experiment=mine", *bench.table, "dry_run=true")
    assert f"{3 * (1 + 21)} runs" in done.out
