# The backbone's architecture, trained on the table from random weights.
_target_: {classification: tabbench.RetrievalClassifier, regression: tabbench.RetrievalRegressor}
version: 2
mode: scratch
backbone: ${backbone.name}
retrieval: ${retrieval.size}
