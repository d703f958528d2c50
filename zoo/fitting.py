"""The front door."""

import time
from collections.abc import Callable, Collection
from dataclasses import replace
from numbers import Real
from typing import Any

import pandas as pd

from topiczoo.inference import team
from topiczoo.inference.course import Job
from topiczoo.inference.posterior import Posterior
from topiczoo.inference.progress import Checkpoints
from topiczoo.inference.sampling.launch import launch
from topiczoo.inference.settings import SVI, Sampler, method_settings, require_whole
from topiczoo.inference.sites import Model
from topiczoo.inference.surveying import survey
from topiczoo.inference.svi import run_svi
from topiczoo.models.alerts import warn
from topiczoo.models.corpus import Corpus

from . import __version__
from .destinations import PathLike
from .evaluation.splits import Fold
from .prediction import warn_of_empty_documents
from .result import Fit
from .saving.checkpoints import CheckpointFile, described_call, first_disagreement
from .summaries import model_name, model_signature
from .uncertainty import warn_unless_mixed

MAX_TOPICS = 10_000


def fit(
    model: Callable[..., Any],
    corpus: Corpus,
    *,
    method: SVI | Sampler | str = "svi",
    seed: int = 0,
    checkpoint: PathLike | None = None,
    checkpoint_seconds: float = 60,
    **options: Any,
) -> Fit:
    """Fit a model function to a corpus. Other keywords, such as `num_topics`, go to the model.

    With `checkpoint`, progress goes to that file every `checkpoint_seconds`, and the same call resumes from it.
    """
    bound, settings, seed = bind(model, corpus, seed, options), method_settings(method), int(seed)
    # Without words, a sampler gives the prior.
    if not corpus.observed or (isinstance(settings, SVI) and not corpus.counts.nnz):
        raise ValueError("The corpus has no words to fit: its counts are all zero, or hidden by without_observations.")
    if not (isinstance(checkpoint_seconds, Real) and checkpoint_seconds >= 0):
        raise ValueError(f"checkpoint_seconds must be a number, 0 or more, not {checkpoint_seconds!r}.")
    if isinstance(settings, SVI) and settings.distributed:
        with team.together() as own:
            # The fit keeps these settings, and whatever uses them later must not wait for the others.
            settings = replace(settings, distributed=False, progress=False if own.rank else settings.progress)
            _require_one_call(bound, settings, seed, checkpoint)
            result = _checkpointed_fit(bound, settings, seed, checkpoint, checkpoint_seconds)
    else:
        result = _checkpointed_fit(bound, settings, seed, checkpoint, checkpoint_seconds)
    warn_of_empty_documents(corpus)
    if result._posterior.survey.truncated and len(result.used_topics) == len(result.topic_word):
        warn(
            f"All {len(result.topic_word)} topics are in use, so the truncation binds: the data may want more. Raise "
            "num_topics."
        )
    return result


def _require_one_call(model: Model, settings: SVI, seed: int, checkpoint: PathLike | None) -> None:
    """Processes that differ would exchange tables that do not match, or wait for each other for ever."""
    call, found = described_call(model, settings, seed), survey(model)
    parts = {
        "version of topiczoo": __version__,
        "corpus": call["corpus"],
        "set of model options": call["option"],
        "model": [model_name(model.function), {name: list(site.shape) for name, site in found.sites.items()}],
        "method": [call["method"], settings.chosen_kernel, settings.validation is None],
        "seed": seed,
        "checkpoint": checkpoint is None,
    }
    if odd := first_disagreement(parts):
        raise ValueError(
            f"Process {odd[0]} has another {odd[1]} than process 0. Every process must make the same call, with the "
            "whole corpus in the same order: the fit shares out the documents itself."
        )


def _checkpointed_fit(model: Model, settings: SVI | Sampler, seed: int, path: PathLike | None, seconds: float) -> Fit:
    file = None if path is None else CheckpointFile(path, model, settings, seed)
    if file and (result := file.finished()) is not None:
        return result
    checkpoints = file.every(seconds) if file else None
    if isinstance(settings, SVI):
        result = variational_fit(model, settings, seed, checkpoints)
    else:
        result = sampled_fit(model, settings, seed, checkpoints=checkpoints)
    if file:
        file.finish(result)
    return result


def variational_fit(
    model: Model, settings: SVI, seed: int, checkpoints: Checkpoints | None, earlier: Posterior | None = None
) -> Fit:
    started, perplexities = time.perf_counter(), {}
    if not isinstance(settings.validation, Corpus | Fold | Collection | None):
        raise TypeError(f"validation must be a Corpus of held-out documents, not {settings.validation!r}.")

    def watch(posterior: Posterior) -> None:
        with team.alone():
            score = Fit(model, posterior, settings, seed, 0).score(settings.validation)
        perplexities[len(posterior.history)] = score.perplexity

    posterior = run_svi(
        Job(model, settings, seed, None if settings.validation is None else watch, checkpoints, earlier)
    )
    if settings.validation is not None:
        watch(posterior)
    result = Fit(model, posterior, settings, seed, time.perf_counter() - started)
    result.validation = pd.Series(perplexities, name="perplexity", dtype=float).rename_axis("step")
    return result


def sampled_fit(
    model: Model, settings: Sampler, seed: int, fitted: Posterior | None = None, checkpoints: Checkpoints | None = None
) -> Fit:
    started = time.perf_counter()
    run = launch(model, settings, seed, fitted, checkpoints.resumed if checkpoints else None)
    result = Fit(model, run.sample(settings.draws - run.draws, checkpoints), run, seed, time.perf_counter() - started)
    warn_unless_mixed(result)
    return result


def bind(model: Callable[..., Any], corpus: Corpus, seed: int, options: dict[str, Any]) -> Model:
    if not callable(model):
        raise TypeError(f"The model must be a function such as tz.models.lda, not a {type(model).__name__}.")
    if not isinstance(corpus, Corpus):
        raise TypeError(f"Expected a Corpus, not a {type(corpus).__name__}. Build one with tz.Corpus or tz.read.")
    try:
        model_signature(model).bind(corpus, **options)
    except TypeError as error:
        known = ", ".join(list(model_signature(model).parameters)[1:])
        raise TypeError(
            f"{model_name(model)}: {error}. Its options are: {known}. The fit's own settings go in "
            "method=tz.SVI(...) or tz.MCMC(...)."
        ) from None
    require_whole("seed", seed, 0, 2**63 - 1)
    require_whole("num_topics", options.get("num_topics", 1), 1, MAX_TOPICS)
    return Model(model, corpus.snapshot(), options)
