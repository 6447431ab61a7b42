_target_:
  classification: tabbench.baselines.RandomForestClassifier
  regression: tabbench.baselines.RandomForestRegressor
version: 1
search:
  n_estimators: 250
  max_features: {choice: [sqrt, sqrt, log2, null, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]}
  max_depth: {choice: [null, 2, 3, 4], weights: [0.7, 0.1, 0.1, 0.1]}
  min_samples_split: {choice: [2, 3], weights: [0.95, 0.05]}
  min_samples_leaf: {log_uniform: [1.5, 50.5], round: true}
  min_impurity_decrease: {choice: [0.0, 0.01, 0.02, 0.05], weights: [0.85, 0.05, 0.05, 0.05]}
  bootstrap: {choice: [true, false]}
  criterion:
    classification: {choice: [gini, entropy]}
    regression: {choice: [squared_error, absolute_error]}
  transform_target: {regression: {choice: [true, false]}}
