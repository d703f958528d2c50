"""A file that holds a fit's progress while it runs, and the fit itself once it is done.

In a team of processes, all read it and only process 0 writes it.
"""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from topiczoo.inference import team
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
        self._model, self._writes = model, team.current().rank == 0
        self._path = require_writable(path, overwrite=True) if self._writes else Path(path).expanduser()
        self._call = described_call(model, settings, seed) | {"model": signature(model)}
        if team.current().size > 1:
            self._require_one_file()
        self._record = self._own_record() if self._path.exists() else {}

    def finished(self) -> Fit | None:
        return fits.rebuild(self._record, self._model) if "posterior" in self._record else None

    def every(self, seconds: float) -> Checkpoints:
        return _SharedClock(self._write, seconds, self._record.get("progress"))

    def finish(self, fit: Fit) -> None:
        if isinstance(run := fit._engine, Run) and run.draws < run.settings.draws:
            return  # cut short by Ctrl-C
        if self._writes:
            with atomic(self._path) as temporary:
                fits.write(fit, temporary, texts=True, call=self._call)

    def _write(self, progress: Progress) -> None:
        if self._writes:
            with atomic(self._path) as temporary:
                container.write(temporary, {"call": self._call, "progress": progress}, {})

    def _require_one_file(self) -> None:
        contents = None
        if self._path.is_file():
            with self._path.open("rb") as file:
                contents = hashlib.file_digest(file, "sha256").hexdigest()
        if odd := first_disagreement({"file": contents}):
            raise FileNotFoundError(
                f"Process {odd[0]} does not see the same checkpoint at {self._path} as process 0. Put it on a file "
                "system that all share, or copy process 0's to every machine; to start afresh, delete every copy."
            )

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


class _SharedClock(Checkpoints):
    @property
    def due(self) -> bool:
        return bool(team.current().first(np.asarray(super().due)))


def described_call(model: Model, settings: SVI | Sampler, seed: int) -> dict[str, Any]:
    """What decides a fit's result, but for the model's code. The number of processes does not."""
    corpus, method = model.corpus, asdict(fits.plain_settings(settings))
    counts = corpus.stored.fingerprint if corpus.stored else corpus.counts
    method.pop("distributed", None)
    if method["start"] == SVI.start:  # files of format 1 may lack this setting
        del method["start"]
    # Read through their map, stored counts would all become resident.
    counts = list(map(_digest, corpus.stored.blocks())) if corpus.stored else corpus.counts
    return {
        "corpus": _digest([counts, corpus.vocab, corpora.savable(corpus.meta), dict(corpus.links)]),
        "option": _digest(sorted(functions.split_options(model)[1].items())),
        "method": [type(settings).__name__, method, getattr(settings, "guide", None) is None],
        "seed": seed,
    }


def first_disagreement(parts: dict[str, Any]) -> tuple[int, str] | None:
    """The first process of the team whose parts are not process 0's, and the name of the part. All get one answer."""
    own = np.array([[int(_digest(part)[:16], 16) for part in parts.values()]], np.uint64)
    table = team.current().joined(own, np.arange(team.current().size + 1))
    return next(((int(rank), list(parts)[part]) for rank, part in np.argwhere(table != table[0])), None)


def _digest(values: Any) -> str:
    return _hashed(json.dumps(encode(values, lambda array: _hashed(np.ascontiguousarray(array)))).encode())


def _hashed(data: Any) -> str:
    return hashlib.sha256(data).hexdigest()
