_target_:
  classification: tabbench.baselines.HistGradientBoostingClassifier
  regression: tabbench.baselines.HistGradientBoostingRegressor
version: 1
search:
  max_iter: 1000
  early_stopping: true
  n_iter_no_change: 20
  validation_fraction: 0.2
  learning_rate: {log_normal: [0.01, 10]}
  max_leaf_nodes: {normal: [31, 5], round: true}
  max_depth: {choice: [null, 2, 3, 4], weights: [0.1, 0.1, 0.7, 0.1]}
  min_samples_leaf: {normal: [20, 2], round: true}
  loss: {regression: {choice: [squared_error, absolute_error]}}
  transform_target: {regression: {choice: [true, false]}}
