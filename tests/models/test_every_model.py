"""The contract that every model keeps. A new model adds a row."""

from functools import cache, partial

import jax
import numpy as np
import numpyro
import pytest
from numpyro.infer import MCMC, NUTS, Trace_ELBO
from numpyro.infer.autoguide import AutoNormal
from planted import combined, full_corpus, match

import topiczoo as tz

PRIORS = {"eta", "topic_word", "alpha", "doc_topic"}
RESPONSE, WEIGHTS = {"rating_coefficients", "rating_noise"}, {"weights", "weight_scale"}
MODELS = {  # the model, its sampled sites, its parameters
    "lda": (tz.models.lda, PRIORS, set()),
    "plsi": (tz.models.plsi, set(), {"own_words", "own_topics"}),
    "slda": (partial(tz.models.slda, response="rating"), PRIORS | RESPONSE, set()),
    "dmr": (partial(tz.models.dmr, formula="party + bs(year, df=4)"), PRIORS | WEIGHTS, set()),
    "mrf": (partial(tz.models.mrf, graph="cites"), PRIORS, {"cites_strength"}),
    "combined": (combined, PRIORS | RESPONSE | WEIGHTS, {"cites_strength"}),
}
CORPUS = full_corpus(400)
TRAIN, TEST = CORPUS[:300], CORPUS[300:]
TINY = full_corpus(12, 10)

every_model = pytest.mark.parametrize("name", MODELS)


@cache
def fitted(name):
    return tz.fit(MODELS[name][0], TRAIN, num_topics=4)


def test_every_built_in_model_has_a_row():
    assert set(tz.models.__all__) <= set(MODELS)


@every_model
def test_takes_the_fast_path_and_finds_the_planted_topics(name):
    fit = fitted(name)
    assert fit.plan.fast
    assert fit.converged
    assert match(fit)[1] < 0.13
    assert (fit.topic_word.dims, fit.doc_topic.dims) == (("topic", "word"), ("doc", "topic"))
    np.testing.assert_allclose(fit.doc_topic.sum("topic"), np.ones(300))
    np.testing.assert_allclose(fit.topic_word.sum("word"), np.ones(4))


@every_model
def test_scores_add_up_over_batches_and_beat_one_topic(name):
    together, first, rest = (fitted(name).score(part) for part in (TEST, TEST[:10], TEST[10:]))
    assert 10 < together.perplexity < 18
    np.testing.assert_allclose([*first.log_likelihood, *rest.log_likelihood], together.log_likelihood, rtol=1e-4)


@every_model
def test_draws_of_every_site_are_labelled_approximate(name):
    _, sampled, params = MODELS[name]
    draws = fitted(name).draws(40)
    assert set(draws) == set(fitted(name).estimates) == sampled | params
    assert "Approximate" in draws.attrs["approximate"]
    assert all((draws[site].std("draw") > 0).any() for site in sampled)
    assert all((draws[site] == draws[site][0]).all() for site in params)
    if "doc_topic" in sampled:
        np.testing.assert_allclose(draws["doc_topic"].mean("draw"), fitted(name).doc_topic, atol=0.07)


@every_model
@pytest.mark.filterwarnings("ignore::topiczoo.ConvergenceWarning")
def test_sampling_from_the_fit_keeps_its_topics_and_predicts_as_well(name):
    svi, (_, sampled, params) = fitted(name), MODELS[name]
    fit = svi.sample(tz.MCMC(chains=2, warmup=40, draws=40, sweeps=1))
    assert set(fit.estimates) == sampled | params
    assert np.abs(fit.topic_word - svi.topic_word).sum("word").max() / 2 < 0.08
    assert fit.score(TEST).perplexity == pytest.approx(svi.score(TEST).perplexity, rel=0.05)
    tree = fit.to_arviz()
    held = set(tree["constant_data"].data_vars) if "constant_data" in tree else set()
    assert all((tree["posterior"][site].std("draw") > 0).all() for site in (sampled | params) - held)
    assert ("flat prior" in fit.summary()) == bool(params - held)


@pytest.mark.slow
@every_model
def test_runs_under_stock_svi(name):
    model, sampled, params = MODELS[name]
    guide = AutoNormal(model) if sampled else lambda *_: None
    svi = numpyro.infer.SVI(model, guide, numpyro.optim.Adam(0.05), Trace_ELBO())
    result = svi.run(jax.random.key(0), 200, TINY, 3, progress_bar=False)
    assert np.median(result.losses[-20:]) < result.losses[0] - 10
    assert {key for key in result.params if not key.endswith("_scale") or key == "weight_scale"} == params | {
        f"{site}_auto_loc" for site in sampled
    }


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, (_, sampled, _) in MODELS.items() if sampled])
def test_runs_under_stock_nuts(name):
    model, sampled, _ = MODELS[name]
    mcmc = MCMC(NUTS(model, max_tree_depth=5), num_warmup=40, num_samples=20, progress_bar=False)
    mcmc.run(jax.random.key(0), TINY, 3)
    draws = mcmc.get_samples()
    assert set(draws) == sampled
    assert all(np.isfinite(value).all() and value.std(0).max() > 0 for value in draws.values())
