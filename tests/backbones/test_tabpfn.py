import pytest
import torch

from benchmarks.official import official_logits, random_official, save_official
from tabbench.backbones.weights import load_checkpoint, new_network


def ours(network, x, y):
    return network.answer(network.encode(x[None, : len(y)], y[None]), x[None, len(y) :])[0]


def table():
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(90, 7, generator=generator)
    x[::9, 2] = torch.nan
    return x, torch.randint(3, (60,), generator=generator).float()


def test_full_size_logits_and_gradients_match_the_official_network(tmp_path):
    official = random_official()
    network, _ = load_checkpoint(save_official(official, tmp_path / "v1.cpkt"), "tabpfn")
    assert sum(weight.numel() for weight in network.parameters()) == 25_821_706
    got, expected = ours(network, *table()), official_logits(official, *table())
    assert expected.std(0).min() > 1e-3
    torch.testing.assert_close(got, expected, atol=1e-4, rtol=0)
    got.square().sum().backward()
    expected.square().sum().backward()
    torch.testing.assert_close(network.encoder.weight.grad, official.encoder.weight.grad, atol=1e-4, rtol=1e-3)


def test_a_new_network_starts_as_the_official_one_does():
    layer = new_network("tabpfn", {"layers": 1}, seed=0).layers[0]
    reference = torch.nn.MultiheadAttention(512, 4)
    assert layer.k.weight.std().item() == pytest.approx(reference.in_proj_weight.std().item(), rel=0.02)
    assert not any(weight.any() for weight in (*layer.out.parameters(), *layer.linear2.parameters(), layer.q.bias))
