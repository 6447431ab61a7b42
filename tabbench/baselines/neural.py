"""What the neural baselines share: their inputs, their held-back rows and their settings."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np
import psutil
import torch
from sklearn.model_selection import StratifiedKFold
from torch import Tensor, nn

from tabbench.baselines.base import SPLITTABLE_ROWS, Baseline, Classifier, settings
from tabbench.baselines.process import denormals_flushed
from tabbench.baselines.scaling import Gaussianiser
from tabbench.baselines.training import Rows, Schedule, forward, train
from tabbench.devices import resolve_device, seeded
from tabbench.errors import InputError


class NetworkInputs:
    """Encoded columns -> normal scores and category codes.

    A missing number becomes the median, and is flagged in a further column if training had any in its column.
    """

    def __init__(self, x: np.ndarray, levels: np.ndarray) -> None:
        self.categorical = levels > 0
        self.missing_codes = levels[self.categorical]
        numbers = x[:, ~self.categorical]
        self.flagged = np.isnan(numbers).any(axis=0)
        self.gaussianiser = Gaussianiser(numbers) if numbers.size else None

    def transform(self, x: np.ndarray) -> tuple[Tensor, Tensor]:
        numbers, codes = x[:, ~self.categorical], x[:, self.categorical]
        scores = self.gaussianiser.transform(numbers) if self.gaussianiser else numbers
        numbers = np.hstack([np.nan_to_num(scores), np.isnan(numbers[:, self.flagged])])
        codes = np.where(np.isnan(codes), self.missing_codes, codes)
        return torch.from_numpy(numbers.astype(np.float32, "C")), torch.from_numpy(codes.astype(np.int64, "C"))


@settings
class NeuralBaseline(Baseline):
    """After `fit`, `curve_` holds each epoch's held-back loss, and `network_` the weights of the lowest."""

    learning_rate: float = 1e-3
    weight_decay: float = 0.01
    batch_size: int = 512
    max_epochs: int = 300
    patience: int = 40
    reduce_on_plateau: bool = True  # divide the learning rate by 5 when the training loss stalls
    device: str = "auto"

    def _network(self, n_numbers: int, levels: Sequence[int], outputs: int) -> nn.Module:
        """A module from (numbers, codes) to (rows, outputs)."""
        raise NotImplementedError

    def _schedule(self, n_columns: int) -> Schedule:
        return Schedule(
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
            batch_size=self.batch_size,
            eval_batch_size=self.batch_size,
            max_epochs=self.max_epochs,
            patience=self.patience,
            tolerance=1e-4,
            reduce_on_plateau=self.reduce_on_plateau,
        )

    def _fifth(self, strata: np.ndarray) -> np.ndarray:
        """The positions of the rows to hold back."""
        return next(StratifiedKFold(5).split(strata, strata))[1]

    def _fit(self, x: np.ndarray, target: np.ndarray) -> None:
        self._check_counts()
        device = resolve_device(self.device)
        self.inputs_ = NetworkInputs(x, self.encoder_.levels_)
        numbers, codes = self.inputs_.transform(x)
        classifying = isinstance(self, Classifier)
        rows = Rows(numbers, codes, torch.tensor(target, dtype=torch.int64 if classifying else torch.float32))
        shape = numbers.shape[1], (self.inputs_.missing_codes + 1).tolist(), int(target.max()) + 1 if classifying else 1
        with torch.device("meta"):
            _check_memory(self._network(*shape), device)

        self.schedule_ = self._schedule(numbers.shape[1] + codes.shape[1])
        with seeded(self._seed(), device), denormals_flushed():
            parts = [Rows(*(part.to(device) for part in rows.take(kept))) for kept in self._split(rows, target)]
            network = self._network(*shape).to(device)
            self.curve_ = train(network, parts[0], parts[1], self.schedule_)
        # On the CPU, a pickled model opens on any machine.
        self.network_ = network.cpu()

    def _split(self, rows: Rows, target: np.ndarray) -> tuple[Tensor, Tensor]:
        """The rows to train on and the rows to stop on. Rare classes stay whole in training."""
        strata = self._strata(target)
        candidates = np.flatnonzero(np.bincount(strata)[strata] >= SPLITTABLE_ROWS)
        held = torch.zeros(len(target), dtype=torch.bool)
        if len(candidates) == 0:
            return ~held, ~held
        held[candidates[self._fifth(strata[candidates])]] = True
        if _stand_apart(rows, held):
            # The benchmark takes its fifth in row order, which is sound only because its rows arrive shuffled.
            candidates = candidates[torch.randperm(len(candidates)).numpy()]
            held[:] = False
            held[candidates[self._fifth(strata[candidates])]] = True
        return ~held, held

    def _predict(self, x: np.ndarray) -> np.ndarray:
        device = resolve_device(self.device)
        numbers, codes = (part.to(device) for part in self.inputs_.transform(x))
        with denormals_flushed():
            output = forward(self.network_.to(device), numbers, codes, self.schedule_.eval_batch_size).cpu().double()
        self.network_.cpu()
        return (output.softmax(dim=1) if isinstance(self, Classifier) else output[:, 0]).numpy()

    def _check_counts(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type is int and not (isinstance(value, int | np.integer) and value >= 1):
                raise InputError(f"{field.name} must be a whole number of at least 1, not {value!r}.")


def _stand_apart(rows: Rows, held: Tensor) -> bool:
    """Whether the held rows' mean of some column is over six standard errors from the whole table's."""
    columns = torch.cat([rows.numbers, rows.codes.float(), rows.target.float()[:, None]], dim=1)
    error = columns.std(dim=0) / held.sum().sqrt()
    return bool(((columns[held].mean(dim=0) - columns.mean(dim=0)).abs() > 6 * error).any())


def _check_memory(network: nn.Module, device: torch.device) -> None:
    # Five float32 copies: weights, gradients, AdamW's two averages, and the best weights so far.
    needed = 20 * sum(parameter.numel() for parameter in network.parameters())
    if device.type == "cuda":
        total = torch.cuda.get_device_properties(device).total_memory
    else:
        total = psutil.virtual_memory().available
    if needed > total:
        raise InputError(
            f"{type(network).__name__} needs {needed / 1e9:,.1f} GB to train on this table, and {device} has "
            f"{total / 1e9:,.1f} GB. Lower width or layers, or use fewer columns."
        )
