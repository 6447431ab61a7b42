_target_:
  classification: tabbench.baselines.GradientBoostingClassifier
  regression: tabbench.baselines.GradientBoostingRegressor
version: 1
search:
  # The benchmark also draws `criterion`, which has no effect in today's scikit-learn.
  n_estimators: 1000
  n_iter_no_change: 20
  validation_fraction: 0.2
  learning_rate: {log_normal: [0.01, 10]}
  subsample: {uniform: [0.5, 1]}
  max_depth: {choice: [null, 2, 3, 4, 5], weights: [0.1, 0.1, 0.6, 0.1, 0.1]}
  max_leaf_nodes: {choice: [null, 5, 10, 15], weights: [0.85, 0.05, 0.05, 0.05]}
  min_samples_split: {choice: [2, 3], weights: [0.95, 0.05]}
  min_samples_leaf: {log_uniform: [1.5, 50.5], round: true}
  min_impurity_decrease: {choice: [0.0, 0.01, 0.02, 0.05], weights: [0.85, 0.05, 0.05, 0.05]}
  loss:
    classification: {choice: [log_loss, exponential]}
    regression: {choice: [squared_error, absolute_error, huber]}
  transform_target: {regression: {choice: [true, false]}}
