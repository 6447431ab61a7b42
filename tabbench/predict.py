"""`python -m tabbench.predict`: from a user's files to predictions."""

import csv
import logging
import re
import tempfile
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tabbench.command import run_command
from tabbench.errors import InputError, unknown
from tabbench.files import atomic_path, write_csv

# Everything heavy is imported where it is used, so that --help and most mistakes are answered at once.
if TYPE_CHECKING:
    import pandas as pd

    from tabbench.columns import ColumnEncoder

OUT_FORMATS = (".csv", ".tsv", ".parquet")
FIT_ONLY = "train target save task group time categorical drop model retrieval backbone checkpoint seed recipe"

logger = logging.getLogger("tabbench.predict")


@dataclass
class Settings:
    """Fit a model on one file (CSV, TSV, Parquet or Excel) and predict the rows of another.

      python -m tabbench.predict train=a.csv target=y test=b.csv out=p.csv
      python -m tabbench.predict train=a.csv target=y save=y.model
      python -m tabbench.predict load=y.model test=b.csv out=p.csv

    Output
      out=          a .csv, .tsv or .parquet file, in the test file's row order
      keep=a,b      test columns to copy into it, such as an identifier
      quantiles=    the quantiles that a regression adds to its prediction; backbone=tabpfn has none
      save=         a file for the fitted model; it contains the training rows
    Table
      task=         classification or regression; inferred if left out
      group=, time= columns that keep related or later rows out of training when fine-tuning is checked
      drop=a,b      columns not to learn from
      categorical=  columns to read as labels even if they look like numbers
    Model
      model=        finetune, icl (no training, quickest) or scratch
      retrieval=    the most support rows in one draw: 1k, 10k, 100k, a number or all
      backbone=, checkpoint=, device=, seed=, recipe.<name>=   as for the estimators
    Reading, for when a message asks
      sheet=, header_row=, separator=, encoding=, decimal=point|comma, date_order=dmy|mdy
      test_options.<name>=   the same for the test file alone, as in test_options.sheet=new
    """

    train: str | None = None
    target: str | None = None
    test: str | None = None
    out: str | None = None
    save: str | None = None
    load: str | None = None
    keep: str | None = None
    quantiles: str = "0.1,0.5,0.9"
    task: str | None = None
    group: str | None = None
    time: str | None = None
    drop: str | None = None
    categorical: str | None = None
    model: str | None = None
    retrieval: str | None = None
    backbone: str | None = None
    checkpoint: str | None = None
    device: str | None = None
    seed: int | None = None
    recipe: dict[str, Any] = field(default_factory=dict)
    sheet: str | None = None
    header_row: int | None = None
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    test_options: dict[str, Any] = field(default_factory=dict)


def predict(settings: Settings) -> None:
    _check_request(settings)
    paths = _checked_paths(settings)
    quantiles, arguments = _quantiles(settings.quantiles), _estimator_arguments(settings)

    from tabbench.columns import ColumnEncoder
    from tabbench.data.reader import ReadOptions
    from tabbench.data.user_file import file_table

    options = {each.name: getattr(settings, each.name) for each in fields(ReadOptions)}
    if settings.load:
        from tabbench.retrieval import load

        model = load(paths["load"], **arguments)
        encoder = model.encoder_
    else:
        roles = (settings.task, settings.group, settings.time, _items(settings.categorical), _items(settings.drop))
        table = file_table(settings.train, settings.target, *roles, **options).load()
        encoder = ColumnEncoder().fit(table.features)
    # The test file is read before the fit, so that a fault in it costs no time.
    if settings.test:
        rows, copied = _read_test(paths["test"], {**options, **settings.test_options}, encoder, _items(settings.keep))

    if not settings.load:
        from tabbench.retrieval import RetrievalClassifier, RetrievalRegressor

        model = (RetrievalClassifier if table.task == "classification" else RetrievalRegressor)(**arguments)
        model.fit(table.features, table.target, groups=table.groups, times=table.times)
        if model.mode == "finetune" and model.best_step_ == 0:
            logger.info("Fine-tuning found nothing better on held-back rows, so the starting weights were kept.")
        elif model.mode != "icl":
            logger.info("Training kept the weights of step %d.", model.best_step_)
    if settings.save:
        model.save(paths["save"])
        logger.info("Saved the model to %s. It contains the training rows.", settings.save)
    if settings.test:
        _write(copied.assign(**_predictions(model, rows, quantiles)), paths["out"])
        logger.info("Wrote %s predictions to %s.", f"{len(rows):,}", settings.out)


def _check_request(settings: Settings) -> None:
    if settings.load:
        if given := [f"{name}=" for name in FIT_ONLY.split() if getattr(settings, name) not in (None, {})]:
            raise InputError(f"load= uses a model that is already fitted. Leave out {', '.join(given)}.")
    elif not (settings.train and settings.target):
        raise InputError("Give train= and target= to fit a model, or load= to use a saved one. See --help.")
    if bool(settings.test) != bool(settings.out) or not (settings.test or settings.save):
        raise InputError("Give test= and out= to write predictions, or save= to keep the model. See --help.")


def _checked_paths(settings: Settings) -> dict[str, Path]:
    """Every input exists, and every output can be written and is no other file of this command."""
    paths: dict[str, Path] = {}
    for name in ("train", "test", "load", "checkpoint", "save", "out"):
        if not getattr(settings, name):
            continue
        path = Path(getattr(settings, name)).expanduser()
        if name in ("save", "out"):
            for other, taken in paths.items():
                if path.resolve() == taken.resolve() or (path.exists() and taken.exists() and path.samefile(taken)):
                    raise InputError(f"{name}={path} would overwrite the file given as {other}=. Choose another name.")
            if path.exists() and not path.is_file():
                raise InputError(f"{name}={path} is not a file. Give a file name.")
            if name == "out" and path.suffix.lower() not in OUT_FORMATS:
                raise unknown("format for out=", path.suffix, OUT_FORMATS)
            try:
                tempfile.TemporaryFile(dir=next(each for each in path.absolute().parents if each.exists())).close()
            except OSError as error:
                raise InputError(
                    f"{name}={path} cannot be written ({error.strerror}). Choose another folder."
                ) from error
        elif not path.is_file():
            raise InputError(f"{name}={path}: there is no such file. Check the path.")
        paths[name] = path
    return paths


def _items(text: str | None) -> list[str]:
    """A list written as a,b or [a,b]. Double quotes keep a comma inside an item."""
    text = text or ""
    inner = text[1:-1] if text.startswith("[") and text.endswith("]") else text
    return [item.strip() for item in next(csv.reader([inner], skipinitialspace=True))]


def _quantiles(text: str) -> list[float]:
    if not all(re.fullmatch(r"0?\.\d*[1-9]\d*", item) for item in _items(text)):
        raise InputError(f"quantiles={text} must be numbers between 0 and 1, as in quantiles=0.05,0.95.")
    return sorted({float(item) for item in _items(text)})


def _estimator_arguments(settings: Settings) -> dict[str, Any]:
    """Only what was given, so that the estimators' own defaults hold."""
    given = {
        "mode": settings.model,
        "backbone": settings.backbone,
        "checkpoint": settings.checkpoint,
        "device": settings.device,
        "random_state": settings.seed,
        "recipe": settings.recipe or None,
    }
    arguments: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if settings.seed is not None and not 0 <= settings.seed < 2**32:
        raise InputError(f"seed={settings.seed} must be from 0 to {2**32 - 1}.")
    if settings.retrieval is not None:
        if not re.fullmatch(r"[0-9]+k?|all", settings.retrieval):
            raise InputError(f"retrieval={settings.retrieval} must be a number of rows, such as 5000 or 10k, or all.")
        arguments["retrieval"] = None if settings.retrieval == "all" else int(settings.retrieval.replace("k", "000"))
    return arguments


def _read_test(
    path: Path, options: dict[str, Any], encoder: ColumnEncoder, keep: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows to predict, and the columns that the output starts with."""
    from tabbench.data.amounts import as_text
    from tabbench.data.reader import read_cells, read_options
    from tabbench.data.user_file import column_name, query_features

    reading = read_options(options)
    cells = read_cells(path, reading, wanted=next(iter(encoder.kinds()), None))
    try:
        rows = query_features(cells, reading, encoder)
        copied = cells[list(dict.fromkeys(column_name(cells, name) for name in keep))]
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error
    copied = copied.apply(lambda column: as_text(column) if column.dtype == object else column) if keep else copied
    if cells.index[-1] != len(cells) and not keep:
        logger.warning("%s has empty rows, which get no prediction; the column 'row' numbers the others.", path.name)
        copied = copied.assign(row=cells.index)
    ours = re.compile(r"prediction$|(probability|quantile)_")
    return rows, copied.rename(columns=lambda name: f"test_{name}" if ours.match(name) else name)


def _predictions(model: Any, rows: pd.DataFrame, quantiles: list[float]) -> dict[str, Any]:
    if hasattr(model, "classes_"):
        probabilities = model.predict_proba(rows)
        columns = {f"probability_{name}": each for name, each in zip(model.classes_, probabilities.T, strict=True)}
        return {"prediction": model.classes_[probabilities.argmax(axis=1)], **columns}
    if not hasattr(model, "predict_with_quantiles"):
        return {"prediction": model.predict(rows)}
    values, found = model.predict_with_quantiles(rows, quantiles)
    return {"prediction": values} | {f"quantile_{level}": each for level, each in zip(quantiles, found.T, strict=True)}


def _write(frame: pd.DataFrame, path: Path) -> None:
    if path.suffix.lower() == ".parquet":
        with atomic_path(path) as partial:
            frame.to_parquet(partial, index=False)
    else:
        write_csv(frame, path, "\t" if path.suffix.lower() == ".tsv" else ",")


if __name__ == "__main__":
    run_command(Settings, predict)
