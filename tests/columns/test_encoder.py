import datetime as dt
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from tabbench.columns import MAX_COLUMNS, MAX_ROWS, ColumnEncoder
from tabbench.errors import InputError

nan = np.nan


def frame(cells, dtype=None):
    return pd.DataFrame({"x": pd.Series(cells, dtype=dtype)})


@pytest.mark.parametrize(
    ("cells", "dtype", "expected", "levels"),
    [
        ([1e300, np.inf, -np.inf, 1e9 + 1e-6, 1e-300], None, [1e300, nan, nan, 1e9 + 1e-6, 1e-300], 0),
        (["b", None, nan, pd.NA, " a ", "", "a"], object, [1, nan, nan, nan, 0, nan, 0], 2),
        (["NA", "None", "FR"], "string", [1, 2, 0], 3),
        ([3, None, 1], "Int64", [3, nan, 1], 0),
        ([3, None, 1], "int64[pyarrow]", [3, nan, 1], 0),
        ([0, 0, 2.5], pd.SparseDtype(float, 0), [0, 0, 2.5], 0),
        ([True, None, False], "boolean", [1, nan, 0], 0),
        ([True, None, "FALSE"], object, [1, nan, 0], 0),
        (["1.5", "N/A", " 2e3", 4, Decimal("0.25")], object, [1.5, nan, 2000, 4, 0.25], 0),
        (["010", "007", "7"], None, [2, 0, 1], 3),
        (["10", "2", "1"], "category", [2, 1, 0], 3),
        (["low", "high"], pd.CategoricalDtype(["low", "mid", "high"], ordered=True), [0, 1], 2),
        (["1", "2", "3+"], None, [0, 1, 2], 3),
        (["40-47-84", "20-00-00"], None, [1, 0], 2),
        (pd.to_timedelta(["90s", None, "1D"]), None, [90, nan, 86_400], 0),
        ([dt.time(1, 30), "0:00:05"], object, [5_400, 5], 0),
        (["12:30 AM", "1:00 PM"], None, [1_800, 46_800], 0),
        ([*map(str, range(30)), *["unknown"] * 30], None, [*range(30), *[nan] * 30], 0),
        ([f"{row:04}" for row in range(30)], None, range(30), 0),
        ([[1], {"a": 2}, None], object, [0, 1, nan], 2),
        ([5, None, 5], None, [5, nan, 5], 0),
    ],
)
def test_each_kind_of_column(cells, dtype, expected, levels):
    encoder = ColumnEncoder()
    assert_array_equal(encoder.fit_transform(frame(cells, dtype))[:, 0], expected)
    assert encoder.levels_.tolist() == [levels]
    assert encoder.categorical_.tolist() == [levels > 0]


MOMENTS = pd.to_datetime(["2024-02-29 18:30", "1969-07-20 06:00", None])


@pytest.mark.parametrize(
    "cells",
    [
        MOMENTS,
        MOMENTS.as_unit("s"),
        MOMENTS.tz_localize("UTC").tz_convert("Asia/Tokyo"),
        MOMENTS.to_period("min"),
        pd.Series(MOMENTS).astype("timestamp[ms][pyarrow]"),
        pd.Series(MOMENTS.to_pydatetime(), dtype=object),
        ["2024-02-29T19:30:00+01:00", "1969-07-20 06:00", "n/a"],
        ["29.02.2024 18:30", "20.07.1969 06:00", ""],
        ["2/29/24 6:30 PM", "7/20/69 6:00 AM", None],
        ["29 Feb 2024 18:30", "July 20, 1969 06:00", None],
    ],
)
def test_dates_in_any_form(cells):
    days = (MOMENTS - pd.Timestamp(0)) / pd.Timedelta(days=1)
    expected = np.column_stack([days, MOMENTS.month, MOMENTS.day, MOMENTS.day_of_week, [18.5, 6, nan]])
    assert_array_equal(ColumnEncoder().fit_transform(frame(cells)), expected)
    assert_array_equal(ColumnEncoder().fit(frame(MOMENTS)).transform(frame(cells)), expected)


def test_date_order_is_learned_and_never_guessed():
    encoder = ColumnEncoder().fit(frame(["25/03/2024", "01/04/2024"]))
    assert_array_equal(encoder.transform(frame(["01/02/2024"])), encoder.transform(frame(["2024-02-01"])))
    with pytest.raises(InputError, match=r"'x'.*01/02/2024.*day or the month"):
        ColumnEncoder().fit(frame(["01/02/2024", "03/04/2024"]))


def test_identifiers_go_and_numeric_ones_stay():
    table = pd.DataFrame({"key": [f"CUST-{row:05}" for row in range(50)], "number": range(50)})
    assert_array_equal(ColumnEncoder().fit_transform(table), table[["number"]])


def test_free_text_becomes_its_common_words():
    notes = [f"ticket {row} was {'refunded' if row % 2 else 'closed'}" for row in range(60)]
    encoder = ColumnEncoder().fit(frame(notes))
    assert_array_equal(encoder.transform(frame(["Refunded!", "other", None])), [[0, 1], [0, 0], [nan, nan]])


def test_thousands_of_categories_keep_those_that_repeat():
    cells = [f"shop {row // 2}" for row in range(6_000)] + ["seen once"]
    encoder = ColumnEncoder()
    codes = encoder.fit_transform(frame(cells))[:, 0]
    assert encoder.levels_.tolist() == [3_000]
    assert_array_equal(codes[:-1:2], codes[1::2])
    assert np.isnan(codes[-1])


def test_stray_words_among_numbers(caplog):
    assert_array_equal(ColumnEncoder().fit_transform(frame([*range(30), "lost"]))[:, 0], [*range(30), nan])
    assert "'lost'" in caplog.text
    with pytest.raises(InputError, match=r"'x' held numbers.*'1,5'"):
        ColumnEncoder().fit(frame([1.5, 2.5])).transform(frame(["1,5"]))


def test_empty_and_constant_columns_are_dropped():
    encoder = ColumnEncoder().fit(pd.DataFrame({"a": [nan, nan], "b": [None, None], "c": 1, "d": "same"}))
    assert encoder.transform(pd.DataFrame({"a": [1], "b": ["x"], "c": [2], "d": ["y"]})).shape == (1, 0)


@pytest.mark.parametrize(
    ("trained", "later", "expected"),
    [
        (pd.Categorical([1, 2]), [2.0, "1", "2.0", 3, None], [1, 0, 1, nan, nan]),
        (pd.Categorical([False, True]), ["True", "false", 1], [1, 0, 1]),
        (["007", "010"], [10, 7], [1, 0]),
        (["Oslo", "Zürich"], ["OSLO ", "Zu\u0308rich", "Lima"], [0, 1, nan]),
        (["ab", "AB"], ["AB", "ab", "Ab"], [0, 1, nan]),
        (pd.Categorical([2**60, 2**60 + 1]), [str(2**60 + 1), str(2**60 + 2)], [1, nan]),
        ([False, True], ["True", "0"], [1, 0]),
    ],
)
def test_values_match_across_dtypes(trained, later, expected):
    assert_array_equal(ColumnEncoder().fit(frame(trained)).transform(frame(later, object))[:, 0], expected)


def test_columns_match_by_name():
    encoder = ColumnEncoder().fit(pd.DataFrame({"Age": [1, 2], "net pay": [3, 4]}))
    assert encoder.feature_names_in_.tolist() == ["Age", "net pay"]
    assert encoder.transform(pd.DataFrame({"extra": [0], " NET PAY ": [9], "age": [5]})).tolist() == [[5, 9]]
    assert encoder.transform([[5, 9]]).tolist() == [[5, 9]]
    with pytest.raises(InputError, match="missing: 'net pay'"):
        encoder.transform(pd.DataFrame({"Age": [1], "gross": [2]}))
    with pytest.raises(InputError, match="2 columns could be 'Age'"):
        encoder.transform(pd.DataFrame({"age": [1], "AGE": [2], "net pay": [3]}))
    with pytest.raises(InputError, match="missing: 'X'"):
        ColumnEncoder().fit(pd.DataFrame({"x": [1, 2], "X": [3, 4]})).transform(frame([1]))
    assert not hasattr(encoder.fit(np.eye(2)), "feature_names_in_")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.ones(3), "Reshape your data"),
        ([[1, 2], [3]], "equal length"),
        (sparse.csr_array(np.eye(2)), "sparse"),
        (np.eye(2) * 1j, "Complex data"),
        (np.empty((0, 2)), "0 sample"),
        (np.empty((2, 0)), "0 feature"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "named 'a'"),
        (np.broadcast_to(0.0, (MAX_ROWS + 1, 1)), "rows and the limit"),
        (np.zeros((1, MAX_COLUMNS + 1)), "columns and the limit"),
    ],
)
def test_refusals(table, message):
    with pytest.raises(InputError, match=message):
        ColumnEncoder().fit(table)


def messy_frame(rng, n_rows):
    numbers = rng.normal(size=n_rows) * 10.0 ** rng.integers(-30, 30)
    days = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 10**8, n_rows), unit="s"))
    columns = [
        pd.Series(numbers),
        pd.Series(numbers).map(repr),
        pd.Series(rng.choice([np.inf, 1e300, 0.0], n_rows)),
        pd.Series(rng.integers(0, 5, n_rows), dtype="Int64"),
        pd.Series(rng.integers(0, 12, n_rows), dtype="category"),
        pd.Series(rng.random(n_rows) < 0.5, dtype="boolean"),
        pd.Series(rng.choice(np.array(["a", "<b>", "=c", None, nan, pd.NA, 4], dtype=object), n_rows)),
        pd.Series([f"note {row} {rng.choice(['good', 'bad'])}" for row in range(n_rows)]),
        days,
        days.dt.tz_localize("UTC").dt.tz_convert("America/Lima"),
        days.astype(str),
        days - days.min(),
    ]
    chosen = rng.choice(len(columns), rng.integers(1, 9))
    blanked = [columns[each].mask(rng.random(n_rows) < rng.choice([0, 0, 0.3, 0.97, 1])) for each in chosen]
    return pd.DataFrame({f"c{place}": column for place, column in enumerate(blanked)})


@pytest.mark.parametrize("seed", range(30))
def test_a_row_is_encoded_alike_however_it_arrives(seed):
    rng = np.random.default_rng(seed)
    table = messy_frame(rng, rng.integers(2, 120))
    original = table.copy()
    train = table.iloc[: len(table) // 2]
    encoder = ColumnEncoder()
    fitted = encoder.fit_transform(train)
    encoded = encoder.transform(table)

    pd.testing.assert_frame_equal(table, original)
    assert encoded.dtype == np.float64 and not np.isinf(encoded).any()
    assert not (encoded[:, encoder.categorical_] >= encoder.levels_[encoder.categorical_]).any()
    assert_array_equal(encoded[: len(train)], fitted)
    assert_array_equal(encoder.transform(table.iloc[[-1]]), encoded[[-1]])
    assert_array_equal(encoder.transform(table.astype(object).to_numpy()), encoded)
    assert_array_equal(encoder.transform(table.iloc[:, ::-1].rename(columns=str.upper)), encoded)
    assert_array_equal(encoder.transform(table.astype(object).map(str, na_action="ignore")), encoded)
    assert_array_equal(ColumnEncoder.from_dict(json.loads(json.dumps(encoder.to_dict()))).transform(table), encoded)
