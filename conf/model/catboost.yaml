# An optional extra, and not one of the benchmark's models, so it has no search space.
_target_:
  classification: tabbench.baselines.CatBoostClassifier
  regression: tabbench.baselines.CatBoostRegressor
version: 1
