"""No run is lost, doubled or half written, whatever ends a worker or the sweep."""

import json
import os
import random
import shutil
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import psutil
import pytest

from tabbench import store

OUTPUTS = Path("outputs")


def stored():
    return {path.stem: json.loads(path.read_text()) for path in OUTPUTS.glob("runs/*/*.json")}


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_each_failure_is_stored_with_its_cause_and_tried_again(bench):
    causes = {
        "raise": "RuntimeError: no good",
        "blank": "NaN",
        "memory": "MemoryError",
        "kill": "SIGKILL",
        "exit": "status 3",
        "hang": "time limit",
    }
    words = ["-m", *bench.probe, f"model.fault={','.join(causes)},null", "folds=1", "workers=1"]
    done = bench.run(*words, "time_limit=2")
    assert done.status == 1
    assert "1 finished now" in done.out
    assert "6 failed" in done.out
    results = bench.results().set_index("method")
    assert results.loc["Probe", "status"] == "ok"
    for fault, cause in causes.items():
        assert results.loc[f"Probe fault={fault}", "status"] == "failed"
        assert cause in results.loc[f"Probe fault={fault}", "error"]
        assert cause in done.err

    Path("mended").touch()
    assert bench.run(*words).status == 0
    assert list(bench.results()["status"]) == ["ok"] * 7
    assert len(bench.fits()) == 7 + 6


def test_a_forced_repeat_that_fails_keeps_the_earlier_result(bench):
    words = [*bench.probe, "model.fault=raise", "folds=1"]
    Path("mended").touch()
    bench.run(*words)
    before = bench.results()
    Path("mended").unlink()
    done = bench.run(*words, "force=true")
    assert (done.status, "no good" in done.err) == (1, True)
    assert list(before["status"]) == ["ok"]
    assert bench.results().equals(before)


def test_killing_workers_and_the_sweep_at_random_moments_loses_nothing(bench):
    rng = random.Random(0)
    words = ["-m", *bench.probe, "model.seconds=0.02", "seed=range(16)", "workers=1"]
    finished = {}
    for victim in ("sweep", "worker", "group"):
        goal = len(bench.fits()) + rng.randint(2, 6)
        sweep = bench.start(*words)
        bench.until(lambda goal=goal: len(bench.fits()) >= goal)
        time.sleep(rng.uniform(0, 0.04))
        if victim == "worker":
            worker = bench.fits()[-1].pid
            os.kill(worker, signal.SIGKILL)
            bench.until(lambda worker=worker: bench.fits()[-1].pid != worker)
        os.killpg(sweep.pid, signal.SIGKILL) if victim == "group" else sweep.kill()
        sweep.wait()
        bench.until(lambda: all(is_gone(fit.pid) for fit in bench.fits()))
        assert finished.items() <= stored().items()
        finished = {key: record for key, record in stored().items() if record["status"] == "ok"}

    assert 0 < len(finished) < 80
    fits_before = len(bench.fits())
    assert bench.run(*words).status == 0
    assert len(bench.fits()) - fits_before == 80 - len(finished)
    assert finished.items() <= stored().items()
    assert list(bench.results()["status"]) == ["ok"] * 80


def test_two_sweeps_in_one_folder_do_each_run_once(bench):
    words = ["-m", *bench.probe, "model.fault=hang", "seed=range(6)", "workers=1"]
    sweeps = [bench.start(*words) for _ in range(2)]
    bench.until(lambda: len(bench.fits()) == 2)
    Path("mended").touch()
    assert [sweep.wait() for sweep in sweeps] == [0, 0]
    assert list(Counter(fit.run for fit in bench.fits()).values()) == [1] * 30
    assert len({fit.pid for fit in bench.fits()}) == 2
    assert list(bench.results()["status"]) == ["ok"] * 30


def test_a_sweep_takes_over_the_run_of_one_that_dies_and_ctrl_c_keeps_what_finished(bench):
    words = ["-m", *bench.probe, "folds=1", "workers=1"]
    first = bench.start(*words, "model.fault=hang")
    bench.until(bench.fits)
    second = bench.start(*words, "model.fault=hang,null")
    bench.until(stored)
    first.kill()
    bench.until(lambda: len(bench.fits()) == 3)
    assert [fit.run[2] for fit in bench.fits()] == ["hang", "None", "hang"]

    os.killpg(second.pid, signal.SIGINT)
    assert second.wait(timeout=60) == 130
    assert "Traceback" not in second.stderr.read()
    assert list(bench.results()["method"]) == ["Probe"]
    bench.until(lambda: all(is_gone(fit.pid) for fit in bench.fits()))


def test_a_file_that_changes_during_a_sweep_gives_no_result_under_its_old_hash(bench):
    Path("weights").write_text("old")
    sweep = bench.start(*bench.probe, "model.fault=hang", "model.weights=weights", "folds=1")
    bench.until(bench.fits)
    Path("weights").write_text("new")
    Path("mended").touch()
    assert sweep.wait() == 1
    assert "changed after the command started" in bench.results()["error"][0]


def test_a_full_disk_is_named_and_leaves_the_store_readable(bench):
    Path("small").mkdir()
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mount -t tmpfs -o size=16k tmpfs small"
    if not shutil.which("unshare") or subprocess.run([*private, mount], capture_output=True).returncode:
        pytest.skip("no private mount for a small disk here")
    script = f'{mount} && "$@"; status=$?; cp -r small outputs; exit $status'
    sweep = bench.start(*bench.probe, "workers=1", "output_dir=small", prefix=[*private, script, "sh"])
    error = sweep.communicate()[1]
    assert sweep.returncode == 2
    assert "No space left on device" in error
    assert "Traceback" not in error
    kept = len(store.read_results(OUTPUTS))
    assert 0 < kept == len(stored()) < 5
    assert f"{kept} skipped" in bench.run(*bench.probe, "workers=1").out
