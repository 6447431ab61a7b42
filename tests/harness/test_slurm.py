"""Sweeps through a real Slurm. Opt in as root, with slurm-wlm and munge installed: TABBENCH_TEST_SLURM=1"""

import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not os.environ.get("TABBENCH_TEST_SLURM"), reason="set TABBENCH_TEST_SLURM=1")
SCRIPT = Path(__file__).resolve().parents[2] / "scripts" / "slurm_local.sh"
SLURM = ("launcher=slurm", "launcher.cpus=1", "launcher.memory_gb=1")


@pytest.fixture(scope="module", autouse=True)
def slurm():
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        subprocess.run([SCRIPT, "start", folder], check=True)
        patch.setenv("SLURM_CONF", f"{folder}/slurm.conf")
        patch.setenv("PATH", f"{folder}/bin", prepend=os.pathsep)
        yield
        subprocess.run([SCRIPT, "stop", folder], check=True)


def queued():
    return subprocess.check_output(["squeue", "--noheader", "--array", "--format=%i"], text=True).split()


def test_a_sharded_search_gives_the_scores_of_the_local_run(bench):
    words = ["-m", *bench.table, "model=random_forest", "model.n_estimators=10", "trials=3", "folds=2"]
    assert bench.run(*words, "workers=1", "output_dir=local").status == 0
    sweep = bench.start(*words, *SLURM, "shard=all/2")
    assert sweep.wait() == 0, sweep.stderr.read()
    columns = ["run_id", "status", "val_score", "test_score"]
    assert len(bench.results()) == 8
    assert bench.results()[columns].equals(bench.results("local")[columns])
    assert len(list(Path("outputs").glob("jobs/*/.submitit/*/*_result.pkl"))) == 2


@pytest.mark.parametrize("cause", ["pre-emption", "time limit"])
def test_a_requeued_job_does_only_what_was_left(bench, cause):
    Path("slow.yaml").write_text("_target_: probe.Probe\nsearch: {fault: hang}\n")
    sweep = bench.start(*bench.table, "model=slow.yaml", "trials=1", "folds=1", *SLURM)
    bench.until(lambda: len(bench.fits()) == 2)
    (job,) = queued()
    if cause == "pre-emption":
        subprocess.run(["sbatch", "--partition=urgent", "--exclusive", "--wait", "--wrap=true"], check=True)
    else:
        subprocess.run(["scancel", "--signal=USR2", job], check=True)  # Slurm's warning before the limit
    bench.until(lambda: subprocess.check_output(["squeue", "-h", "-j", job, "-o", "%T"], text=True) == "PENDING\n")
    Path("mended").touch()
    # Slurm holds a requeued job back for two minutes.
    subprocess.run(["scontrol", "update", f"JobId={job}", "StartTime=now"], check=True)
    assert sweep.wait() == 0, sweep.stderr.read()
    assert [fit.run[2] for fit in bench.fits()] == ["None", "hang", "hang"]
    assert list(bench.results()["status"]) == ["ok", "ok"]


def test_a_cancelled_job_stops_no_other(bench):
    sweep = bench.start("-m", *bench.probe, "model.fault=hang", "seed=0,1", "folds=1", *SLURM)
    bench.until(lambda: len(bench.fits()) == 2)
    first = min(queued())
    subprocess.run(["scancel", first], check=True)
    bench.until(lambda: first not in queued())
    Path("mended").touch()
    assert sweep.wait() == 1
    assert "its job ended early" in sweep.stderr.read()
    assert list(bench.results()["seed"]) == [1]


def test_ctrl_c_cancels_the_jobs(bench):
    sweep = bench.start(*bench.probe, "model.fault=hang", *SLURM)
    bench.until(bench.fits)
    sweep.send_signal(signal.SIGINT)
    assert sweep.wait() == 130
    bench.until(lambda: not queued())


def test_a_refused_request_is_one_message(bench):
    sweep = bench.start(*bench.probe, *SLURM, "launcher.gpus=1")
    assert sweep.wait() == 2
    error = sweep.stderr.read()
    assert "gres" in error.lower()
    assert "Traceback" not in error
