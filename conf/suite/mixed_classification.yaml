name: mixed_classification
