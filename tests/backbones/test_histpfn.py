import importlib.util
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from tabbench import products
from tabbench.backbones import bins, kernels, membership
from tabbench.backbones.checkpoints import BUNDLED
from tabbench.backbones.weights import load_checkpoint

PROTOTYPE_OUTPUTS = Path(__file__).parent / "data" / "prototype.safetensors"


@pytest.fixture(scope="module")
def network():
    return load_checkpoint(BUNDLED, "histpfn")[0]


def tables(seed, n_rows=120, n_columns=5):
    """A classification and a regression table with ties, missing cells and an empty column."""
    generator = torch.Generator().manual_seed(seed)
    x = torch.randn(2, n_rows, n_columns, generator=generator)
    y = torch.stack([(x[0, :, 0] > 0).float() + (x[0, :, 1] > 1), x[1, :, 0] * x[1, :, 1]])
    x[..., 1] = x[..., 1].round()
    x[..., 2] = x[..., 2].exp().masked_fill(x[..., 2] > 1, torch.nan)
    x[1, :, 3] = torch.nan
    return x, y[:, : n_rows * 3 // 4], torch.tensor([False, True])


def forward(network, x, y, regression, n_bins=24):
    n_support = y.shape[1]
    return network.answer(network.encode(x[:, :n_support], y, regression, n_bins), x[:, n_support:])


def test_gives_the_stored_outputs_of_the_network_that_was_pretrained(network):
    stored = load_file(PROTOTYPE_OUTPUTS)
    outputs = forward(network, stored["x"], stored["y"], stored["regression"])
    torch.testing.assert_close(outputs, stored["outputs"], atol=5e-4, rtol=0)


@pytest.mark.parametrize(("seed", "n_bins"), [(1, 16), (2, 48), (3, 128)])
def test_matches_the_prototype(network, shared, monkeypatch, seed, n_bins):
    spec = importlib.util.spec_from_file_location("prototype", shared / "backbone" / "model.py")
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, "prototype", module)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    spec.loader.exec_module(module)
    prototype = module.Backbone(module.Config())
    prototype.load_state_dict(network.state_dict())
    batch = tables(seed, n_rows=400, n_columns=7)
    torch.testing.assert_close(forward(network, *batch, n_bins), prototype(*batch, n_bins), atol=5e-4, rtol=0)


def test_dense_and_sparse_bins_give_the_same_outputs_and_gradients(network, monkeypatch):
    def run():
        outputs = forward(network, *tables(0))
        return outputs, *torch.autograd.grad(outputs.square().mean(), [network.histograms[0].collect.weight])

    sparse = run()
    monkeypatch.setattr(bins, "SparseMembership", membership.DenseMembership)
    torch.testing.assert_close(run(), sparse, atol=2e-4, rtol=1e-3)


@pytest.mark.parametrize("shift", [0, 40, -40])
def test_attention_without_gradients_matches_torch_even_where_it_overflows(monkeypatch, shift):
    monkeypatch.setattr(kernels, "SCORES_PER_TILE", 1)
    q, k, v = torch.randn(3, 2, 2, 70, 16, generator=torch.Generator().manual_seed(0)).bfloat16()
    q[..., 0], k[..., 0] = 0, 16
    q[:, :, ::2, 0] = shift  # every other query's scores all move by 160
    expected = torch.nn.functional.scaled_dot_product_attention(q.float(), k.float(), v.float())
    torch.testing.assert_close(kernels.attend(q, k, v).float(), expected, atol=3e-2, rtol=0)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 3e-2)])
@pytest.mark.parametrize(("tables", "kept_scores"), [(1, 0), (1, 10**6), (3, 10**6)])
def test_tiled_attention_matches_torch(monkeypatch, dtype, tolerance, tables, kept_scores):
    monkeypatch.setattr(kernels, "KEPT_SCORES", kept_scores)
    monkeypatch.setattr(kernels, "SCORES_PER_TILE", 1)
    monkeypatch.setattr(products, "ONEDNN_FROM", 0)
    monkeypatch.setattr(
        products, "processor", lambda: {"cpu_name": "AMD", "avx512_f": torch.backends.mkldnn.is_available()}
    )
    generator = torch.Generator().manual_seed(0)
    inputs = [torch.randn(tables, 2, rows, 128, generator=generator, requires_grad=True) for rows in (150, 90, 90)]
    ours = kernels.attend(*(each.to(dtype) for each in inputs)).float()
    theirs = torch.nn.functional.scaled_dot_product_attention(*inputs)
    direction = torch.randn(ours.shape, generator=generator)
    for got, expected in zip(
        *((out, *torch.autograd.grad(out, inputs, direction)) for out in (ours, theirs)), strict=True
    ):
        torch.testing.assert_close(got, expected, atol=tolerance, rtol=tolerance)
