# @package _global_
# The five variants of the paper's Table 1.
defaults:
  - benchmark

variants:
  - [model=scratch, retrieval=10k]
  - [model=icl, retrieval=1k]
  - [model=icl, retrieval=10k]
  - [model=finetune, retrieval=1k]
  - [model=finetune, retrieval=10k]
