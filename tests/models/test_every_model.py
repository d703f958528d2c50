"""The contract that every model keeps."""

import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import numpyro
import pytest
from catalogue import CORPUS, MODELS, TEST, fitted
from numpyro.infer import MCMC, NUTS, Trace_ELBO
from numpyro.infer.autoguide import AutoNormal
from planted import match

import topiczoo as tz

pytestmark = pytest.mark.filterwarnings("ignore:All 4 topics are in use")
ROOT, TINY = Path(__file__).parents[2], tz.testing.example_corpus(40, 4)
BENT = {"labeled", "mixture", "seeded"}  # away from the truth: by one topic to a document, or by the seeds' boost
NARROW = {"author_topic", "labeled", "nmf"}  # by authors alone, by blurred topics, or by words with no probability
every_model = pytest.mark.parametrize("name", MODELS)


def sites(name, kind):
    trace = numpyro.handlers.trace(numpyro.handlers.seed(MODELS[name], 0)).get_trace(TINY, 4)
    return {key for key, site in trace.items() if site["type"] == kind and not site.get("is_observed")}


def test_every_built_in_model_has_a_row():
    assert set(tz.models.__all__) <= set(MODELS)


@every_model
def test_finds_the_planted_topics_and_scores_alike_in_any_batch(name):
    fit = fitted(name)
    assert (fit.plan.fast, fit.converged) == (name != "prodlda", True)
    assert match(fit)[1] < (0.2 if name in BENT else 0.13)
    assert (fit.topic_word.dims, fit.doc_topic.dims) == (("topic", "word"), ("doc", "topic"))
    np.testing.assert_allclose(fit.doc_topic.sum("topic"), np.ones(300), rtol=1e-6)
    np.testing.assert_allclose(fit.topic_word.sum("word"), np.ones(4), rtol=1e-6)
    together, few = fit.score(TEST), fit.score(TEST[:10])
    assert 10 < together.perplexity < (26 if name in NARROW else 18)
    np.testing.assert_allclose(few.log_likelihood, together.log_likelihood[:10], rtol=1e-4)


@every_model
def test_the_catalogue_shows_the_diagram_that_the_function_gives(name):
    if name != "combined":
        assert tz.diagram(MODELS[name], CORPUS[:50], num_topics=4) in (ROOT / "docs" / "models.md").read_text("utf-8")


@pytest.mark.parametrize("name", ["plsi", "combined", "ctm", pytest.param("prodlda", marks=pytest.mark.slow)])
def test_draws_of_every_site_are_labelled_approximate(name):
    fit, draws = fitted(name), fitted(name).draws(40)
    kinds = {site: fit._posterior.survey.sites[site].kind for site in draws}
    assert set(draws) == set(fit.estimates)
    assert "Approximate" in draws.attrs["approximate"]
    assert all(
        (draws[site].std("draw") > 0).any() for site in draws if kinds[site] == "latent" and site != "word_logits"
    )
    assert all((draws[site] == draws[site][0]).all() for site in draws if kinds[site] == "param")
    if "doc_topic" in draws:
        np.testing.assert_allclose(
            draws["doc_topic"].mean("draw"), fit.doc_topic, atol=0.1 if name == "prodlda" else 0.07
        )


@pytest.mark.parametrize("name", ["lda", "plsi", "slda", "dmr", "mrf", "combined"])
@pytest.mark.filterwarnings("ignore::topiczoo.ConvergenceWarning")
def test_sampling_from_the_fit_keeps_its_topics_and_predicts_as_well(name):
    svi = fitted(name)
    fit = svi.sample(tz.MCMC(chains=2, warmup=40, draws=40, sweeps=1))
    assert set(fit.estimates) == set(svi.estimates)
    assert np.abs(fit.topic_word - svi.topic_word).sum("word").max() / 2 < 0.08
    assert fit.score(TEST).perplexity == pytest.approx(svi.score(TEST).perplexity, rel=0.05)
    tree = fit.to_arviz()
    held = set(tree["constant_data"].data_vars) if "constant_data" in tree else set()
    assert all((tree["posterior"][site].std("draw") > 0).all() for site in set(fit.estimates) - held)
    assert ("flat prior" in fit.summary()) == (name == "plsi")


@pytest.mark.slow
@every_model
def test_keeps_the_contract_that_users_can_run(name):
    results = tz.testing.check_model(MODELS[name])["result"]
    assert results.index[results != "passed"].tolist() == ["mcmc"] * (name == "prodlda")


def test_the_contract_fails_a_model_that_learns_nothing():
    def flat(corpus, num_topics):
        tz.observe_words(
            corpus, tz.priors.doc_topic(corpus, num_topics, 1.0), tz.priors.topic_word(corpus, num_topics, 1e6)
        )

    with pytest.raises(AssertionError, match=r"- held_out: perplexity (39|40)"):
        tz.testing.check_model(flat)


PREDICT = """
import sys, numpy as np, planted, topiczoo as tz
new = tz.testing.example_corpus()[300:]
for path in sys.argv[1:]:
    fit = tz.load(path, planted.combined if path.startswith("moved/combined") else None)
    np.savez(path, fit.transform(new), fit.score(new).log_likelihood, *(fit.predict(new) for _ in fit.responses))
"""


@pytest.mark.slow
@every_model
@pytest.mark.filterwarnings("ignore::topiczoo.ConvergenceWarning", "ignore:tz.NUTS gives")
def test_predicts_the_same_when_saved_moved_and_loaded_elsewhere(name, tmp_path):
    short, fits = {"chains": 1, "warmup": 3, "draws": 3}, {"svi": fitted(name)}
    samplers = {"mcmc": tz.MCMC(**short), "nuts": tz.NUTS(**short, max_tree_depth=2)}
    for engine, sampler in samplers.items():
        if name == "prodlda" or (name, engine) == ("mixture", "nuts"):
            with pytest.raises(ValueError, match=r"Use (method='svi'|tz.MCMC)"):
                fitted(name).sample(sampler)
        else:
            fits[engine] = fitted(name).sample(sampler)
    (tmp_path / "first").mkdir()
    for engine, fit in fits.items():
        fit.save(tmp_path / "first" / f"{name}-{engine}")
    (tmp_path / "first").rename(tmp_path / "moved")
    script = f"import sys; sys.path.append({str(ROOT / 'tests')!r})\n{PREDICT}"
    subprocess.run([sys.executable, "-c", script, *(f"moved/{name}-{each}" for each in fits)], cwd=tmp_path, check=True)
    for engine, fit in fits.items():
        own = [fit.transform(TEST), fit.score(TEST).log_likelihood, *(fit.predict(TEST) for _ in fit.responses)]
        with np.load(tmp_path / "moved" / f"{name}-{engine}.npz") as theirs:
            for expected, found in zip(own, theirs.values(), strict=True):
                np.testing.assert_array_equal(found, expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lda", "plsi", "slda", "dmr", "mrf", "combined", "stm", "labeled"])
def test_runs_under_stock_svi(name):
    sampled, params = sites(name, "sample"), sites(name, "param")
    guide = AutoNormal(MODELS[name]) if sampled else lambda *_: None
    svi = numpyro.infer.SVI(MODELS[name], guide, numpyro.optim.Adam(0.05), Trace_ELBO())
    result = svi.run(jax.random.key(0), 200, TINY, 4, progress_bar=False)
    assert np.median(result.losses[-20:]) < result.losses[0] - 10
    assert {key for key in result.params if not key.endswith("_auto_scale")} == params | {
        f"{site}_auto_loc" for site in sampled
    }


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lda", "slda", "dmr", "mrf", "combined"])
def test_runs_under_stock_nuts(name):
    mcmc = MCMC(NUTS(MODELS[name], max_tree_depth=5), num_warmup=40, num_samples=20, progress_bar=False)
    mcmc.run(jax.random.key(0), TINY, 3)
    draws = mcmc.get_samples()
    assert set(draws) == sites(name, "sample")
    assert all(np.isfinite(value).all() and value.std(0).max() > 0 for value in draws.values())
