"""The networks and their layers against independent implementations, with the same weights."""

import pytest
import rtdl_revisiting_models as rtdl
import torch
from torch import nn
from torch.nn import functional as F

from tabbench.baselines.layers import Dropout, attend
from tabbench.products import linear

LEVELS = [3, 5]


@pytest.fixture
def batch():
    torch.manual_seed(0)
    return torch.randn(9, 4), torch.stack([torch.randint(levels, (9,)) for levels in LEVELS], dim=1)


@pytest.fixture
def network(default):
    def build(name, outputs=3, **arguments):
        built = default(name, "classification", **arguments)._network(4, LEVELS, outputs).eval()
        # No weight is left at 0 or 1, where a misplaced one would go unseen.
        for parameter in built.parameters():
            parameter.data += 0.05 * torch.randn_like(parameter)
        return built

    return build


def embed(embeddings, codes):
    return torch.stack([rows[codes[:, i]] for i, rows in enumerate(embeddings.weight.split(LEVELS))], dim=1)


def flat(ours, numbers, codes):
    return torch.cat([numbers, embed(ours.flat.embeddings, codes).flatten(1)], dim=1)


def joined(feed):
    """One linear layer whose first half is the value and whose second is the gate."""
    layer = nn.Linear(feed.value.in_features, 2 * feed.value.out_features)
    layer.weight.data = torch.cat([feed.value.weight, feed.gate.weight])
    layer.bias.data = torch.cat([feed.value.bias, feed.gate.bias])
    return layer


def test_mlp_is_its_authors(network, batch):
    ours = network("mlp")
    theirs = rtdl.MLP(d_in=4 + 2 * 128, d_out=3, n_blocks=4, d_block=256, dropout=0.0)
    for target, source in zip(theirs.parameters(), list(ours.parameters())[1:], strict=True):
        target.data.copy_(source)
    torch.testing.assert_close(ours(*batch), theirs(flat(ours, *batch)))


def test_resnet_is_its_authors_with_reglu(network, batch):
    ours = network("resnet")
    theirs = rtdl.ResNet(
        d_in=260, d_out=3, n_blocks=8, d_block=256, d_hidden_multiplier=2.0, dropout1=0.2, dropout2=0.2
    ).eval()
    theirs.input_projection.load_state_dict(ours.first.state_dict())
    for block, (norm, feed, _) in zip(theirs.blocks, ours.blocks, strict=True):
        block.normalization.load_state_dict(norm.state_dict())
        block.linear1, block.activation = joined(feed), rtdl._ReGLU()
        block.linear2.load_state_dict(feed.out.state_dict())
    for target, source in zip(theirs.output, ours.head, strict=True):
        target.load_state_dict(source.state_dict())
    torch.testing.assert_close(ours(*batch), theirs(flat(ours, *batch)))


@pytest.mark.parametrize("sharing", [None, "headwise", "key-value"])
def test_ft_transformer_is_its_authors(network, batch, sharing):
    ours = network("ft_transformer", kv_compression=bool(sharing), kv_compression_sharing=sharing or "headwise")
    theirs = rtdl.FTTransformer(
        n_cont_features=4, cat_cardinalities=LEVELS, d_out=3, **rtdl.FTTransformer.get_default_kwargs()
    ).eval()
    theirs.cls_embedding.weight.data.copy_(ours.class_token)
    theirs.cont_embeddings.load_state_dict({"weight": ours.directions, "bias": ours.column_bias[:4]})
    theirs.cat_embeddings.bias.data.copy_(ours.column_bias[4:])
    for table, rows in zip(theirs.cat_embeddings.embeddings, ours.embeddings.weight.split(LEVELS), strict=True):
        table.weight.data.copy_(rows)
    pairs = list(zip(theirs.backbone.output, ours.head, strict=True))
    for target, source in zip(theirs.backbone.blocks, ours.blocks, strict=True):
        attention = target["attention"]
        pairs += [(attention.W_q, source.query), (attention.W_k, source.key), (attention.W_v, source.value)]
        pairs += [(attention.W_out, source.out), (target["ffn_normalization"], source.feed_norm)]
        pairs += [(target["ffn"].linear1, joined(source.feed)), (target["ffn"].linear2, source.feed.out)]
        if "attention_normalization" in target:
            pairs.append((target["attention_normalization"], source.attention_norm))
        # Their constructor refuses the benchmark's ratio of 1.
        if sharing:
            attention.key_compression = nn.Linear(7, 7, bias=False)
            attention.key_compression.weight = source.key_map
        if sharing == "headwise":
            attention.value_compression = nn.Linear(7, 7, bias=False)
            attention.value_compression.weight = source.value_map
    for target, source in pairs:
        target.load_state_dict(source.state_dict())
    torch.testing.assert_close(ours(*batch), theirs(*batch))


def saint_block(block, x, head_size):
    """One sequence, one head at a time."""
    x = block.attention_norm(x)
    parts = (x @ block.qkv.weight.T).view(len(x), 3, 4, head_size)
    heads = [(q @ k.T / head_size**0.5).softmax(dim=1) @ v for q, k, v in parts.permute(2, 1, 0, 3)]
    x = block.feed_norm(x + block.out(torch.cat(heads, dim=1)))
    value, gate = joined(block.feed)(x).chunk(2, dim=1)
    update = block.feed.out(value * F.gelu(gate))
    return x[:, : update.shape[1]] + update


def test_saint_is_its_longhand_description(network, batch):
    numbers, codes = batch
    ours = network("saint", outputs=2, width=8)
    nets = ours.number_nets
    columns = [
        (numbers[:, [i]] @ nets.in_weight[i] + nets.in_bias[i]).relu() @ nets.out_weight[i] + nets.out_bias[i]
        for i in range(4)
    ]
    x = torch.stack([ours.class_token.expand(9, 8), *embed(ours.embeddings, codes).unbind(1), *columns], dim=1)
    for across_columns, across_rows in zip(ours.across_columns, ours.across_rows, strict=True):
        x = torch.stack([saint_block(across_columns, row, 16) for row in x])
        x = saint_block(across_rows, x.flatten(1), 64).unflatten(1, (-1, 8))
    torch.testing.assert_close(ours(*batch).softmax(dim=1)[:, 1], ours.head(x[:, 0])[:, 0].sigmoid())


@pytest.mark.parametrize("with_bias", [True, False])
def test_a_large_linear_layer_has_torchs_values_and_gradients(with_bias):
    torch.manual_seed(0)
    x, weight, bias = (torch.randn(shape, requires_grad=True) for shape in [(64, 5, 128), (256, 128), (256,)])
    inputs = (x, weight, bias) if with_bias else (x, weight)
    results = []
    for function in (linear, F.linear):
        output = function(x[:, 1:], weight, bias if with_bias else None)
        results.append((output, *torch.autograd.grad(output[..., ::2].sin().sum(), inputs)))
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-4)


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropout, ones = Dropout(0.3), torch.ones(333, 301)
    first, second = dropout(ones), dropout(ones)
    assert first.unique().tolist() == pytest.approx([0, 1 / 0.7])
    assert (first == 0).float().mean() == pytest.approx(0.3, abs=0.005)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(0.09, abs=0.005)
    assert torch.equal(dropout.eval()(ones), ones)


def test_attention_with_dropout_averages_to_the_fused_kernel():
    torch.manual_seed(0)
    query, key, value = (torch.randn(1, tokens, 8).expand(4000, -1, -1) for tokens in (2, 5, 5))
    dropped = attend(query, key, value, 2, Dropout(0.2))
    assert dropped.std(dim=0).min() > 0.01
    torch.testing.assert_close(dropped.mean(dim=0), attend(query, key, value, 2)[0], atol=0.04, rtol=0)
