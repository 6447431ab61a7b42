name: numerical_regression
