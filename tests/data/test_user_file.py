import gzip
import logging

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tabbench.columns import MAX_COLUMNS, ColumnEncoder
from tabbench.data.reader import ReadOptions
from tabbench.data.user_file import query_features
from tabbench.errors import InputError

CLEAN = """city,zip,joined,price,paid,y
Zürich,01234,2024-01-31,1234.5,true,yes
"Rome, IT",90210,2024-02-01,-0.25,false,no
NA,01234,2023-12-05,,true,None
"""
EXPECTED = pd.DataFrame(
    {
        "city": pd.Categorical(["Zürich", "Rome, IT", "NA"]),
        "zip": pd.Categorical(["01234", "90210", "01234"]),
        "joined": pd.to_datetime(["2024-01-31", "2024-02-01", "2023-12-05"]).as_unit("us"),
        "price": [1234.5, -0.25, np.nan],
        "paid": [1.0, 0.0, 1.0],
    }
)
GERMAN = """city;zip;joined;price;paid;y
Zürich;01234;31.01.2024;1.234,50 €;TRUE;yes
Rome, IT;90210;01.02.2024;-0,25 €;FALSE;no
NA;01234;05.12.2023;#N/A;TRUE;None
"""


def assert_clean(table):
    pd.testing.assert_frame_equal(table.features, EXPECTED)
    assert table.target.tolist() == ["yes", "no", "None"]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        GERMAN,
        "sep=;\n" + GERMAN,
        GERMAN.replace(";", "\t"),
        GERMAN.replace("1.234", "1\u00a0234").replace("-0", "\u22120"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        "Sales, 2024\nExported by,Ann\n\n" + CLEAN,
        "Sales,,,,,\n,,,,,\n" + CLEAN,
        CLEAN.replace("yes\n", "yes\n\n  \n,,,,,\n") + ",,,,,\n",
        CLEAN.replace("yes\n", "yes\ncity,zip,joined,price,paid,y\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",\n").replace("y,\n", "y\n"),
        CLEAN.replace(",", ", ").replace(",  ", ", "),
        CLEAN.replace("1234.5", '"$1,234.50"').replace("-0.25", "($0.25)"),
        CLEAN.replace("2024-01-31", "1/31/24").replace("2024-02-01", "2/1/24"),
        CLEAN.replace("ü", "u\u0308").replace(", IT", ",\u00a0IT"),
        CLEAN + "Total,,,1234.25,,n/a\n",
        "".join(f"{row or 'Unnamed: 0'},{line}\n" for row, line in enumerate(CLEAN.splitlines())),
        "".join(f"{row or ''},{line}\n" for row, line in enumerate(CLEAN.splitlines())),
    ],
)
def test_ways_to_save_one_csv(load_file, content):
    assert_clean(load_file(content))


def test_other_containers(load_file, tmp_path):
    assert_clean(load_file(gzip.compress(CLEAN.encode()), "table.csv.gz"))
    assert_clean(load_file(CLEAN.encode("utf-16"), encoding="utf-16"))
    assert_clean(load_file(CLEAN.replace(",y\n", ", Y \n")))
    assert_clean(load_file(EXPECTED.assign(y=["yes", "no", "None"]).set_index("city").to_parquet(), "table.parquet"))


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


def test_ways_to_save_one_workbook(load_file, tmp_path):
    frame = EXPECTED.assign(paid=[True, False, True], y=["yes", "no", "None"]).astype(object)
    typed = [list(frame.columns), *frame.where(frame.notna(), None).to_numpy().tolist()]
    written = [line.split(";") for line in GERMAN.splitlines()]
    offset = [["Report"], [], *([None, *row] for row in typed)]
    for rows in (typed, written, offset, [*written[:2], [], *typed[2:]]):
        workbook(tmp_path / "book.XLSX", notes=[["made by", "Ann"], ["on", "Monday"]], data=rows)
        assert_clean(load_file(None, "book.XLSX"))

    workbook(tmp_path / "book.xlsx", old=typed[:2], new=typed)
    with pytest.raises(InputError, match=r"Several sheets.*sheet="):
        load_file(None, "book.xlsx")
    assert_clean(load_file(None, "book.xlsx", sheet="New"))


def test_a_workbooks_own_numbers_ignore_the_decimal_mark(load_file, tmp_path):
    workbook(tmp_path / "book.xlsx", data=[["x", "y"], [1.234, 0], ["1.234,5", 1], ["1.234", 1]])
    assert load_file(None, "book.xlsx").features["x"].tolist() == [1.234, 1234.5, 1234]


def test_a_formula_with_no_value_is_not_an_empty_cell(load_file, tmp_path):
    workbook(tmp_path / "book.xlsx", data=[["x", "y"], ["=1+1", 0], [3, 1]])
    with pytest.raises(InputError, match="A2 holds a formula"):
        load_file(None, "book.xlsx")


@pytest.mark.parametrize(
    ("content", "message", "option", "first"),
    [
        ("x;y\n1.234;a\n7;b\n", r"'1\.234'.*decimal=comma", {"decimal": "comma"}, 1234),
        ('x,y\n"1,234",a\n7,b\n', "'1,234'.*decimal=point", {"decimal": "point"}, 1234),
        ("x,y\n01/02/2024,a\n03/04/2024,b\n", "date_order=", {"date_order": "dmy"}, pd.Timestamp("2024-02-01")),
        ("x,y\nZürich,a\nRome,b\n".encode("cp1252"), "encoding=cp1252", {"encoding": "cp1252"}, "Zürich"),
        ("2024,y\n5,a\n6,b\n", "looks like data.*header_row=", {"header_row": 1}, 5),
        ("size,kind\nx,y\n5,a\n6,b\n", "header_row=", {"header_row": 2}, 5),
        ("x:y\n5:a\n6:b\n", "Unknown column 'y'", {"separator": ":"}, 5),
        ("x,y\n" + "".join(f"{n} kg,a\n{n} g,b\n" for n in range(20)), "mixes units", {"categorical": "x"}, "0 kg"),
    ],
)
def test_a_doubt_gets_a_message_and_an_option(load_file, content, message, option, first):
    with pytest.raises(InputError, match=message):
        load_file(content)
    assert load_file(content, **option).features.iloc[0, 0] == first


def test_other_columns_settle_a_doubt(load_file):
    features = load_file("a;b;c;d;y\n1.234;0,5;01/02/2024;25/02/2024;p\n7;2;03/04/2024;26/02/2024;q\n").features
    assert (features["a"][0], features["c"][0]) == (1234, pd.Timestamp("2024-02-01"))
    assert load_file("x,y\n1.234,a\n7,b\n").features["x"][0] == 1.234


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("x,y\n", "no rows"),
        ("y\n1\n2\n", "no column to learn from"),
        ("x,x,y\n1,2,a\n", "named 'x'"),
        ("x,y\n1,a\n2,b\n3,5,a\n", "Row 3 .* 3 fields"),
        ("x,y\n1,a\n2,b\n3", "Row 3 .* 1 fields"),
        ("x,y\n1,5,a\n2,5,b\n", "2 names .* 3 fields"),
        ('x,y\n1,a\n2,"b\n3,a\n4,b\n', "Row 2 .* quote"),
        ("x,z,y\nkg,cm,\n1,2,a\n3,4,b\n", "units"),
        ("x,y\n1,a\n2,\n3,NA\n4,b\n", "'y'.* 2 of 4 rows"),
        ("x,y\n1,0.5\n2,\n3,inf\n4,1.5\n5,2.5\n", "'y'.* 2 of 5 rows"),
        ("x,y\n1,0\n2,1\n3,None\n4,-\n", "'y'.* 2 of 4 rows"),
        ("x,y\n1,Yes\n2,yes\n3,no\n", "'Yes' and 'yes'"),
        ("x,y\n" + "".join(f"{n},{n}.5\n" for n in range(30)) + "1,high\n", "'high'"),
        ("x," * MAX_COLUMNS + "y\n", "limit"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(load_file, content, message):
    with pytest.raises(InputError, match=message):
        load_file(content)


@pytest.mark.parametrize(
    ("name", "message"), [("t.xlsx", "workbook"), ("t.parquet", "Parquet"), ("t.xls", "Save"), ("t.csv.gz", "t.csv.gz")]
)
def test_files_that_are_not_what_they_say(load_file, name, message):
    with pytest.raises(InputError, match=message):
        load_file(CLEAN, name)


@pytest.mark.parametrize(
    ("cells", "options", "task", "target"),
    [
        ("0 1 2 4 0 1.0 2 4", {}, "classification", [0, 1, 2, 4, 0, 1, 2, 4]),
        ("0 1 2 4 0 1 2 4", {"task": "regression"}, "regression", [0, 1, 2, 4, 0, 1, 2, 4]),
        ("10 20 35 70", {}, "regression", [10, 20, 35, 70]),
        ("3.5 3.5", {}, "regression", [3.5, 3.5]),
        ("True False", {}, "classification", ["True", "False"]),
        ("007 7 08", {}, "classification", ["007", "7", "08"]),
        ("1.1 1.10 1.2", {"task": "classification"}, "classification", ["1.1", "1.10", "1.2"]),
        ("NA EU", {"categorical": ["y"]}, "classification", ["NA", "EU"]),
    ],
)
def test_the_task_is_inferred_shown_and_overridden(load_file, caplog, cells, options, task, target):
    caplog.set_level(logging.INFO, "tabbench")
    table = load_file("x,y\n" + "".join(f"a,{cell}\n" for cell in cells.split()), **options)
    assert (table.task, table.target.tolist()) == (task, target)
    assert task in caplog.text


def test_group_time_and_dropped_columns(load_file):
    content = f"who,day,leak,x,y\n{2**60},31/01/2024,1,5,a\n{2**60 + 1},01/02/2024,0,6,b\n{2**60},15/01/2024,1,7,a\n"
    table = load_file(content, group="Who", time="day", drop=["leak"])
    assert list(table.features) == ["day", "x"]
    assert table.groups.tolist() == [0, 1, 0] and table.times.argsort().tolist() == [2, 0, 1]
    others = [load_file(content, time="day", drop=["leak", "who"]), load_file(content, group="who", drop=["leak"])]
    assert len({each.content_hash for each in [table, *others]}) == 3


def test_the_hash_follows_the_content_and_not_its_spelling(load_file):
    assert load_file(CLEAN).content_hash == load_file(GERMAN).content_hash
    changes = [("0.25", "0.26"), ("Rome", "Roma"), ("yes", "no"), ("01-31", "01-30"), ("price", "cost")]
    assert len({load_file(CLEAN.replace(*change)).content_hash for change in [("", ""), *changes]}) == 6


def test_a_frequent_placeholder_leaves_a_column_of_numbers(load_file, caplog):
    table = load_file("x,y\n" + "".join(f"unknown,a\n{n}.5,b\n" for n in range(30)))
    assert_array_equal(table.features["x"][:2], [np.nan, 0.5])
    assert "30 other cell(s) count as missing, such as 'unknown'" in caplog.text
    encoder = ColumnEncoder().fit(table.features)
    assert query_features(pd.DataFrame({"x": ["unknown"]}), ReadOptions(), encoder)["x"].isna().all()
    with pytest.raises(InputError, match=r"'x' should hold numbers.*'other'"):
        query_features(pd.DataFrame({"x": ["other"]}), ReadOptions(), encoder)


def test_open_ended_dates_beside_nanoseconds(load_file):
    dates = load_file("x,y\n9999-12-31,a\n2024-01-01 10:00:00.123456789,b\n").features["x"]
    assert dates.dt.year.tolist() == [9999, 2024]


def test_a_total_with_no_label_is_left_out(load_file):
    rows = "".join(f"{n},{n * 1.5}\n" for n in range(1, 9))
    assert len(load_file(f"x,y\n{rows}36,54\n").target) == 8
    assert len(load_file(f"x,y\n{rows}36,55\n").target) == 9


@pytest.mark.parametrize("seed", range(20))
def test_what_pandas_writes_is_read_back(load_file, seed):
    rng = np.random.default_rng(seed)
    texts = ['say "hi"', "a,b;c", "two\nlines", "=1+1", "<b>", "tab\there", "é"]
    frame = pd.DataFrame(
        {
            "real": rng.normal(size=40) * 10.0 ** rng.integers(-12, 12),
            "count": rng.integers(-5000, 5000, 40).astype(float),
            "text": rng.choice(texts, 40),
            "when": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 10**8, 40), unit="s"),
        }
    )
    frame = frame.mask(rng.random(frame.shape) < 0.2).assign(y=rng.choice(["p", "q"], 40))
    frame = frame[rng.permutation(frame.columns)]
    content = frame.to_csv(
        sep=rng.choice(list(",;\t|")),
        decimal=rng.choice(list(".,")),
        date_format=str(rng.choice(["%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y %H:%M:%S", "%m/%d/%y %I:%M:%S %p", "%d %b %Y %X"])),
        quoting=int(rng.integers(0, 2)),
        index=bool(rng.integers(0, 2)),
    )
    features = load_file(content).features
    assert list(features) == [name for name in frame if name != "y"]
    for name in ("real", "count", "when"):
        assert_array_equal(features[name], frame[name])
    assert features["text"].astype(object).fillna("").tolist() == frame["text"].fillna("").tolist()
