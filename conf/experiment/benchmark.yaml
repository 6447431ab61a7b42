# @package _global_
# One model on the benchmark's four suites.
sweep:
  - suite=numerical_classification,mixed_classification,numerical_regression,mixed_regression
