# Any scikit-learn estimator: model=custom model._target_=package.Class model.argument=value
_target_: null
