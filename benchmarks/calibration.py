"""Log loss beside default CatBoost's as one class gets rarer: python -m benchmarks.calibration."""

import numpy as np
from catboost import CatBoostClassifier
from sklearn.metrics import log_loss

from benchmarks.measure import show
from tabbench import RetrievalClassifier
from tabbench.columns import ColumnEncoder, encode_classes
from tabbench.data import find_tables

N_TRAIN = 3_000
SHARES = (0.5, 0.1, 0.02)


def main() -> None:
    rng, cases = np.random.default_rng(0), {}
    for table in (source.load() for source in find_tables("sample", None, None)):
        if table.task != "classification":
            continue
        x, (_, y) = ColumnEncoder().fit_transform(table.features), encode_classes(table.target)
        rare, common = (np.flatnonzero(y == code) for code in np.bincount(y).argsort())
        for share in SHARES:
            n_rows = min(len(rare) / share, len(common) / (1 - share))
            parts = rng.permutation(rare)[: int(share * n_rows)], rng.permutation(common)[: int((1 - share) * n_rows)]
            train, test = np.split(rng.permutation(np.concatenate(parts)), [N_TRAIN])
            models = {
                "finetune": RetrievalClassifier(),
                "icl": RetrievalClassifier(mode="icl"),
                "CatBoost": CatBoostClassifier(verbose=False, allow_writing_files=False),
            }
            cases[f"{table.name}, {share:.0%}"] = {
                name: log_loss(y[test], model.fit(x[train], y[train]).predict_proba(x[test]))
                for name, model in models.items()
            }
    show("Log loss", cases)


if __name__ == "__main__":
    main()
