"""Each backbone's preprocessing and loss on a batch of tables. Only support rows set a scale."""

import math

import torch
from torch import Tensor

from tabbench.backbones.histpfn import MAX_CLASSES, TARGET_LIMIT, HistPFN, value_loss
from tabbench.backbones.tabpfn import TabPFN
from tabbench.backbones.weights import Network
from tabbench.pretrain.batches import Batch
from tabbench.pretrain.draws import per_table

QUANTILES, NORMAL_LIMIT = 1000, 5.199338  # as in scikit-learn's QuantileTransformer


def table_losses(network: Network, batch: Batch, half_precision: bool = False) -> Tensor:
    """Each table's mean loss (B,) on its queries: cross-entropy, or the backbone's own loss for regression."""
    tables, support = batch.tables, batch.support
    regression = tables.classes == 0
    with torch.autocast(tables.x.device.type, torch.bfloat16, enabled=half_precision):
        outputs, y = _histpfn(network, batch) if isinstance(network, HistPFN) else _tabpfn(network, batch)
    outputs, truth = outputs.float(), y[:, support:]
    value = value_loss(outputs, truth) if isinstance(network, HistPFN) else (outputs[..., 0] - truth).square()

    absent = torch.arange(MAX_CLASSES, device=y.device) >= tables.classes[:, None, None]
    log_probabilities = outputs[..., :MAX_CLASSES].masked_fill(absent, -1e4).log_softmax(-1)
    entropy = -log_probabilities.gather(-1, truth.masked_fill(regression[:, None], 0).long()[..., None])[..., 0]
    return per_table(regression, value, entropy).mean(1)


def _histpfn(network: HistPFN, batch: Batch) -> tuple[Tensor, Tensor]:
    """The outputs for the queries, and every row's target on the scale that the network saw."""
    x, y, support = batch.tables.x, batch.tables.y, batch.support
    regression = batch.tables.classes == 0
    spread, mean = torch.std_mean(y[:, :support], 1, correction=0, keepdim=True)
    y = per_table(regression, ((y - mean) / spread.clamp(min=1e-3)).clamp(-TARGET_LIMIT, TARGET_LIMIT), y)
    context = network.encode(x[:, :support], y[:, :support], regression, batch.bins)
    return network.answer(context, x[:, support:]), y


def _tabpfn(network: TabPFN, batch: Batch) -> tuple[Tensor, Tensor]:
    x, y = tabpfn_inputs(batch)
    context = network.encode(x[:, : batch.support], y[:, : batch.support])
    return network.answer(context, x[:, batch.support :]), y


def tabpfn_inputs(batch: Batch) -> tuple[Tensor, Tensor]:
    """The paper's preprocessing: gaussianise numerical columns and a regression target, then standardise columns."""
    tables, support = batch.tables, batch.support
    x = torch.where(tables.categorical[:, None], tables.x, gaussianise(tables.x, support))
    # Taking one cell off first makes a constant column exactly zero, whatever the rounding of its mean.
    x = x - x[:, :support].nan_to_num(-math.inf).amax(1, keepdim=True).nan_to_num(neginf=0.0)
    x = x - x[:, :support].nanmean(1, keepdim=True).nan_to_num()
    spread = x[:, :support].square().nanmean(1, keepdim=True).nan_to_num().sqrt()
    y = per_table(tables.classes == 0, gaussianise(tables.y[..., None], support)[..., 0], tables.y)
    return x / spread.masked_fill(spread == 0, 1), y


def gaussianise(x: Tensor, support: int) -> Tensor:
    """The paper's quantile transform of x (B, N, F) to a normal distribution, fitted on the first rows."""
    x = x.mT.contiguous()
    count = min(QUANTILES, support)
    ordered = x[..., :support].nan_to_num(math.inf).sort(-1).values
    present = ordered.isfinite().sum(-1, keepdim=True)
    place = torch.arange(count, device=x.device) * (present - 1).clamp(min=0).double() / (count - 1)
    below, above = (ordered.gather(-1, index.long()) for index in (place.floor(), place.ceil()))
    knots = below.lerp(above, place.frac().float()).nan_to_num()

    first, past = torch.searchsorted(knots, x), torch.searchsorted(knots, x, right=True)
    left, right = knots.gather(-1, (first - 1).clamp(min=0)), knots.gather(-1, first.clamp(max=count - 1))
    between = first - 1 + (x - left) / (right - left)
    level = torch.where(past > first, (first + past - 1) / 2, between) / (count - 1)  # ties take their middle
    level = level.masked_fill(x >= knots[..., -1:], 1).masked_fill(x <= knots[..., :1], 0)
    normal = torch.special.ndtri(level).clamp(-NORMAL_LIMIT, NORMAL_LIMIT)
    return normal.masked_fill(x.isnan() | (present == 0), math.nan).mT
