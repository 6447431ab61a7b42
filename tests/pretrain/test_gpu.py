"""Pretraining on a GPU. Opt in on a machine that has one: TABBENCH_TEST_GPU=1 pytest -k test_gpu"""

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("gpu")
USUAL = ("device=auto", "network.width=32", "network.hidden=32", "steps=6", "step_rows=1024", "prior.window=0.2")


def losses(run):
    return [entry["loss"] for entry in run.history if "loss" in entry]


@pytest.mark.parametrize("backbone", ["histpfn", "tabpfn"])
def test_pretraining_resumes_with_the_same_tables(train, backbone):
    plain = (*USUAL, "compile=false")
    whole = train("whole", *plain, backbone=backbone)
    assert train("broken", *plain, "stop_after=0.001", backbone=backbone).cost.steps == 1
    resumed = train("broken", *plain, "validation_tables=1", backbone=backbone)
    assert len(losses(whole)) == 6
    np.testing.assert_allclose(losses(resumed), losses(whole), rtol=0.01)


def test_compiled_pretraining(train):
    compiled = train("compiled", *USUAL)
    assert compiled.gradients.compiled, "it fell back to plain layers"
    np.testing.assert_allclose(losses(compiled), losses(train("plain", *USUAL, "compile=false")), rtol=0.05)
