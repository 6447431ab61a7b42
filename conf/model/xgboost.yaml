_target_:
  classification: tabbench.baselines.XGBoostClassifier
  regression: tabbench.baselines.XGBoostRegressor
version: 1
search:
  # The benchmark also lists early stopping, but its trainer never applies it.
  n_estimators: 1000
  max_depth: {choice: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]}
  learning_rate: {log_uniform: [1.0e-5, 0.7]}
  gamma: {log_uniform: [1.0e-8, 7]}
  min_child_weight: {log_uniform: [1, 100], round: true}
  subsample: {uniform: [0.5, 1]}
  colsample_bytree: {uniform: [0.5, 1]}
  colsample_bylevel: {uniform: [0.5, 1]}
  reg_alpha: {log_uniform: [1.0e-8, 100]}
  reg_lambda: {log_uniform: [1, 4]}
  transform_target: {regression: {choice: [true, false]}}
