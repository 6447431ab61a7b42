"""Benchmark models on tables. Repeating a command resumes it.

usage: python -m tabbench [-m] [--config-dir DIR] [--cfg] [key=value ...]

  python -m tabbench model=finetune retrieval=10k
  python -m tabbench -m model=icl,xgboost suite=numerical_classification seed=0,1
  python -m tabbench model=xgboost trials=100 datasets=[adult]
  python -m tabbench -m model=finetune,xgboost suite=file suite.path=churn.csv suite.target=churned
  python -m tabbench model=custom model._target_=sklearn.svm.SVC model.C=3 name=svm
  python -m tabbench experiment=ablation launcher=slurm launcher.gpus=1

What to run
  model=       scratch, icl, finetune; xgboost, random_forest, gradient_boosting, hist_gradient_boosting,
               catboost; mlp, resnet, ft_transformer, saint; custom; or the path of a YAML file
  model.x=     any argument of the model's constructor, as in model.max_depth=4 or model.recipe.max_steps=50
  backbone=    histpfn (bundled), tabpfn (the paper's); checkpoint= is a file of other weights
  retrieval=   the most support rows in one draw: 1k, 10k, 100k, all; or retrieval.size=5000
  trials=      random-search trials after the default one
  seed=        seeds the model and the search; the protocol fixes the splits
  name=        the method's label in results and reports
  experiment=  ablation, baselines, paper: ready sweeps; benchmark: one model on the four suites

On what
  suite=       sample (bundled), numerical_classification, mixed_classification, numerical_regression,
               mixed_regression; file, with suite.path=, suite.target= and optionally suite.task=,
               suite.group=, suite.time=
  datasets=    a list of tables, as in [pol,abalone]
  folds=       a cap on the protocol's folds
  train_rows=  a cap on training rows; null for none, as with suite=file
  data_dir=    a mirror of the tables; without it, OpenML through a cache

How
  output_dir=  holds the stored runs and results.csv
  device=      auto, cpu, cuda, cuda:N
  workers=     processes; by default one per GPU, or as many as the cores and memory take
  time_limit=  seconds after which a run is stopped and stored as failed
  launcher=    local, slurm (with launcher.partition, .account, .gpus, .cpus, .memory_gb, .minutes)
  shard=       i/n does every n-th run; all/n makes n jobs
  dry_run=     true lists what is done and what is left
  force=       true runs again what is stored

  -m, --multirun    sweep over comma-separated values
  --config-dir DIR  also look for DIR/model/*.yaml, DIR/experiment/*.yaml and so on
  --cfg             print each job's config and stop

Defaults: {defaults}
Other commands: python -m tabbench.report, tabbench.predict, tabbench.prefetch, tabbench.pretrain
"""

import argparse
import logging
import sys
from collections.abc import Sequence
from importlib import resources

import yaml

from tabbench.command import short_errors
from tabbench.errors import InputError


def help_text() -> str:
    config = yaml.safe_load(resources.files("tabbench.conf").joinpath("config.yaml").read_text())
    groups = {key: value for entry in config["defaults"] if isinstance(entry, dict) for key, value in entry.items()}
    plain = {key: value for key, value in (groups | config).items() if type(value) in (str, int) and "/" not in key}
    return __doc__.format(defaults=" ".join(f"{key}={value}" for key, value in plain.items()))


def main(words: Sequence[str]) -> int:
    if {"-h", "--help"} & set(words):
        print(help_text(), end="")
        return 0
    parser = argparse.ArgumentParser(prog="python -m tabbench", add_help=False)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("-m", "--multirun", action="store_true")
    parser.add_argument("-cd", "--config-dir")
    parser.add_argument("-c", "--cfg", nargs="?", const="job", choices=["job"])
    flags, strays = parser.parse_known_intermixed_args(words)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("tabbench").setLevel(logging.INFO)

    from tabbench.harness.config import compose_jobs, hydra_session

    with short_errors(), hydra_session(flags.config_dir):
        if strays:
            raise InputError(f"Unknown option {strays[0]}. Settings are written as key=value; see --help.")
        jobs = compose_jobs(flags.overrides, flags.multirun)
        if flags.cfg:
            print(yaml.safe_dump_all([job.config for job in jobs], sort_keys=False), end="")
            return 0

        from tabbench.harness.sweep import run_sweep

        return run_sweep(jobs)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
