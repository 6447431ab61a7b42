# The pretrained backbone, fine-tuned on the table.
_target_: {classification: tabbench.RetrievalClassifier, regression: tabbench.RetrievalRegressor}
version: 2
mode: finetune
backbone: ${backbone.name}
retrieval: ${retrieval.size}
checkpoint: ${checkpoint}
