#!/usr/bin/env bash
# The runs behind outputs/reference/results.csv: scripts/reference.sh [data_dir=MIRROR] [force=true].
# It does only those that the file lacks, so a new or wider line here extends the file. force=true repeats them all.
set -euo pipefail
reference=outputs/reference/results.csv
store=outputs/reference-runs
settings=("$@")
# Under -u, macOS's bash takes an empty array for an unset one.
run() { python -m tabbench -m output_dir="$store" ${settings[@]+"${settings[@]}"} "$@"; }

python scripts/restore_runs.py "$reference" "$store"
trap 'cp "$store/results.csv" "$reference"' EXIT

classification=suite=numerical_classification,mixed_classification
regression=suite=numerical_regression,mixed_regression
twelve=credit,electricity,pol,house_16H,MagicTelescope,bank-marketing,default-of-credit-card-clients,california,heloc,compas-two-years
exact=abalone,analcatdata_supreme,visualizing_soil,wine_quality,Ailerons,Bike_Sharing_Demand,Brazilian_houses,MiamiHousing2016,cpu_act,diamonds,elevators,house_16H,house_sales,houses,pol,seattlecrime6,sulfur,yprop_4_1
small=("suite=mixed_classification,numerical_regression,mixed_regression" "datasets=[compas-two-years,abalone]")

# The variants
run experiment=ablation folds=1
run model=icl,finetune "$classification" "datasets=[$twelve]"
# Version 2 of scratch changed histpfn's recipe only.
run model=scratch model.version=1 backbone=tabpfn folds=1 "${small[1]}" suite=mixed_classification,numerical_regression

# Baselines
run experiment=benchmark model=catboost,xgboost folds=1
run model=gradient_boosting "$classification" "datasets=[$twelve,eye_movements]"
run model=gradient_boosting "$regression" "datasets=[$exact]"
run experiment=benchmark model=xgboost model.tree_method=hist trials=30 folds=1
run experiment=benchmark model=hist_gradient_boosting,gradient_boosting,random_forest trials=10 folds=1
run model=mlp "${small[@]}"
run model=resnet,ft_transformer folds=1 "${small[@]}"
run model=resnet folds=2 suite=mixed_regression "datasets=[abalone]"

# Score against retrieval size
sizes=("model=icl,xgboost" retrieval=all folds=1)
run "${sizes[@]}" train_rows=1000,3000,10000,42000 suite=mixed_classification "datasets=[covertype,electricity,road-safety]"
python -m benchmarks.synthetic 1430000 "$store/synthetic.parquet"
run "${sizes[@]}" train_rows=1000,10000,100000,1000000 suite=file suite.path="$store/synthetic.parquet" suite.target=y
