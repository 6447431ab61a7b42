import pickle

import numpy as np
import pandas as pd
import pytest

from tabbench import RetrievalClassifier, RetrievalRegressor
from tabbench.backbones.weights import write_tensors
from tabbench.errors import InputError
from tabbench.retrieval import load


def table():
    """It has repeated rows, a category of many levels and a trend, so that every kind of state is saved."""
    rows = np.r_[np.arange(300), np.arange(80)]
    frame = pd.DataFrame(
        {"size": np.sin(rows * 1.7), "age": np.cos(rows * 0.37), "shop": [f"s{row * 7 % 70}" for row in rows]}
    )
    return frame, frame["size"] * 3 + np.sin(rows * 12.9)


def fit(kind, backbone, checkpoint):
    frame, y = table()
    recipe = {"max_steps": 2, "region_rows": [150], "bins": [8], "half_precision": False, "start_competes": False}
    model = kind(backbone=backbone, checkpoint=checkpoint, recipe=recipe)
    return model.fit(frame, y if kind is RetrievalRegressor else np.where(y > 0, "high", "low"))


def answers(model):
    frame = table()[0][:40]
    frame = frame.assign(size=np.where(frame.index < 20, frame["size"], 2 * frame["size"]))
    return model.predict_proba(frame) if isinstance(model, RetrievalClassifier) else model.predict(frame)


@pytest.mark.parametrize("backbone", ["histpfn", "tabpfn"])
@pytest.mark.parametrize("kind", [RetrievalClassifier, RetrievalRegressor])
def test_saved_and_pickled_models_predict_the_same(tiny, tmp_path, kind, backbone):
    checkpoint = tmp_path / "checkpoint"
    checkpoint.write_bytes(tiny[backbone].read_bytes())
    model = fit(kind, backbone, checkpoint)
    model.save(tmp_path / "model")
    checkpoint.unlink()
    for other in (load(tmp_path / "model", device="cpu"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(answers(other), answers(model), atol=1e-5)
        np.testing.assert_array_equal(other.feature_names_in_, model.feature_names_in_)
        pd.testing.assert_frame_equal(other.curve_, model.curve_)


@pytest.mark.parametrize(
    "labels",
    [[False, True], [3, 9], ["a", "b"], np.array(["a", "b"], object), pd.to_datetime(["2020-01-01", "2021-01-01"])],
)
def test_labels_keep_their_type(tiny, tmp_path, labels):
    model = RetrievalClassifier("icl", checkpoint=tiny["histpfn"]).fit(np.eye(6), np.tile(labels, 3))
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").classes_, model.classes_, strict=True)


@pytest.mark.parametrize("backbone", ["histpfn", "tabpfn"])
def test_format_1_predicts_what_it_did(request, backbone):
    folder = request.path.parent / "data"
    expected = pd.read_csv(folder / "model-1.csv")[backbone]
    np.testing.assert_allclose(answers(load(folder / f"model-1-{backbone}.safetensors")), expected, atol=2e-3)


@pytest.mark.parametrize("number", [1, 2])
def test_each_format_gives_the_quantiles_that_it_did(request, number):
    folder = request.path.parent / "data"
    found = load(folder / f"model-{number}-histpfn.safetensors").predict_quantiles(
        table()[0][-40:].assign(age=0.0), [0.9]
    )
    np.testing.assert_allclose(found[:, 0], pd.read_csv(folder / "quantiles.csv")[str(number)], atol=2e-3)


def wide_table():
    """It is sparse, with a one-hot category and a target that is mostly zero."""
    rows = np.arange(1, 81)
    waves = np.sin(np.outer(rows, np.arange(1, 131)) * 0.7)
    x = np.c_[np.eye(5)[rows % 5], (waves - 0.8).clip(0)]
    return x, (rows % 29 == 0) * 3.0 * x[:, 5:].sum(1)


def test_format_3_predicts_a_wide_table_as_it_did(request):
    """Its shift and balance were set after fitting, so that every field of the format bears on the answers."""
    folder = request.path.parent / "data"
    found = load(folder / "model-3-histpfn.safetensors").predict(wide_table()[0][60:])
    np.testing.assert_allclose(found, pd.read_csv(folder / "model-3.csv")["histpfn"], atol=1e-3)


def paired_table():
    """Its target depends on the gap between two close columns, and on the product of two others."""
    a, gap, c, d = np.sin(np.outer([0.7, 1.3, 2.9, 4.1], np.arange(1, 1001) ** 1.5))
    return np.c_[a, a + gap / 100, c + 2, d + 2], gap + 2 * np.sin(2 * (c + 2) * (d + 2))


def test_format_4_reads_its_pairs_as_it_did(request):
    folder = request.path.parent / "data"
    found = load(folder / "model-4-histpfn.safetensors").predict(1.2 * paired_table()[0][:20])
    np.testing.assert_allclose(found, pd.read_csv(folder / "model-4.csv")["histpfn"], atol=1e-3)


def test_other_files_are_refused(tiny, tmp_path):
    (tmp_path / "pickle").write_bytes(pickle.dumps(print))
    write_tensors(tmp_path / "later", {}, "model", 99, {})
    causes = {
        tmp_path / "pickle": "damaged",
        tmp_path / "later": "Upgrade",
        tmp_path / "no": "not exist",
        tiny["histpfn"]: "but a checkpoint",
    }
    for path, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            load(path)
