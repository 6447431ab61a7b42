"""Random functions from inputs x (B, N, F) to outputs (B, N, M), a different one for each table.

`importance` (B, F) is how much each input should count; an input at zero is not read.
"""

import math

import torch
import torch.nn.functional as fn
from torch import Tensor, rand, randn

from tabbench.pretrain.draws import chance, log_uniform, shuffled_first, standardise, take_columns

ACTIVATIONS = (
    *(torch.tanh, torch.relu) * 2,
    torch.sin,
    torch.abs,
    torch.sign,
    torch.square,
    fn.softplus,
    lambda x: (-x * x).exp(),
    lambda x: x.clamp(max=3).exp(),
)
ACTIVATIONS_AT_ONCE = 4


def _weights(importance: Tensor, outputs: int) -> Tensor:
    """Unit-norm weights (B, F, outputs), from dense to nearly one input per output."""
    tables, inputs = importance.shape
    unevenness = (randn(tables, inputs, outputs) * 2.5 * rand(tables, 1, 1)).exp()
    return fn.normalize(randn(tables, inputs, outputs) * unevenness * importance[..., None], dim=1)


def _project(hidden: Tensor, outputs: int) -> Tensor:
    """Mix hidden units whose importance falls by a power law."""
    tables, _, units = hidden.shape
    return hidden @ _weights(torch.arange(1, units + 1) ** -(1.5 * rand(tables, 1) ** 2), outputs)


def _activate(hidden: Tensor) -> Tensor:
    """Deal the tables out among a few activations, which costs one pass over them and not one per activation."""
    order = torch.randperm(len(hidden))
    chosen = torch.randperm(len(ACTIVATIONS), device="cpu")[:ACTIVATIONS_AT_ONCE].tolist()
    parts = hidden[order].tensor_split(ACTIVATIONS_AT_ONCE)
    return torch.cat([ACTIVATIONS[kind](part) for kind, part in zip(chosen, parts, strict=True)])[order.argsort()]


def linear(x: Tensor, importance: Tensor, outputs: int) -> Tensor:
    return x @ _weights(importance, outputs)


def perceptron(x: Tensor, importance: Tensor, outputs: int) -> Tensor:
    """One or two hidden layers."""
    tables, units = len(x), 32
    first = linear(x, importance, units) * log_uniform(0.4, 3, tables, 1, 1) + 0.7 * randn(tables, 1, units)
    first = standardise(_activate(first))
    second = _project(first, units) * log_uniform(0.5, 2, tables, 1, 1) + 0.5 * randn(tables, 1, units)
    second = standardise(_activate(second))
    return _project(torch.where(chance(0.4, tables, 1, 1), second, first), outputs)


def forest(x: Tensor, importance: Tensor, outputs: int) -> Tensor:
    """Trees of 2 to 10 levels, in which every node on a row's path adds to its value."""
    tables, rows, _ = x.shape
    trees, deepest = 16, 10
    depth = torch.randint(2, deepest + 1, (tables, 1, 1))
    decay = 0.65 + 0.45 * rand(tables, 1, 1)
    node = torch.zeros(tables, rows, trees, dtype=torch.long)
    value = torch.zeros(tables, rows, trees)
    for level in range(deepest):
        column = torch.multinomial(importance + 1e-9, trees * 2**level, replacement=True).view(tables, -1, trees)
        cell = x.gather(2, column.gather(1, node))
        # The threshold lies near one row that reached the node, so few branches are empty.
        threshold = torch.zeros(tables, 2**level, trees).scatter_(1, node, cell)
        threshold = threshold + 0.4 * 0.7**level * randn(threshold.shape)
        node = 2 * node + (cell > threshold.gather(1, node))
        value = value + randn(tables, 2 ** (level + 1), trees).gather(1, node) * decay**level * (level < depth)
    return _project(value, outputs)


def waves(x: Tensor, importance: Tensor, outputs: int) -> Tensor:
    """Random Fourier features: close to a draw from a Gaussian process."""
    tables, units = len(x), 96
    frequency = log_uniform(0.3, 3, tables, 1, 1) * (randn(tables, 1, units) * 1.2 * rand(tables, 1, 1)).exp()
    hidden = (linear(x, importance, units) * frequency + math.tau * rand(tables, 1, units)).cos()
    return (hidden / (1 + frequency) ** rand(tables, 1, 1)) @ randn(tables, units, outputs)


def neighbours(x: Tensor, importance: Tensor, outputs: int) -> Tensor:
    """The value of the nearest of 3 to 128 rows, with soft or sharp borders."""
    tables, rows, _ = x.shape
    most = 128
    x = x * fn.normalize(importance, dim=1)[:, None]
    centres = x[:, torch.randint(rows, (most,))]
    closeness = 2 * x @ centres.mT - centres.square().sum(-1)[:, None]
    closeness = closeness.masked_fill(torch.arange(most) >= log_uniform(3, most, tables, 1, 1), -1e6)
    return (closeness * log_uniform(1, 100, tables, 1, 1)).softmax(-1) @ randn(tables, most, outputs)


def additive(x: Tensor, importance: Tensor, outputs: int) -> Tensor:
    """Curves of single columns, some multiplied in pairs."""
    tables, units = len(x), 64
    shape = (tables, 1, units)
    cells = take_columns(x, torch.multinomial(importance + 1e-9, units, replacement=True))
    ripples = (cells * log_uniform(0.5, 12, *shape) + math.tau * rand(shape)).sin()
    bends = _activate(cells * log_uniform(0.5, 3, *shape) + randn(shape))
    curves = torch.where(chance(0.4 * rand(tables, 1, 1), *shape), ripples, bends)
    first, second = (standardise(curves) + 0.5 * randn(shape)).chunk(2, -1)
    paired = chance(rand(tables, 1, 1), tables, 1, units // 2)
    return _project(torch.where(paired, first * second, first), outputs)


MECHANISMS = (linear, perceptron, perceptron, forest, forest, waves, neighbours, additive)
FEWEST_TABLES = len(MECHANISMS) * ACTIVATIONS_AT_ONCE


def random_function(x: Tensor, allowed: Tensor, outputs: int) -> Tensor:
    """One of the mechanisms for each table, of a few or many of the inputs that `allowed` (B, F) marks."""
    tables = len(x)
    place = shuffled_first(allowed).argsort(1) + 1
    importance = place ** -log_uniform(0.15, 2.5, tables, 1) * allowed * (place <= log_uniform(2, 300, tables, 1))
    order = torch.randperm(tables)
    parts = zip(MECHANISMS, order.tensor_split(len(MECHANISMS)), strict=True)
    results = [mechanism(x[part], importance[part], outputs) for mechanism, part in parts]
    return standardise(torch.cat(results)[order.argsort()])


def interaction(x: Tensor, allowed: Tensor, outputs: int) -> Tensor:
    """The product of two to four inputs, or of their signs (XOR). No input says anything about it alone."""
    tables = len(x)
    chosen = shuffled_first(allowed)[:, :4]
    factors = take_columns(x, chosen)
    factors = torch.where(chance(0.7, tables, 1, 1), factors.sign(), factors)
    counted = allowed.gather(1, chosen) & (torch.arange(chosen.shape[1]) < 2 + (3 * rand(tables, 1) ** 2).floor())
    product = factors.masked_fill(~counted[:, None], 1).prod(-1, keepdim=True)
    return standardise(product * randn(tables, 1, outputs))


def dense_linear(x: Tensor, allowed: Tensor, outputs: int) -> Tensor:
    """Every input counts, and about equally."""
    return standardise(x @ (randn(*allowed.shape, outputs) * allowed[..., None]))
