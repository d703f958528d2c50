"""A fit in words."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from topiczoo.inference.posterior import Posterior

from .diagnostics import QUESTIONS, caveats

if TYPE_CHECKING:
    from .result import Fit

_COLUMNS = 12


def summarise(fit: Fit, topics: int | None, words: int) -> str:
    lines, posterior = heading(fit), fit._posterior
    if posterior.topic_word is not None and posterior.doc_topic is not None:
        sizes, names, live = fit.topic_sizes, fit.topic_names, fit._live
        lines.append("topic  share  words")
        for topic, row in enumerate(fit.top_words(words).to_numpy()[:topics]):
            name = f"{names[topic]}: " * (names[topic] != fit._word_names[topic])
            lines.append(f"{topic:5}  {sizes[topic]:5.1%}  {name}{' '.join(row) if live[topic] else '(unused)'}")
        if topics is not None and len(sizes) > topics:
            lines.append(f"  ...  and {len(sizes) - topics} more: see top_words()")
    roots = [name for name, site in posterior.survey.sites.items() if site.cholesky]  # easily taken for correlations
    if topics is None and len((table := _by_topic(fit.estimates.drop_vars(roots))).columns):
        lines += ["", table.to_string(float_format="{:.3g}".format)]
    return "\n".join(lines)


def heading(fit: Fit) -> list[str]:
    """What was fitted to what, how that went, and the estimates that are single numbers."""
    model, posterior = fit._model, fit._posterior
    options = ", ".join(f"{name}={_brief(value)}" for name, value in model.options.items())
    lines = [f"Fit of {model_name(model.function)}({options}) to {fit.corpus!r}", *_method(fit, posterior)]
    if small := [f"{name} = {value:.3g}" for name, value in posterior.estimates.items() if not value.shape]:
        lines.append(f"Estimates: {', '.join(small)}")
    return lines


def model_signature(model: Callable[..., Any]) -> inspect.Signature:
    """Annotations stay unevaluated: they may name what is imported only for a type checker."""
    return inspect.signature(model, annotation_format=Format.FORWARDREF)


def model_name(model: Callable[..., Any]) -> str:
    return getattr(getattr(model, "func", model), "__name__", "model")


def _method(fit: Fit, posterior: Posterior) -> list[str]:
    if not (sampling := posterior.sampling):
        name = "SVI" if fit.plan.fast else "Stock NumPyro SVI"
        outcome = "converged in" if fit.converged else "did NOT converge in"
        return [f"{name} {outcome} {len(posterior.history)} steps, {fit.seconds:.1f} s"]
    chains, draws = sampling.samples.stats["log_likelihood"].shape
    outcome = "no problem found" if fit.converged else "NOT converged: see diagnose()"
    return [
        f"{type(sampling.settings).__name__}, {chains} chain(s) of {draws} draws, {fit.seconds:.1f} s; {outcome}",
        QUESTIONS[sampling.settings.start],
        *caveats(posterior),
    ]


def _by_topic(estimates: xr.Dataset) -> pd.DataFrame:
    """The estimates that have a few values for each topic, such as regression coefficients."""
    columns = {}
    for name, values in estimates.items():
        if values.dims == ("topic",):
            columns[name] = values.to_pandas()
        elif values.ndim == 2 and "topic" in values.dims and not {"doc", "word"} & set(values.dims):
            table = values.transpose("topic", ...).to_pandas()
            if table.shape[1] <= _COLUMNS:
                columns |= {f"{name}[{label}]": column for label, column in table.items()}
    return pd.DataFrame(columns)


def _brief(value: Any) -> str:
    text = " ".join(repr(value).split())
    return text if len(text) <= 60 else f"<{type(value).__name__}>"
