"""Stock NumPyro SVI, for a model that no rule covers or a guide of the user's own."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np
import numpyro
from numpyro import handlers
from numpyro.infer import Predictive, Trace_ELBO, TraceEnum_ELBO
from numpyro.infer.autoguide import AutoNormal
from numpyro.primitives import Messenger

from .batches import Batches
from .messages import Message, OnRows, words_in
from .plan import Plan
from .posterior import Posterior, commonest
from .progress import Checkpoints, leaves, with_leaves
from .sampling.draw import Arrays
from .settings import SVI, progress_bar
from .sites import INPUTS, Model, Survey

_MAX_STEPS, _WINDOW, _DRAWS_FOR_MEANS = 20_000, 200, 32
_ENCODER_SLACK = 150  # times the tolerance: a network goes on gaining for ever, by learning its documents by heart


def run(
    model: Model, survey: Survey, plan: Plan, settings: SVI, seed: int, checkpoints: Checkpoints | None
) -> Posterior:
    if model.guide and settings.guide is None:
        return _run_guided(model, survey, plan, settings, seed, checkpoints)
    # In float32 the stick-breaking transform underflows on a simplex of thousands.
    with jax.enable_x64(True):
        discrete = [name for name, site in survey.sites.items() if site.discrete]
        function, guide, elbo = _assemble(model.function, settings.guide, discrete)
        params, history, converged = _optimise(function, guide, elbo, model, settings, seed, checkpoints)
        rows = np.arange(model.corpus.num_docs)
        draw = partial(_draw, model, OnRows(rows, function), OnRows(rows, guide), params, discrete)
    unknown = [name for name, site in survey.sites.items() if site.unknown]
    inputs = [f"<{side}>" if survey.num_topics else side for side in INPUTS]
    found = [name for name in inputs if survey.num_topics or name in survey.sites]
    draws = draw(_DRAWS_FOR_MEANS, seed, list(dict.fromkeys(survey.drawn + found)))
    means = {name: commonest(value) if name in discrete else value.mean(0) for name, value in draws.items()}
    estimates = {name: means[name] for name in unknown}
    doc_topic, topic_word = (means.get(name) for name in inputs)
    return Posterior(
        survey,
        plan,
        estimates,
        doc_topic,
        topic_word,
        history,
        converged,
        draw,
        derived={name: means[name] for name in survey.derived},
    )


def _run_guided(
    model: Model, survey: Survey, plan: Plan, settings: SVI, seed: int, checkpoints: Checkpoints | None
) -> Posterior:
    """The model carries its guide, which can therefore be run again on new documents and in another process."""
    settings = replace(settings, tolerance=settings.tolerance * _ENCODER_SLACK)
    params, history, converged = _optimise(
        model.function, model.guide, Trace_ELBO(), model, settings, seed, checkpoints
    )
    params = jax.tree.map(np.asarray, params)
    values = Batches(model, survey.drawn).whole(params, None)
    derived = {name: values.pop(name) for name in survey.derived}
    doc_topic, topic_word = ((values | derived).get(side) for side in INPUTS)
    return Posterior(
        survey,
        plan,
        values,
        doc_topic,
        topic_word,
        history,
        converged,
        partial(guided_draws, model, params),
        derived=derived,
        params=params,
    )


def guided_draws(model: Model, params: Arrays, number: int, seed: int, names: list[str]) -> Arrays:
    return Batches(model, names).draw(params, number, seed)


def _assemble(function: Callable[..., Any], guide: Any, discrete: list[str]) -> tuple[Any, Any, Any]:
    guide, elbo = AutoNormal if guide is None else guide, Trace_ELBO()
    if discrete:
        from numpyro.contrib.funsor import config_enumerate  # slow to import

        function, elbo = config_enumerate(function), TraceEnum_ELBO()
    if isinstance(getattr(guide, "func", guide), type):
        guide = guide(handlers.block(handlers.seed(function, 0), hide=discrete) if discrete else function)
    return function, guide, elbo


def _optimise(
    function: Any, guide: Any, elbo: Any, model: Model, settings: SVI, seed: int, checkpoints: Checkpoints | None
) -> tuple[Any, np.ndarray, bool]:
    svi = numpyro.infer.SVI(function, guide, numpyro.optim.ClippedAdam(settings.learning_rate), elbo)
    state = svi.init(jax.random.key(seed), model.corpus, **model.options)
    update = jax.jit(lambda state: svi.stable_update(state, model.corpus, **model.options))
    tokens, history = int(model.corpus.lengths.sum()), []
    if checkpoints and checkpoints.resumed:
        state, history = with_leaves(state, checkpoints.resumed["state"]), checkpoints.resumed["history"]
    with progress_bar(settings.progress, "Fitting") as bar:
        for step in range(len(history) + 1, (settings.max_steps or _MAX_STEPS) + 1):
            state, loss = update(state)
            history.append(-float(loss) / tokens)
            bar.update()
            if step >= 20 and not np.isfinite(history[-20:]).any():
                raise FloatingPointError(
                    f"The ELBO has not been finite since step {step - 19}. Look for a log, root or division at zero "
                    "in the model, or lower the learning rate with tz.SVI(learning_rate=...)."
                )
            if step % _WINDOW == 0 and step >= 3 * _WINDOW:
                levels = np.nanmedian(np.reshape(history[-3 * _WINDOW :], (3, _WINDOW)), 1)
                if levels[-1] - levels[0] < 2 * settings.tolerance:
                    return svi.get_params(state), np.array(history), True
            if checkpoints and checkpoints.due:
                checkpoints.write({"state": leaves(state), "history": history})
    return svi.get_params(state), np.array(history), False


def _draw(
    model: Model, function: Any, guide: Any, params: Any, discrete: list[str], number: int, seed: int, names: list[str]
) -> dict[str, np.ndarray]:
    with jax.enable_x64(True):
        keys, arguments = jax.random.split(jax.random.key(seed), 3), {"params": params, "num_samples": number}

        def predict(key: Any, target: Any, *given: Any, **options: Any) -> dict[str, Any]:
            return Predictive(target, *given, **arguments, **options)(key, model.corpus, **model.options)

        latent = predict(keys[0], guide)
        if discrete:
            latent |= predict(keys[1], function, latent, infer_discrete=True, return_sites=discrete)
        draws = predict(keys[2], _RecordInputs(function), latent, return_sites=names)
    fixed = {name: np.broadcast_to(params[name], (number, *params[name].shape)) for name in names if name in params}
    return {name: fixed[name] if name in fixed else np.asarray(draws[name]) for name in names}


class _RecordInputs(Messenger):
    def process_message(self, message: Message) -> None:
        if message["type"] == "sample" and (words := words_in(message["fn"])):
            for side in INPUTS:
                numpyro.deterministic(f"<{side}>", getattr(words, side))
