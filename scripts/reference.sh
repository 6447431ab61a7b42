#!/usr/bin/env bash
# The runs behind outputs/reference/results.csv: scripts/reference.sh [data_dir=MIRROR]. Repeating it resumes it.
set -euo pipefail
store=outputs/reference-runs
run() { python -m tabbench -m output_dir="$store" "$@"; }

classification=suite=numerical_classification,mixed_classification
twelve="datasets=[credit,electricity,pol,house_16H,MagicTelescope,bank-marketing,default-of-credit-card-clients,california,heloc,compas-two-years]"
small=("suite=mixed_classification,numerical_regression,mixed_regression" "datasets=[compas-two-years,abalone]")

run "$@" experiment=benchmark model=icl,finetune,catboost,xgboost folds=1
run "$@" experiment=benchmark model=gradient_boosting  # ours covers the full published tables only
run "$@" model=icl,finetune "$classification" "$twelve"
run "$@" model=icl retrieval=1k folds=1 "$classification" "$twelve"
run "$@" model=mlp "${small[@]}"
run "$@" model=resnet,ft_transformer folds=1 "${small[@]}"
run "$@" model=scratch backbone=tabpfn folds=1 "${small[1]}" suite=mixed_classification,numerical_regression

# Score against retrieval size
sizes=("model=icl,xgboost" retrieval=all folds=1)
run "$@" "${sizes[@]}" train_rows=1000,3000,10000,42000 suite=mixed_classification "datasets=[covertype,electricity,road-safety]"
python -m benchmarks.synthetic 1430000 "$store/synthetic.parquet"
run "${sizes[@]}" train_rows=1000,10000,100000,1000000 suite=file suite.path="$store/synthetic.parquet" suite.target=y

cp "$store/results.csv" outputs/reference/results.csv
