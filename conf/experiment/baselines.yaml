# @package _global_
# The paper's seven baselines. Add trials=N for their random search.
defaults:
  - benchmark

variants:
  - [model=xgboost]
  - [model=random_forest]
  - [model=gradient_boosting]
  - [model=mlp]
  - [model=resnet]
  - [model=ft_transformer]
  - [model=saint]
