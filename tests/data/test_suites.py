import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from tabbench.data import find_tables, split
from tabbench.data.catalogue import catalogue
from tabbench.data.mirror import SAMPLE_FOLDER
from tabbench.errors import InputError


def test_the_papers_tables_are_the_default_and_wide_ones_come_by_name():
    assert [len(find_tables(suite)) for suite in catalogue()] == [15, 7, 19, 14]
    (wide,) = find_tables("numerical_classification", ["Bioresponse"])
    assert wide.entry.openml_id == 45019
    assert {wide} == {pickle.loads(pickle.dumps(wide))}


@pytest.mark.parametrize(
    ("arguments", "hint"), [(("smaple",), "'sample'"), (("sample", ["adlut"]), "'adult'"), (("file",), "suite.path")]
)
def test_mistakes_are_named(arguments, hint):
    with pytest.raises(InputError, match=hint):
        find_tables(*arguments)


def test_the_sample_has_one_learnable_table_of_each_kind():
    kinds = set()
    for source in find_tables("sample"):
        table = source.load()
        kinds.add((table.task, "category" in map(str, table.features.dtypes)))
        train, _, test = split(table, 0, 10_000)
        trees = HistGradientBoostingClassifier if table.task == "classification" else HistGradientBoostingRegressor
        model = trees(max_iter=50, random_state=0).fit(table.features.iloc[train], table.target.iloc[train])
        # A column that gave the target away would score near 1.
        assert 0.8 < model.score(table.features.iloc[test], table.target.iloc[test]) < 0.97
    assert len(kinds) == 4
    assert sum(path.stat().st_size for path in SAMPLE_FOLDER.iterdir()) < 3_000_000


def test_a_tables_hash_is_stable_because_stored_runs_are_found_by_it():
    assert find_tables("sample", ["adult"])[0].load().content_hash == "114db3ffb759db34"


@pytest.fixture
def abalone(tmp_path):
    """A mirror that holds one table, in the published shape."""
    path = tmp_path / "numerical_regression" / "abalone.parquet"
    path.parent.mkdir()
    pd.DataFrame(np.random.default_rng(0).random((4177, 8)), columns=[*"abcdefg", "target"]).to_parquet(path)
    return path


def test_a_mirror_says_what_it_lacks(abalone, tmp_path, caplog):
    (source,) = find_tables("numerical_regression", None, str(tmp_path))
    assert source.load().published and "cpu_act" in caplog.text
    for suite, names in (("numerical_regression", ["abalone", "pol"]), ("mixed_regression", None)):
        with pytest.raises(InputError, match=r"lacks .*data_dir="):
            find_tables(suite, names, str(tmp_path))


def test_a_mirror_says_what_is_not_the_published_table(abalone, tmp_path, caplog):
    def load():
        return find_tables("numerical_regression", ["abalone"], str(tmp_path))[0].load()

    whole = load()
    (tmp_path / "manifest.csv").write_text("suite,name,fidelity\nnumerical_regression,abalone,rebuilt\n")
    assert not load().published and "rebuilt" in caplog.text
    (tmp_path / "manifest.csv").unlink()
    pd.read_parquet(abalone).iloc[::2].to_parquet(abalone, index=True)
    assert not load().published and "2,089 rows by 7 features, not 4,177 by 7" in caplog.text
    assert load().content_hash != whole.content_hash
    abalone.write_bytes(abalone.read_bytes()[:500])
    with pytest.raises(InputError, match=r"abalone\.parquet is not a readable"):
        load()


def test_the_catalogue_agrees_with_the_shared_mirror(shared):
    for row in pd.read_csv(shared / "tables" / "manifest.csv").itertuples():
        (source,) = find_tables(row.suite, [row.name], str(shared / "tables"))
        assert source.published == (row.fidelity == "exact")
        assert catalogue()[row.suite][row.name].openml_id == row.openml_dataset_id
