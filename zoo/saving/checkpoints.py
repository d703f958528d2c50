"""A file that holds a fit's progress while it runs, and the fit itself once it is done."""

import hashlib
import json
from dataclasses import asdict
from typing import Any

import numpy as np

from topiczoo.inference.progress import Checkpoints, Progress
from topiczoo.inference.sampling.run import Run
from topiczoo.inference.settings import SVI, Sampler
from topiczoo.inference.signature import difference, signature
from topiczoo.inference.sites import Model

from ..destinations import PathLike, atomic, require_writable
from ..result import Fit
from . import container, corpora, fits, functions
from .values import encode


class CheckpointFile:
    def __init__(self, path: PathLike, model: Model, settings: SVI | Sampler, seed: int) -> None:
        self._path, self._model = require_writable(path, overwrite=True), model
        corpus, guide = model.corpus, getattr(settings, "guide", None)
        self._call: dict[str, Any] = {
            "corpus": _digest([corpus.counts, corpus.vocab, corpora.savable(corpus.meta), dict(corpus.links)]),
            "option": _digest(sorted(functions.split_options(model)[1].items())),
            "method": [type(settings).__name__, asdict(fits.plain_settings(settings)), guide is None],
            "seed": seed,
            "model": signature(model),
        }
        self._record = self._own_record() if self._path.exists() else {}

    def finished(self) -> Fit | None:
        return fits.rebuild(self._record, self._model) if "posterior" in self._record else None

    def every(self, seconds: float) -> Checkpoints:
        return Checkpoints(self._write, seconds, self._record.get("progress"))

    def finish(self, fit: Fit) -> None:
        if isinstance(run := fit._engine, Run) and run.draws < run.settings.draws:
            return  # cut short by Ctrl-C
        with atomic(self._path) as temporary:
            fits.write(fit, temporary, texts=True, call=self._call)

    def _write(self, progress: Progress) -> None:
        with atomic(self._path) as temporary:
            container.write(temporary, {"call": self._call, "progress": progress}, {})

    def _own_record(self) -> dict[str, Any]:
        record = container.read(self._path)
        if "call" not in record:
            raise FileExistsError(f"{self._path} is a saved fit, not a checkpoint. Choose another name.")
        for part, own in self._call.items():
            if difference(record["call"][part], own) if part == "model" else record["call"][part] != own:
                raise ValueError(
                    f"{self._path} is the checkpoint of a fit with another {part}. Repeat that call exactly to resume "
                    "it; to start afresh, choose another name or delete the file."
                )
        return record


def _digest(values: Any) -> str:
    return _hashed(json.dumps(encode(values, lambda array: _hashed(np.ascontiguousarray(array)))).encode())


def _hashed(data: Any) -> str:
    return hashlib.sha256(data).hexdigest()
