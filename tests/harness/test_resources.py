import pytest

from tabbench.harness import resources


@pytest.mark.parametrize(
    ("words", "gigabytes", "workers", "expected"),
    [
        ("model=xgboost trials=9", 64, None, (8, 1)),
        ("model=xgboost folds=2", 64, None, (2, 4)),
        ("model=xgboost trials=9", 64, 3, (3, 2)),
        ("model=finetune", 64, None, (4, 2)),
        ("model=finetune", 4, None, (2, 4)),
        ("model=finetune backbone=tabpfn", 3, None, (1, 8)),
    ],
)
def test_workers_and_threads_fit_the_machine(bench, monkeypatch, words, gigabytes, workers, expected):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(resources, "usable_cores", lambda: 8)
    monkeypatch.setattr(resources, "usable_memory", lambda: gigabytes * 1e9)
    environments = resources.worker_environments(bench.plan(*bench.table, *words.split()).runs, workers, gpus=[])
    assert (len(environments), int(environments[0]["OMP_NUM_THREADS"])) == expected


def test_each_worker_gets_one_of_the_visible_gpus(bench, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setattr(resources, "usable_memory", lambda: 64e9)
    assert resources.visible_gpus("cuda:1") == ["5"]
    assert resources.visible_gpus("cpu") == []
    network, trees = (bench.plan(*bench.table, f"model={model}").runs for model in ("mlp", "random_forest"))
    assert resources.takes_device(network[0])
    assert not resources.takes_device(trees[0])
    for workers, expected in ((None, ["2", "5"]), (4, ["2", "5", "2", "5"])):
        environments = resources.worker_environments(network, workers, resources.visible_gpus("cuda"))
        assert [each["CUDA_VISIBLE_DEVICES"] for each in environments] == expected


def test_parallel_workers_share_the_cores(bench, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(resources, "usable_cores", lambda: 6)
    assert bench.run(*bench.probe, "workers=2").status == 0
    assert {fit.threads for fit in bench.fits()} == {3}
    assert len({fit.pid for fit in bench.fits()}) == 2
