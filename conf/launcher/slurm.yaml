# @package _global_
# One Slurm job per config of the sweep. Any other option of the plugin is set as hydra.launcher.<option>=.
defaults:
  - override /hydra/launcher: submitit_slurm

launcher:
  partition: null
  account: null
  gpus: null
  cpus: 2
  memory_gb: 8
  minutes: 240
  # How often a job that reaches its minutes is queued again. A pre-empted job always is.
  requeues: 20

hydra:
  launcher:
    name: tabbench
    partition: ${launcher.partition}
    account: ${launcher.account}
    gpus_per_node: ${launcher.gpus}
    cpus_per_task: ${launcher.cpus}
    mem_gb: ${launcher.memory_gb}
    timeout_min: ${launcher.minutes}
    max_num_timeout: ${launcher.requeues}
    stderr_to_stdout: true
    # From Slurm 22.05 to 23.02, srun does not inherit the cores that sbatch asked for.
    setup: [export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK]
    # A cluster whose default is not to requeue would drop a pre-empted job.
    additional_parameters: {requeue: true}
