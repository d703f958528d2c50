"""The front door."""

import inspect
from collections.abc import Callable
from typing import Any

from topiczoo.inference.settings import SVI, Sampler, method_settings, require_whole
from topiczoo.inference.sites import Model
from topiczoo.models.corpus import Corpus

from .result import Fit, sampled_fit, variational_fit, warn_of_empty_documents
from .summaries import model_name

MAX_TOPICS = 10_000


def fit(
    model: Callable[..., Any], corpus: Corpus, *, method: SVI | Sampler | str = "svi", seed: int = 0, **options: Any
) -> Fit:
    """Fit a model function to a corpus. Other keywords, such as `num_topics`, go to the model."""
    bound, settings, seed = bind(model, corpus, seed, options), method_settings(method), int(seed)
    # Without words, a sampler gives the prior.
    if not corpus.observed or (isinstance(settings, SVI) and not corpus.counts.nnz):
        raise ValueError("The corpus has no words to fit: its counts are all zero, or hidden by without_observations.")
    result = variational_fit(bound, settings, seed) if isinstance(settings, SVI) else sampled_fit(bound, settings, seed)
    warn_of_empty_documents(corpus)
    return result


def bind(model: Callable[..., Any], corpus: Corpus, seed: int, options: dict[str, Any]) -> Model:
    if not callable(model):
        raise TypeError(f"The model must be a function such as tz.models.lda, not a {type(model).__name__}.")
    if not isinstance(corpus, Corpus):
        raise TypeError(f"Expected a Corpus, not a {type(corpus).__name__}. Build one with tz.Corpus or tz.read.")
    try:
        inspect.signature(model).bind(corpus, **options)
    except TypeError as error:
        known = ", ".join(list(inspect.signature(model).parameters)[1:])
        raise TypeError(
            f"{model_name(model)}: {error}. Its options are: {known}. The fit's own settings go in "
            "method=tz.SVI(...) or tz.MCMC(...)."
        ) from None
    require_whole("seed", seed, 0, 2**63 - 1)
    require_whole("num_topics", options.get("num_topics", 1), 1, MAX_TOPICS)
    return Model(model, corpus.snapshot(), options)
