# @package _global_
# The five variants on the paper's own backbone.
defaults:
  - ablation
  - override /backbone: tabpfn
