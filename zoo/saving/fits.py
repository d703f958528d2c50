"""A whole fit, to a file and back."""

from collections.abc import Collection
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import xarray as xr

from topiczoo.inference.settings import SVI
from topiczoo.inference.sites import INPUTS, Model
from topiczoo.models.text import Tokenizer

from .. import export
from ..destinations import PathLike
from ..result import Fit
from ..uncertainty import Paused
from . import container, corpora, functions, posteriors
from .container import File


def load(
    path: PathLike,
    model: functions.Function | None = None,
    tokenizer: Tokenizer | None = None,
    formulas: Collection[str] = (),
) -> Fit:
    """Open a saved fit. No code in the file is ever run, so pass in again a `model` or `tokenizer` of your own.

    A saved formula may call only well-known functions, unless you list it in `formulas`.
    """
    if (path := Path(path).expanduser()).is_dir():
        raise IsADirectoryError(
            f"{path} is a folder, and a saved fit is one file. If it is a stored corpus, fit it first: with "
            "tz.read and tz.fit, or with `topiczoo fit`."
        )
    record = container.read(path)
    if "posterior" not in record:
        raise ValueError(f"{path} is the checkpoint of an unfinished fit. Repeat the call that wrote it, to finish.")
    with container.damage_reported(path):
        corpus = corpora.rebuild(record["corpus"], tokenizer)
        posteriors.check(record["posterior"], corpus)
    vouched = [formulas] if isinstance(formulas, str) else list(formulas)
    return rebuild(record, functions.rebuild(record["model"], corpus, model, vouched))


def write(fit: Fit, file: File, texts: bool, **extras: Any) -> None:
    engine, model = fit._engine, functions.describe(fit._model)
    record = {
        "corpus": corpora.describe(fit.corpus, texts),
        "model": model,
        "posterior": posteriors.describe(fit._posterior, built_in=model["signature"] is None),
        "settings": plain_settings(engine if isinstance(engine, SVI) else engine.settings),
        "progress": None if isinstance(engine, SVI) else engine.progress(),
        "own_guide": fit._own_guide,
        "seed": fit._seed,
        "seconds": fit.seconds,
        "validation": fit.validation,
        "topic_names": [[topic, name] for topic, name in fit._given_names.items()],
    }
    container.write(file, record | extras, _groups(fit))


def rebuild(record: dict[str, Any], model: Model) -> Fit:
    settings, posterior = record["settings"], posteriors.rebuild(record["posterior"], model)
    engine = settings if isinstance(settings, SVI) else Paused(settings, record["progress"])
    fit = Fit(model, posterior, engine, record["seed"], record["seconds"])
    fit.validation, fit._own_guide = record["validation"], record["own_guide"]
    fit._given_names = {int(topic): str(name) for topic, name in record["topic_names"]}
    return fit


def plain_settings(settings: Any) -> Any:
    """Without the guide, which is code, and without what has no effect on the result."""
    unsaved = ["progress", "guide", "validation"] if isinstance(settings, SVI) else ["progress"]
    return replace(settings, **dict.fromkeys(unsaved))


def reduced(fit: Fit) -> tuple[Any, ...]:
    """For pickle, which is trusted with the functions that the saved form leaves out."""
    write(fit, file := BytesIO(), texts=True)
    tokenizer = fit.corpus.preprocessing and fit.corpus.preprocessing.tokenizer
    return _unpickled, (file.getvalue(), fit._model.function, fit._model.options, tokenizer)


def _unpickled(saved: bytes, function: functions.Function, options: dict[str, Any], tokenizer: Any) -> Fit:
    record = container.read(BytesIO(saved))
    return rebuild(record, Model(function, corpora.rebuild(record["corpus"], tokenizer), options))


def _groups(fit: Fit) -> dict[str, xr.Dataset]:
    """What xarray and ArviZ show of the file."""
    posterior = fit._posterior
    topics = xr.Dataset({side: getattr(fit, side) for side in INPUTS if getattr(posterior, side) is not None})
    groups = {"topics": topics, "estimates": fit.estimates}
    return groups | (
        export.sampled_groups(posterior, posterior.sampling, fit.corpus, None) if posterior.sampling else {}
    )
