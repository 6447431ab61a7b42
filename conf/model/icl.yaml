# The pretrained backbone as it is: training rows are only its context.
_target_: {classification: tabbench.RetrievalClassifier, regression: tabbench.RetrievalRegressor}
version: 2
mode: icl
backbone: ${backbone.name}
retrieval: ${retrieval.size}
checkpoint: ${checkpoint}
