_target_:
  classification: tabbench.baselines.MLPClassifier
  regression: tabbench.baselines.MLPRegressor
version: 1
search:
  layers: {uniform: [1, 8], round: true}
  width: {uniform: [16, 1024], round: true}
  embedding_width: {uniform: [64, 512], round: true}
  learning_rate: {log_uniform: [1.0e-5, 1.0e-2]}
  batch_size: {choice: [256, 512, 1024]}
  reduce_on_plateau: {choice: [true, false]}
  transform_target: {regression: {choice: [true, false]}}
