name: mixed_regression
