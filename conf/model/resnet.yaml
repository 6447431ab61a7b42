_target_:
  classification: tabbench.baselines.ResNetClassifier
  regression: tabbench.baselines.ResNetRegressor
version: 1
search:
  layers: {uniform: [1, 16], round: true}
  width: {uniform: [64, 1024], round: true}
  hidden_factor: {uniform: [1, 4]}
  embedding_width: {uniform: [64, 512], round: true}
  hidden_dropout: {uniform: [0, 0.5]}
  residual_dropout: {uniform: [0, 0.5]}
  normalization: {choice: [batchnorm, layernorm]}
  learning_rate: {log_uniform: [1.0e-5, 1.0e-2]}
  weight_decay: {log_uniform: [1.0e-8, 1.0e-3]}
  batch_size: {choice: [256, 512, 1024]}
  reduce_on_plateau: {choice: [true, false]}
  transform_target: {regression: {choice: [true, false]}}
