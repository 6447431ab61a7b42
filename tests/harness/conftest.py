import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tabbench import store
from tabbench.__main__ import main
from tabbench.harness import estimators
from tabbench.harness.config import compose_jobs, hydra_session
from tabbench.harness.plan import plan_runs


class Bench:
    """A user's folder, with a table and an estimator of their own in it."""

    table = ("suite=file", "suite.path=table.csv", "suite.target=y")
    probe = ("model=custom", "model._target_=probe.Probe", *table)

    def __init__(self, capsys):
        self.capsys = capsys
        self.processes = []

    def run(self, *words):
        try:
            status = main(words)
        except SystemExit as stop:
            status = stop.code
        out, err = self.capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    def start(self, *words, prefix=()):
        command = [*prefix, sys.executable, "-m", "tabbench", *words]
        pipe = subprocess.PIPE
        # A test run that was started in the background ignores Ctrl-C, and would pass that on.
        as_in_a_terminal = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        self.processes.append(
            subprocess.Popen(
                command, stdout=pipe, stderr=pipe, text=True, start_new_session=True, preexec_fn=as_in_a_terminal
            )
        )
        return self.processes[-1]

    def plan(self, *words):
        with hydra_session():
            return plan_runs(compose_jobs(words, multirun=True))

    def ids(self, *words):
        return {run.run_id for run in self.plan(*words).runs}

    def results(self, folder="outputs"):
        return store.read_results_csv(Path(folder, "results.csv"))

    def fits(self):
        """Each fit that the probe began."""
        lines = Path("fits.log").read_text().splitlines() if Path("fits.log").exists() else []
        return [
            SimpleNamespace(run=tuple(w[:4]), pid=int(w[4]), threads=int(w[5]), grouped=w[6] == "True")
            for w in map(str.split, lines)
        ]

    def until(self, condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.01)


@pytest.fixture
def bench(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    shutil.copy(Path(__file__).with_name("data") / "probe.py", tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 2)), columns=["a", "b"])
    frame.assign(y=frame["a"] + rng.normal(size=200)).to_csv("table.csv", index=False)
    bench = Bench(capsys)
    yield bench
    for process in bench.processes:
        process.kill()
        process.communicate()
    sys.modules.pop("probe", None)
    for cached in (estimators.locate, estimators.constructor_defaults):
        cached.cache_clear()


@pytest.fixture
def mirror(bench):
    """Small stand-ins for three of the benchmark's tables, one name in two suites."""
    rng = np.random.default_rng(1)
    for name in ("numerical_classification/pol", "numerical_regression/pol", "numerical_regression/abalone"):
        frame = pd.DataFrame(rng.normal(size=(100, 2)), columns=["a", "b"])
        path = Path("mirror", f"{name}.parquet")
        path.parent.mkdir(parents=True, exist_ok=True)
        frame.assign(target=(frame["a"] > 0).astype(int) if "class" in name else frame["a"]).to_parquet(path)
    return "data_dir=mirror"
