"""In-context prediction with every row as support, from 1,000 rows to a million, beside XGBoost on the same rows."""

from typing import Any

from benchmarks.measure import Figures, isolated, peak_gigabytes, seconds, show
from benchmarks.synthetic import synthetic_table

N_QUERIES = 2_000


def support_rows(name: str, n_rows: int) -> Figures:
    model: Any
    if name == "xgboost":
        from xgboost import XGBRegressor

        model = XGBRegressor()
    else:
        from tabbench import RetrievalRegressor

        model = RetrievalRegressor(mode="icl", retrieval=None)
    table, (queries, truth) = synthetic_table(n_rows, seed=0), synthetic_table(N_QUERIES, seed=1)
    return {
        "seconds": seconds(lambda: model.fit(*table).predict(queries), repeats=3 if n_rows <= 10_000 else 1),
        "R2": model.score(queries, truth),
        "one row, ms": 1000 * seconds(lambda: model.predict(queries[:1]), repeats=50),
    }


def query_rows(n_rows: int) -> Figures:
    from tabbench import RetrievalRegressor

    model = RetrievalRegressor(mode="icl").fit(*synthetic_table(1_000, seed=0))
    queries, _ = synthetic_table(n_rows, seed=1)
    before = peak_gigabytes()
    return {"seconds": seconds(lambda: model.predict(queries)), "GB added by predict": peak_gigabytes() - before}


def main() -> None:
    sizes = [(name, 10**power) for power in (3, 4, 5, 6) for name in ("icl", "xgboost")]
    show("Support rows", {"{}, {:,}".format(*size): isolated(support_rows, *size) for size in sizes})
    show("Query rows, 1,000 support rows", {f"{n_rows:,}": isolated(query_rows, n_rows) for n_rows in (10**5, 10**6)})


if __name__ == "__main__":
    main()
