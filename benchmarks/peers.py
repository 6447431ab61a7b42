"""Our estimators beside their peers: 10,000 training rows, 2,000 queries, 20 columns, two classes.

The two pretrained peers have random weights, which do not change the time. Each is timed for one bare forward pass,
where its own estimator would make three (TabPFN) or eight (TabICL).
"""

from typing import Any

import numpy as np
import torch

from benchmarks.measure import DEVICE, Figures, isolated, seconds, show
from benchmarks.synthetic import synthetic_table

N_SUPPORT, N_QUERIES = 10_000, 2_000
REPEATS = 3


def _table() -> tuple[np.ndarray, np.ndarray]:
    x, y = synthetic_table(N_SUPPORT + N_QUERIES, seed=0)
    return x, (y > np.median(y)).astype(int)


def estimator(name: str) -> Figures:
    model: Any
    if name == "catboost":
        from catboost import CatBoostClassifier

        model = CatBoostClassifier(verbose=False, allow_writing_files=False)
    else:
        from tabbench import RetrievalClassifier

        model = RetrievalClassifier(mode=name)
    x, y = _table()
    train, queries = slice(N_SUPPORT), slice(N_SUPPORT, None)

    def work() -> object:
        return model.fit(x[train], y[train]).predict_proba(x[queries])

    first = seconds(work)
    return {
        "seconds": first if name == "finetune" else seconds(work, REPEATS),
        "first call": first,
        "accuracy": model.score(x[queries], y[queries]),
        "one row, ms": 1000 * seconds(lambda: model.predict_proba(x[-1:]), repeats=50),
    }


def network(name: str) -> Figures:
    x, y = (torch.tensor(each, dtype=torch.float32, device=DEVICE) for each in _table())
    if name == "tabicl":
        from tabicl._model.tabicl import TabICL

        tabicl = TabICL().to(DEVICE).eval()

        def forward(rows: int) -> object:
            return tabicl(x[None, : rows + rows // 5], y[None, :rows])
    else:
        from benchmarks.official import official_logits, random_official

        tabpfn = random_official().to(DEVICE).eval()

        def forward(rows: int) -> object:
            return official_logits(tabpfn, x[: rows + rows // 5], y[:rows])

    with torch.inference_mode():
        forward(100)
        return {"seconds": seconds(lambda: forward(N_SUPPORT), repeats=REPEATS if DEVICE == "cuda" else 1)}


def main() -> None:
    cases = {
        "icl": isolated(estimator, "icl"),
        "finetune": isolated(estimator, "finetune"),
        "CatBoost, default": isolated(estimator, "catboost"),
        "TabICL 2.2.0, one member": isolated(network, "tabicl"),
        "official TabPFN v1, one member": isolated(network, "tabpfn"),
    }
    for figures in cases.values():
        figures["times icl's"] = figures["seconds"] / cases["icl"]["seconds"]
    show("Fit and predict", cases)


if __name__ == "__main__":
    main()
