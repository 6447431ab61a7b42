_target_:
  classification: tabbench.baselines.FTTransformerClassifier
  regression: tabbench.baselines.FTTransformerRegressor
version: 1
search:
  layers: {uniform: [1, 6], round: true}
  width: {uniform: [64, 512], round: true}
  hidden_factor: {uniform: [0.6666666667, 2.6666666667]}
  attention_dropout: {uniform: [0, 0.5]}
  hidden_dropout: {uniform: [0, 0.5]}
  residual_dropout: {uniform: [0, 0.5]}
  kv_compression: {choice: [true, false]}
  kv_compression_sharing: {choice: [headwise, key-value]}
  learning_rate: {log_uniform: [1.0e-5, 1.0e-3]}
  weight_decay: {log_uniform: [1.0e-6, 1.0e-3]}
  batch_size: {choice: [256, 512, 1024]}
  reduce_on_plateau: {choice: [true, false]}
  transform_target: {regression: {choice: [true, false]}}
