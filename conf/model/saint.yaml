_target_:
  classification: tabbench.baselines.SAINTClassifier
  regression: tabbench.baselines.SAINTRegressor
version: 1
search:
  layers: {choice: [1, 2, 3, 6, 12]}
  width: {choice: [32, 64, 128]}
  heads: {choice: [2, 4, 8]}
  dropout: {choice: [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]}
  learning_rate: {log_uniform: [1.0e-5, 1.0e-3]}
  batch_size: {choice: [128, 256]}
  eval_batch_size: {choice: [128, 256]}
