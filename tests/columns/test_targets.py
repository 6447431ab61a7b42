import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import DataConversionWarning

from tabbench.columns import MAX_CLASSES, encode_classes, encode_values
from tabbench.errors import InputError


@pytest.mark.parametrize(
    ("y", "classes", "kind"),
    [
        ([4, 0, 2, 4], [0, 2, 4], "i"),
        (np.array([4, 0], dtype=object), [0, 4], "i"),
        (pd.Series([4, 0], dtype="Int64"), [0, 4], "i"),
        (np.array([1.0, -1.0]), [-1, 1], "f"),
        (pd.Series([True, False], dtype="boolean"), [False, True], "b"),
        (np.array(["yes", "NA"]), ["NA", "yes"], "O"),
        (pd.Categorical(["b", "a"], categories=["unused", "b", "a"]), ["a", "b"], "O"),
        (pd.Categorical([1.5, 0.5]), [0.5, 1.5], "f"),
    ],
)
def test_classes_are_sorted_and_keep_their_type(y, classes, kind):
    found, codes = encode_classes(y)
    assert found.tolist() == classes and found.dtype.kind == kind
    assert found[codes].tolist() == list(y)


def test_numbers_among_text_labels_become_text():
    classes, codes = encode_classes([1, "a", "1"])
    assert classes[codes].tolist() == ["1", "a", "1"] and len(classes) == 2


def test_values_keep_their_precision():
    assert encode_values(["1000000000.001", 2, True]).tolist() == [1000000000.001, 2, 1]


@pytest.mark.parametrize("encode", [encode_classes, encode_values])
@pytest.mark.parametrize("y", [[1, np.nan, np.inf, 2], ["1", None, " ", "2"], pd.array([1, None, None, 2])])
def test_missing_targets_are_counted(encode, y):
    with pytest.raises(InputError, match="2 of 4 rows"):
        encode(y)


@pytest.mark.parametrize(
    ("encode", "y", "message"),
    [
        (encode_classes, [0.5, 1.0], "continuous"),
        (encode_classes, range(MAX_CLASSES + 1), "limit"),
        (encode_classes, None, "y is None"),
        (encode_values, np.eye(2), "1d array"),
        (encode_values, ["1", "high"], "'high'"),
    ],
)
def test_refusals(encode, y, message):
    with pytest.raises(InputError, match=message):
        encode(y)


def test_a_column_vector_is_taken_with_a_warning():
    with pytest.warns(DataConversionWarning):
        assert encode_values(np.array([[1.0], [2.0]])).tolist() == [1, 2]
