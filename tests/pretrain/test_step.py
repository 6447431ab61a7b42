"""The parts of a step: preprocessing, loss, gradient, optimiser and validation."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.preprocessing import StandardScaler

from tabbench.backbones import bins, membership
from tabbench.backbones.weights import new_network
from tabbench.errors import InputError
from tabbench.pretrain import gradients
from tabbench.pretrain.batches import Batch
from tabbench.pretrain.families import FAMILIES
from tabbench.pretrain.gradients import Gradients, compile_layers
from tabbench.pretrain.objective import table_losses, tabpfn_inputs
from tabbench.pretrain.optimiser import MOMENTUM, WEIGHT_DECAY, Optimiser
from tabbench.pretrain.prior import Tables
from tabbench.pretrain.validation import family_batch

CPU = torch.device("cpu")


def awake(backbone="histpfn"):
    """A tiny network with no weight at zero, so that every input reaches the output."""
    sizes = {"width": 16, "heads": 2, "layers": 2, "hidden": 16} | ({"bin_width": 64} if backbone == "histpfn" else {})
    network = new_network(backbone, sizes, seed=0)
    torch.manual_seed(0)
    for parameter in network.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return network


def random_batch(count=4, rows=40, support=30, width=3, n_bins=8):
    torch.manual_seed(0)
    labels, classes = torch.randint(3, (count, rows)).float(), 3 * (torch.arange(count) % 2)
    tables = Tables(torch.randn(count, rows, width), labels, classes, torch.zeros(count, width, dtype=bool))
    return Batch(tables, support, n_bins)


@pytest.mark.parametrize("support", [6, 200, 1500])
def test_tabpfn_inputs_match_scikit_learn(support, paper_transformer):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(support + 50, 6)).astype(np.float32)
    x[:, 1], x[:, 2], x[:, 3], x[:, 4] = x[:, 1].round(), np.exp(3 * x[:, 2]), rng.integers(7, size=len(x)), 0.3
    x[::5, 5] = np.nan
    y = np.exp(x[:, :1])
    categorical = np.arange(6) == 3
    parts = (x[None], y.T, [0], categorical[None])
    found_x, found_y = tabpfn_inputs(Batch(Tables(*map(torch.as_tensor, parts)), support, 0))

    def normal(values):
        return paper_transformer(values[:support].astype(float)).transform(values.astype(float))

    # Rounding decides whether a knot at the edge of a tie belongs to it, which is worth half a rank.
    expected = np.where(categorical, x, normal(x))
    np.testing.assert_allclose(found_x[0], StandardScaler().fit(expected[:support]).transform(expected), atol=0.03)
    np.testing.assert_allclose(found_y[0], normal(y)[:, 0], atol=0.03)


@pytest.mark.parametrize("backbone", ["histpfn", "tabpfn"])
def test_the_network_sees_nothing_of_the_other_queries_or_of_any_query_target(backbone, monkeypatch):
    network, batch, outputs = awake(backbone), random_batch(), []
    answer = network.answer
    monkeypatch.setattr(network, "answer", lambda *args: outputs.append(answer(*args)) or outputs[-1])
    x, y = batch.tables.x.clone(), batch.tables.y.clone()
    x[:, batch.support + 1 :] *= 100
    y[:, batch.support :] = 2
    losses = [
        table_losses(network, replace(batch, tables=each)) for each in (batch.tables, replace(batch.tables, x=x, y=y))
    ]
    torch.testing.assert_close(outputs[0][:, 0], outputs[1][:, 0])
    assert (losses[0] != losses[1]).all()


def test_only_the_tables_own_classes_count_in_the_loss():
    network = new_network("histpfn", {"width": 16, "heads": 1, "layers": 1, "hidden": 16, "bin_width": 32}, 0)
    network.head.bias.data = 5.0 * (torch.arange(74) >= 3)
    assert table_losses(network, random_batch())[1].item() == pytest.approx(np.log(3))


def test_matrices_move_as_under_torchs_muon():
    ours, theirs = awake(), awake()
    optimiser = Optimiser(ours)
    inside = {id(matrix) for group in optimiser.groups for matrix in group}
    pairs = [pair for pair in zip(ours.parameters(), theirs.parameters(), strict=True) if id(pair[0]) in inside]
    oracle = torch.optim.Muon([twin for _, twin in pairs], lr=0.1, weight_decay=WEIGHT_DECAY, momentum=MOMENTUM)
    starts = [twin.detach().clone() for _, twin in pairs]
    for _ in range(3):
        for twin in theirs.parameters():
            twin.grad = 1e-3 * torch.randn_like(twin)
        optimiser.step(torch.cat([twin.grad.flatten() for twin in theirs.parameters()]), rate=0.1)
        oracle.step()
    assert len(pairs) == 26
    for (matrix, twin), start in zip(pairs, starts, strict=True):
        assert (matrix - twin).norm() < 0.05 * (twin - start).norm()


@pytest.mark.parametrize("backbone", ["histpfn", "tabpfn"])
def test_steps_on_one_batch_lower_its_loss(backbone):
    network, batch, losses = awake(backbone), family_batch("tiny", 4, CPU), []
    optimiser, gradient = Optimiser(network), Gradients(network, CPU, compiled=False)
    for _ in range(30):
        found = gradient(batch)
        optimiser.step(found[:-1], rate=0.02)
        losses.append(found[-1].item())
    assert losses[-1] < 0.7 * losses[0]


def test_a_gradient_that_is_not_finite_does_not_reach_the_weights():
    network = awake()
    gradient = Gradients(network, CPU, compiled=False)(random_batch())[:-1]
    gradient[5] = torch.nan
    Optimiser(network).step(gradient, rate=0.01)
    assert all(parameter.isfinite().all() for parameter in network.parameters())


def test_a_step_that_runs_out_of_memory_goes_in_pieces_to_the_same_effect(monkeypatch):
    batch = random_batch(count=5)
    whole = Gradients(awake(), CPU, compiled=False)(batch)

    def small_memory(network, piece, half_precision):
        if len(piece.tables) > room:
            raise torch.OutOfMemoryError
        return table_losses(network, piece, half_precision)

    monkeypatch.setattr(gradients, "table_losses", small_memory)
    room = 2
    torch.testing.assert_close(Gradients(awake(), CPU, compiled=False)(batch), whole)
    room = 0
    with pytest.raises(InputError, match="Lower step_rows"):
        Gradients(awake(), CPU, compiled=False)(batch)


def test_the_layers_compile_once_for_all_shapes_in_the_form_that_a_gpu_runs(monkeypatch):
    monkeypatch.setattr(bins, "SparseMembership", membership.DenseMembership)
    torch.compiler.reset()
    network, graphs = awake(), []
    compile_layers(network, lambda graph, inputs: graphs.append(graph) or graph)
    for batch in (random_batch(), random_batch(6, 64, 4, 5, 24), random_batch(2, 50, 48, 2, 16)):
        losses = table_losses(network, batch, half_precision=True)
        losses.sum().backward()
        torch.testing.assert_close(losses, table_losses(awake(), batch), atol=0.05, rtol=0)
    assert len(graphs) == 3


def test_a_missing_compiler_breaks_nothing(monkeypatch, caplog):
    def no_compiler(graph, inputs):
        raise FileNotFoundError("g++")

    torch.compiler.reset()
    monkeypatch.setattr(gradients, "compile_layers", lambda network: compile_layers(network, no_compiler))
    found = Gradients(awake(), CPU, compiled=True)(random_batch())
    assert "Compilation failed" in caplog.text
    assert torch.equal(found, Gradients(awake(), CPU, compiled=False)(random_batch()))


# The mean size of the cells and of the targets in each family's first two tables. Losses on record hold for these.
FINGERPRINTS = {
    "smooth": (0.79513, 0.69531),
    "rules": (1.05235, 0.67241),
    "repeated": (0.78454, 0.78927),
    "grouped": (0.94729, 0.79423),
    "shifted": (0.80383, 0.80676),
    "heavy_tails": (0.79312, 2.48373),
    "interaction": (0.79915, 0.51367),
    "linear": (0.79847, 0.67493),
    "nominal": (20.70103, 0.65926),
    "correlated": (2.96215, 2.47754),
    "tiny": (0.79899, 0.65982),
    "blank": (0.93213, 0.66405),
    "window": (0.78128, 0.64153),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_the_validation_tables_never_change(name):
    tables = family_batch(name, 2, CPU).tables
    assert (tables.x.abs().nanmean().item(), tables.y.abs().mean().item()) == pytest.approx(
        FINGERPRINTS[name], abs=1e-4
    )
