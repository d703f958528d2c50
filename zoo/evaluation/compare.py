"""Fit several models to the same training data, and score them on the same tokens."""

import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from topiczoo.inference.settings import SVI, Sampler, method_settings, progress_bar, require_whole
from topiczoo.models.alerts import warn
from topiczoo.models.corpus import Corpus

from ..fitting import MAX_TOPICS, fit
from ..result import Fit
from ..summaries import model_name, model_signature
from . import splits
from .comparison import Comparison, Entry, Trial
from .external import External
from .scoring import Score

Candidate = Callable[..., Any] | External


def compare(
    models: Mapping[str, Candidate] | Iterable[Candidate] | Candidate,
    corpus: Corpus,
    num_topics: int | Iterable[int] = 20,
    *,
    repeats: int = 3,
    method: SVI | Sampler | str = "svi",
    split: splits.Split | None = None,
    seed: int = 0,
    track: bool = False,
    **options: Any,
) -> Comparison:
    """Compare models, and numbers of topics, on held-out likelihood. Give a model its options with `functools.partial`.

    Each is fitted with `repeats` seeds to every fold of `split`: by default 80% of the documents.
    `track` also scores the held-out documents as each SVI fit goes, for `plot_progress`.
    """
    if options:
        raise TypeError(
            f"compare has no option {min(options)!r}. Give it to a model: partial(model, {min(options)}=...)."
        )
    named, settings, split = _named(models), method_settings(method), split or splits.documents()
    several = isinstance(num_topics, Iterable)
    sizes: list[Any] = list(dict.fromkeys(num_topics)) if isinstance(num_topics, Iterable) else [num_topics]
    if not sizes:
        raise ValueError("num_topics is an empty list. Give one number or more.")
    for size in sizes:
        require_whole("num_topics", size, 1, MAX_TOPICS)
    require_whole("repeats", repeats, 1)
    require_whole("seed", seed, 0, 2**62)
    if not isinstance(corpus, Corpus) or not isinstance(split, splits.Split):
        raise TypeError("compare needs a Corpus, and a split such as tz.splits.folds(5), with its brackets.")
    folds = split(corpus, seed)
    if track and not (isinstance(settings, SVI) and folds[0].test):
        raise ValueError("track needs method='svi', and a split that holds out documents.")
    jobs = [(name, model, size) for name, model in named.items() for size in _sizes(model, sizes)]
    entries, errors, said = [], {}, set[str]()
    with progress_bar(settings.progress, "Comparing", len(jobs) * repeats * len(folds)) as bar:
        for name, model, size in jobs:
            try:
                trials = []
                for repeat in range(repeats):
                    with warnings.catch_warnings(record=True) as caught:
                        warnings.simplefilter("always")
                        trials.append(_trial(model, size, folds, settings, seed + repeat, track))
                    _pass_on(caught, name, said)
                    bar.update(len(folds))
                entries.append(Entry(name, size or len(trials[0].fits[0].topic_word), trials))
            except Exception as error:  # whatever one model does, the others' results are kept
                errors[(name, size) if several else name] = error
            except KeyboardInterrupt:
                if not entries:
                    raise
                warn(f"Interrupted: {len(entries)} of {len(jobs)} models are compared.")
                break
    if not entries:
        raise next(iter(errors.values()))
    for key, failure in errors.items():
        warn(f"{key} failed, and is left out: {failure}")
    return Comparison(entries, errors, several, str(split))


def _trial(
    model: Candidate,
    size: int | None,
    folds: list[splits.Fold],
    settings: SVI | Sampler,
    seed: int,
    track: bool,
) -> Trial:
    """One seed of one model, on every fold."""
    fits, scores, responses, seconds = [], [], [], 0.0
    for fold in folds:
        started, own = time.perf_counter(), replace(settings, progress=False)
        if track and isinstance(own, SVI):
            own = replace(own, validation=fold)
        if isinstance(model, External):
            assert size
            fitted = fit(model.model(fold.train, size, seed), fold.train, method=own, seed=seed)
        else:
            options: dict[str, Any] = {"num_topics": size} if size else {}
            fitted = fit(model, fold.train, method=own, seed=seed, **options)
        seconds += time.perf_counter() - started
        fits.append(fitted)
        scores.append(fitted.score(fold))
        responses += [_responses(fitted, fold.test)] if fold.test else []
    log_likelihood, tokens = (
        pd.concat([getattr(each, name) for each in scores]) for name in ("log_likelihood", "tokens")
    )
    if not np.isfinite(log_likelihood).all():
        raise FloatingPointError("It gives some held-out words no probability, so its perplexity is infinite.")
    score = Score(log_likelihood, tokens, sum(each.unknown_tokens for each in scores))
    npmi = float(np.mean([each.coherence().mean() for each in fits]))
    return Trial(fits, score, npmi, seconds / len(folds), _response_scores(responses))


def _responses(fitted: Fit, test: Corpus) -> dict[str, pd.DataFrame]:
    """Each response beside its prediction, which is made from the words and never sees it."""
    found = {}
    for name in set(fitted.responses) & set(test.meta.columns):
        predicted = fitted.predict(test, name)
        if "label" not in predicted and not _observes_its_column(fitted, name):
            warn(f"The response {name!r} is not scored: the model observes other values than its column's.")
            continue
        if "label" in predicted:
            truth, guess = test.meta[name].mask(test.meta[name].isin(["", " "])).to_numpy(), predicted["label"]
        else:
            truth, guess = test.column(name, missing_ok=True), predicted["mean"]
        found[name] = pd.DataFrame({"truth": truth, guess.name: guess.to_numpy()}).dropna()
    return found


def _observes_its_column(fitted: Fit, name: str) -> bool:
    column = fitted.corpus.column(name, missing_ok=True)
    return np.allclose(fitted._posterior.survey.observed(name)[~np.isnan(column)], column[~np.isnan(column)], 1e-4)


def _response_scores(by_fold: list[dict[str, pd.DataFrame]]) -> dict[str, float]:
    scores = {}
    for name in sorted(by_fold[0]) if by_fold else []:
        pairs = pd.concat([each[name] for each in by_fold])
        if "label" in pairs:
            scores[f"{name}_accuracy"] = (pairs["truth"] == pairs["label"]).mean()
        elif pairs["truth"].nunique() > 1:
            scores[f"{name}_r2"] = 1 - ((pairs["truth"] - pairs["mean"]) ** 2).mean() / pairs["truth"].var(ddof=0)
    return scores


def _named(models: Any) -> dict[str, Candidate]:
    if not isinstance(models, Mapping):
        listed = list(models) if isinstance(models, Iterable) and not isinstance(models, str) else [models]
        models = {model_name(model): model for model in listed}
        if len(models) < len(listed):
            raise ValueError("Two models have the same name. Pass a dict, as in {'short': ..., 'long': ...}.")
    if not models:
        raise ValueError("There are no models to compare. Pass some, as in {'lda': tz.models.lda}.")
    for name, model in models.items():
        if not (callable(model) or isinstance(model, External)):
            raise TypeError(
                f"Model {name!r} must be a function such as tz.models.lda, not a {type(model).__name__}. Wrap a matrix "
                "of topics in tz.given_topics."
            )
    return dict(models)


def _sizes(model: Candidate, sizes: list[int]) -> list[int | None]:
    """A model that takes no number of topics, or was given one, is fitted as it is."""
    if isinstance(model, External):
        return [*sizes]
    parameters = model_signature(model).parameters
    takes = "num_topics" in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return [*sizes] if takes and not isinstance(getattr(model, "keywords", {}).get("num_topics"), Integral) else [None]


def _pass_on(caught: list[warnings.WarningMessage], name: str, said: set[str]) -> None:
    """Each warning once, with the model that first gave it."""
    for each in caught:
        if str(each.message) not in said:
            said.add(str(each.message))
            warn(f"{name}: {each.message}", each.category)
