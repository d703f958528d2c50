"""The front door."""

import inspect
import time
from collections.abc import Callable
from numbers import Integral
from typing import Any

from topiczoo.inference.settings import SVI
from topiczoo.inference.sites import Model
from topiczoo.inference.svi import run_svi
from topiczoo.models.corpus import Corpus

from .result import Fit, model_name, warn_of_empty_documents

MAX_TOPICS = 10_000


def fit(model: Callable[..., Any], corpus: Corpus, *, method: SVI | str = "svi", seed: int = 0, **options: Any) -> Fit:
    """Fit a model function to a corpus. Other keywords, such as `num_topics`, go to the model."""
    started = time.perf_counter()
    if not callable(model):
        raise TypeError(f"The model must be a function such as tz.models.lda, not a {type(model).__name__}.")
    if not isinstance(corpus, Corpus):
        raise TypeError(f"Expected a Corpus, not a {type(corpus).__name__}. Build one with tz.Corpus or tz.read.")
    settings = SVI() if method == "svi" else method
    if not isinstance(settings, SVI):
        raise ValueError(f"method must be 'svi' or tz.SVI(...), not {method!r}.")
    try:
        inspect.signature(model).bind(corpus, **options)
    except TypeError as error:
        known = ", ".join(list(inspect.signature(model).parameters)[1:])
        raise TypeError(
            f"{model_name(model)}: {error}. Its options are: {known}. The fit's own settings go in method=tz.SVI(...)."
        ) from None
    _require_whole("seed", seed, 0, 2**63 - 1)
    _require_whole("num_topics", options.get("num_topics", 1), 1, MAX_TOPICS)
    if not corpus.observed or not corpus.counts.nnz:
        raise ValueError("The corpus has no words to fit: its counts are all zero, or hidden by without_observations.")
    bound = Model(model, corpus.snapshot(), options)
    posterior = run_svi(bound, settings, int(seed))
    warn_of_empty_documents(corpus)
    return Fit(bound, posterior, settings, time.perf_counter() - started)


def _require_whole(name: str, value: Any, least: int, most: int) -> None:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise ValueError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
