# `python -m tabbench --help` and docs/running.md describe each setting.
defaults:
  - _self_
  - model: finetune
  - backbone: histpfn
  - retrieval: 10k
  - suite: sample
  - launcher: local
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

datasets: null
folds: null
train_rows: 10000
data_dir: null
checkpoint: null
seed: 0
trials: 0
name: null

output_dir: outputs
device: auto
workers: null
time_limit: null
shard: null
force: false
dry_run: false

# An experiment runs each of its variants, crossed with the overrides in `sweep`.
sweep: []
variants: []

hydra:
  output_subdir: null
  sweep:
    subdir: .
