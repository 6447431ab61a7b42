"""Whole runs: budgets, resuming, warm starts, records, several processes and bad input."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from filelock import FileLock

from tabbench.backbones.checkpoints import BUNDLED
from tabbench.backbones.weights import load_checkpoint, read_tensors, write_tensors
from tabbench.command import parse_settings
from tabbench.downloads import file_hash
from tabbench.errors import InputError
from tabbench.pretrain.gradients import Gradients
from tabbench.pretrain.loop import pretrain
from tabbench.pretrain.run import CHECKPOINT, FORMAT, KIND, LOG, STATE, Run
from tabbench.pretrain.settings import Settings, check

HERE = Path(__file__).parent
COMMAND = [sys.executable, "-m", "tabbench.pretrain"]


def state(folder):
    return read_tensors(folder / STATE, KIND, FORMAT)


def assert_same_run(one, other):
    (tensors, details), (other_tensors, other_details) = state(one), state(other)
    assert tensors.keys() == other_tensors.keys() and details["served"] == other_details["served"]
    assert all(torch.equal(tensors[name], other_tensors[name]) for name in tensors)


@pytest.mark.parametrize("backbone", ["histpfn", "tabpfn"])
def test_stopping_after_every_step_equals_an_unbroken_run(train, tmp_path, backbone):
    train("whole", "steps=4", backbone=backbone)
    steps = [train("parts", "steps=4", "stop_after=0", backbone=backbone).cost.steps for _ in range(5)]
    assert steps == [1, 2, 3, 4, 4]
    assert_same_run(tmp_path / "whole", tmp_path / "parts")


def test_a_killed_command_resumes_bit_for_bit(train, words, tmp_path):
    budget = ("steps=30", "prior.window=0.3")  # past the end of a round, and through every stage
    environment = os.environ | {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    with subprocess.Popen([*COMMAND, *words("killed", *budget, "save_every=0")], env=environment) as process:
        while not (tmp_path / "killed" / STATE).exists() or state(tmp_path / "killed")[1]["cost"]["steps"] < 3:
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()
    assert state(tmp_path / "killed")[1]["cost"]["steps"] < 30
    train("killed", *budget)
    train("whole", *budget)
    assert_same_run(tmp_path / "whole", tmp_path / "killed")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_step_and_saves_it(train, tmp_path, monkeypatch, number):
    step, before = Run.step, signal.getsignal(number)
    monkeypatch.setattr(Run, "step", lambda run: (signal.raise_signal(number), step(run))[1])
    with pytest.raises(KeyboardInterrupt):
        train("run", "steps=5")
    assert state(tmp_path / "run")[1]["cost"]["steps"] == 1 and signal.getsignal(number) == before
    assert not load_checkpoint(tmp_path / "run" / CHECKPOINT, "histpfn")[1]["runs"][0]["finished"]


def test_a_time_budget_is_shared_by_the_commands_of_a_run(train, monkeypatch):
    charge = Run.charge
    monkeypatch.setattr(Run, "charge", lambda run, seconds: charge(run, 10.0 * (seconds > 0)))
    assert train("run", "seconds=35", "stop_after=0").progress == pytest.approx(10 / 35)
    assert train("run", "seconds=35").cost.steps == 4
    assert train("both", "seconds=35", "steps=2").cost.steps == 2


def test_validation_loss_falls_and_is_recorded(train, tmp_path, monkeypatch):
    monkeypatch.setattr("tabbench.pretrain.loop.VALIDATIONS", 1)
    train("run", "steps=24", "validation_tables=1", "prior.tiny=0")
    entries = [json.loads(line) for line in (tmp_path / "run" / LOG).read_text().splitlines()]
    first, last = (entry["validation"] for entry in entries if "validation" in entry)
    assert last["mean"] < first["mean"] - 0.01
    (record,) = load_checkpoint(tmp_path / "run" / CHECKPOINT, "histpfn")[1]["runs"]
    assert record["validation"] == last and record["steps"] == 24 and record["finished"]
    assert record["seconds"] > 0 and record["hardware"] == "1 x CPU process"
    assert record["recipe"]["learning_rate"] == 0.007 and record["recipe"]["prior"]["tiny"] == 0


def test_validation_does_not_depend_on_the_seed_or_the_prior(train, tmp_path, capsys):
    train("first", "steps=2")
    for more in (["seed=0"], ["seed=5", "prior.linear=1"]):
        train("unused", f"start={tmp_path / 'first' / CHECKPOINT}", "steps=0", "validation_tables=1", *more)
    printed = capsys.readouterr().out.splitlines()
    assert len(printed) == 30 and printed[:15] == printed[15:] and not (tmp_path / "unused").exists()


def test_a_warm_start_keeps_the_bundled_weights_and_extends_their_record(train, tmp_path):
    train("run", "start=bundled", "steps=1", "learning_rate=0")
    bundled, before = load_checkpoint(BUNDLED, "histpfn")
    network, after = load_checkpoint(tmp_path / "run" / CHECKPOINT, "histpfn")
    assert all(torch.equal(*pair) for pair in zip(bundled.parameters(), network.parameters(), strict=True))
    assert after["runs"][:-1] == before["runs"] and after["runs"][-1]["recipe"]["start"] == file_hash(BUNDLED)


def test_each_run_in_a_chain_meets_new_tables(train, tmp_path):
    runs = [train("0", "steps=1")]
    runs += [train(str(n + 1), f"start={tmp_path / str(n) / CHECKPOINT}", "steps=1") for n in range(2)]
    assert len({run.batches.next(0).tables.y.sum().item() for run in runs}) == 3
    assert len(load_checkpoint(tmp_path / "2" / CHECKPOINT, "histpfn")[1]["runs"]) == 3


def test_two_processes_stay_in_step_on_different_tables(words, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    command = [sys.executable, *launcher, HERE / "team_member.py", *words("run", "steps=4")]
    subprocess.run(command, env=environment, check=True, timeout=300)

    first, second = (torch.load(tmp_path / "run" / f"{rank}.pt") for rank in (0, 1))
    assert first["steps"] == second["steps"] == [1, 4]
    assert all(torch.equal(first["weights"][name], second["weights"][name]) for name in first["weights"])
    assert first["weights"]["head.weight"].any() and len({*first["targets"], *second["targets"]}) == 8
    cost = state(tmp_path / "run")[1]["cost"]
    assert cost["machines"] == ["2 x CPU process"] and cost["device_seconds"] == pytest.approx(2 * cost["seconds"])


def test_a_state_of_format_1_resumes_and_a_newer_one_is_refused(tmp_path):
    shutil.copy(HERE / "state_v1.safetensors", tmp_path / STATE)
    tensors, details = state(tmp_path)
    recipe = {name: value for name, value in details["recipe"].items() if name not in ("network", "prior")}
    words = [f"prior.{name}={share}" for name, share in details["recipe"]["prior"].items()]
    words += [f"network.{size}" for size in ("width=8", "heads=1", "layers=1", "hidden=8")]
    words += [f"{name}={value}" for name, value in recipe.items() if value is not None]
    settings = parse_settings(Settings, [*words, f"output_dir={tmp_path}", "validation_tables=0", "stop_after=0"])
    assert pretrain(settings).cost.steps == details["cost"]["steps"] + 1 == 2
    write_tensors(tmp_path / STATE, tensors, KIND, FORMAT + 1, {})
    with pytest.raises(InputError, match="Upgrade"):
        pretrain(settings)


def test_nothing_in_a_folder_is_overwritten_by_another_run(train, tmp_path):
    train("run", "steps=3", "stop_after=0")
    saved = (tmp_path / "run" / CHECKPOINT).read_bytes()
    with pytest.raises(InputError, match=r"steps was 3, not 9; prior\.blank was 0\.08, not 0\.5"):
        train("run", "steps=9", "prior.blank=0.5")
    with pytest.raises(InputError, match="backbone was histpfn"):
        train("run", "steps=3", backbone="tabpfn")
    with FileLock(tmp_path / "run" / ".lock"), pytest.raises(InputError, match="Another command"):
        train("run", "steps=3")
    (tmp_path / "run" / STATE).unlink()
    with pytest.raises(InputError, match=r"no state\.safetensors"):
        train("run", "steps=3")
    assert (tmp_path / "run" / CHECKPOINT).read_bytes() == saved


def test_one_step_without_a_finite_loss_is_passed_over(train, monkeypatch):
    gradient = Gradients.__call__
    monkeypatch.setattr(Gradients, "__call__", lambda self, batch: gradient(self, batch) * torch.nan)
    assert train("run", "steps=2", "stop_after=0").history == []
    monkeypatch.setattr(Gradients, "__call__", gradient)
    assert [entry["step"] for entry in train("run", "steps=2").history] == [2]


def test_a_run_that_diverges_saves_nothing(train, tmp_path):
    with pytest.raises(InputError, match="lower learning_rate"):
        train("run", "steps=3", "learning_rate=1e9")
    assert not (tmp_path / "run" / CHECKPOINT).exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("seconds=-1", "seconds must be"),
        ("learning_rate=.nan", "learning_rate must be"),
        ("step_rows=10", "at least 512"),
        ("prior.tiny=2", "from 0 to 1"),
        ("prior.tinny=0.1", "tinny"),
        ("network.depth=2", "Unknown size"),
        ("network.width=12", "multiple of 8"),
        ("network.layers=0", "at least 1"),
        ("backbone=tabpfm", "Did you mean 'tabpfn'"),
        ("backbone=tabpfn start=bundled", "histpfn's"),
        ("start=bundled network.width=8", "keeps its checkpoint's sizes"),
        ("start=nowhere.safetensors", "does not exist"),
        ("device=tpu", "Unknown device"),
    ],
)
def test_bad_settings_are_refused(line, message, tmp_path):
    with pytest.raises(InputError, match=message):
        settings = parse_settings(Settings, [f"output_dir={tmp_path / 'run'}", "steps=1", *line.split()])
        check(settings)
        pretrain(settings)
    assert not (tmp_path / "run").exists()


def test_help_names_every_setting_without_importing_torch():
    done = subprocess.run([sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True)
    assert all(name in done.stdout for name in (*vars(Settings()), *vars(Settings().prior)))
    assert " torch\n" not in done.stderr
