"""Which runs a command stands for, and what makes a run a new one."""

import shutil
from pathlib import Path

import pytest

from tabbench.backbones.checkpoints import BUNDLED
from tabbench.errors import InputError
from tabbench.harness.config import compose_jobs, hydra_session
from tabbench.harness.methods import describe_method

SUITES = {f"{kind}_{task}" for kind in ("numerical", "mixed") for task in ("classification", "regression")}
FOREST = "model=custom model._target_=sklearn.ensemble.RandomForestRegressor"


def labels_and_suites(*words):
    with hydra_session():
        return [(describe_method(job).label, job.config["suite"]["name"]) for job in compose_jobs(words, True)]


@pytest.mark.parametrize(
    ("words", "backbone"),
    [
        ("experiment=ablation", ""),
        ("experiment=ablation backbone=tabpfn", " backbone=tabpfn"),
        ("experiment=paper", " backbone=tabpfn"),
    ],
)
def test_the_ablation_is_the_five_variants_on_the_four_suites(words, backbone):
    variants = ["scratch{}", "icl{} retrieval=1k", "icl{}", "finetune{} retrieval=1k", "finetune{}"]
    expected = [(variant.format(backbone), suite) for variant in variants for suite in SUITES]
    assert sorted(labels_and_suites(*words.split())) == sorted(expected)


def test_the_command_line_narrows_an_experiment():
    seven = ["xgboost", "random_forest", "gradient_boosting", "mlp", "resnet", "ft_transformer", "saint"]
    assert labels_and_suites("experiment=baselines", "suite=sample") == [(model, "sample") for model in seven]


def test_every_shipped_model_has_its_own_name_as_its_label():
    found = [label for label, _ in labels_and_suites("model=glob(*,exclude=custom)")]
    assert len(set(found)) == 12
    assert all(" " not in label for label in found)


@pytest.mark.parametrize(
    ("base", "same"),
    [
        ("model=xgboost", "retrieval=1k backbone=tabpfn checkpoint=absent name=x device=cpu workers=3 time_limit=5"),
        ("model=scratch", "checkpoint=table.csv trials=4"),
        ("model=icl", "retrieval.size=10000 model.recipe.max_steps=4 model.device=cpu"),
        ("model=finetune", "model.recipe.query_share=0.2"),
        (FOREST, "model.n_estimators=100 model.ccp_alpha=0 model.n_jobs=2 model.verbose=1"),
        (f"{FOREST} model.max_depth=3", "+model.max_depth=3"),
    ],
)
def test_an_irrelevant_setting_makes_no_new_run(bench, base, same):
    assert bench.ids(*bench.table, *base.split()) == bench.ids(*bench.table, *base.split(), *same.split())


@pytest.mark.parametrize(
    ("base", "change"),
    [
        ("model=icl", "retrieval=1k"),
        ("model=icl", "backbone=tabpfn"),
        ("model=icl", "model.version=2000"),
        ("model=finetune", "model.recipe.max_steps=4"),
        ("model=xgboost", "seed=1"),
        ("model=xgboost", "train_rows=50"),
        ("model=xgboost", "suite.target=a"),
        (FOREST, "model.max_features=1"),  # one feature, where the default 1.0 is all of them
        (FOREST, "model._input_=frame"),
    ],
)
def test_a_setting_that_matters_makes_new_runs(bench, base, change):
    assert bench.ids(*bench.table, *base.split()).isdisjoint(bench.ids(*bench.table, *base.split(), change))


@pytest.mark.parametrize(
    ("file", "words"),
    [
        ("table.csv", "model=xgboost"),
        ("copy.safetensors", "model=icl checkpoint=copy.safetensors"),
        ("probe.py", "model=custom model._target_=probe.Probe"),
        ("copy.safetensors", "model=custom model._target_=probe.Probe model.weights=copy.safetensors"),
    ],
)
def test_files_count_by_their_content(bench, file, words):
    shutil.copy(BUNDLED, "copy.safetensors")
    before = bench.ids(*bench.table, *words.split())
    Path(file).touch()
    assert bench.ids(*bench.table, *words.split()) == before
    with Path(file).open("a") as changed:
        changed.write("1,2,3\n")
    assert bench.ids(*bench.table, *words.split()).isdisjoint(before)


def test_labels_name_the_settings_that_are_not_defaults(bench):
    shutil.copy(BUNDLED, "copy.safetensors")
    for words, label in {
        "model=icl checkpoint=copy.safetensors": "icl",
        "model=finetune retrieval.size=5000 model.recipe.max_steps=4": "finetune retrieval=5000 recipe.max_steps=4",
        "model=scratch retrieval=all": "scratch retrieval=all",
        f"{FOREST} model.max_depth=3 model.bootstrap=true": "RandomForestRegressor max_depth=3",
        f"{FOREST} model.max_depth=3 name=depth_${{model.max_depth}}": "depth_3",
    }.items():
        assert labels_and_suites(*words.split()) == [(label, "sample")]


def test_more_trials_keep_the_earlier_ones_and_an_override_holds_in_all(bench):
    few, many = (bench.ids(*bench.table, "model=xgboost", f"trials={trials}") for trials in (0, 3))
    assert few < many
    assert len(many) == 4 * 5
    runs = bench.plan(*bench.table, "model=xgboost", "trials=3", "folds=1", "model.n_estimators=7").runs
    assert [run.arguments()["n_estimators"] for run in runs] == [7] * 4
    assert len({run.arguments().get("learning_rate") for run in runs}) == 4


@pytest.mark.parametrize("shards", ["0/3,1/3,2/3", "1/3,2/3,3/3", "all/3"])
def test_shards_divide_the_runs_evenly(bench, shards):
    words = [*bench.table, "model=xgboost", "trials=3"]
    plan = bench.plan(*words, f"shard={shards}")
    assert sorted(map(len, plan.by_job)) == [6, 7, 7]
    assert {run.run_id for run in plan.runs} == bench.ids(*words)


def test_datasets_picks_from_each_suite_what_it_has(bench, mirror):
    suites = "suite=numerical_classification,numerical_regression,mixed_classification"
    plan = bench.plan("model=xgboost", mirror, suites, "datasets=[pol,abalone]", "folds=1")
    assert [run.table.source.name for run in plan.runs] == ["pol", "pol", "abalone"]
    assert not plan.problems
    with pytest.raises(InputError, match="Did you mean 'abalone'"):
        bench.plan("model=xgboost", mirror, suites, "datasets=[pol,abalon]")


def test_an_estimator_skips_the_task_that_it_cannot_do(bench, mirror):
    plan = bench.plan(*FOREST.split(), mirror, "suite=numerical_classification,numerical_regression")
    assert {run.table.task for run in plan.runs} == {"regression"}
