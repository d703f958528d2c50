"""Seeds, thinning, resuming, interruption and memory; and the stock sampler's limits."""

import _thread
import time

import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from planted import full_corpus, plant

import topiczoo as tz
from topiczoo.inference.sampling import run
from topiczoo.inference.sampling.gibbs import GibbsChain

pytestmark = pytest.mark.filterwarnings("ignore::topiczoo.ConvergenceWarning")

CORPUS = plant(50, 20).corpus()


def sampled(seed=0, alpha=0.1, **settings):
    method = tz.MCMC(**{"chains": 3, "warmup": 5, "draws": 12, "sweeps": 1} | settings)
    return tz.fit(tz.models.lda, CORPUS, num_topics=4, alpha=alpha, eta=0.05, seed=seed, method=method)


def draws_of(fit, group="posterior"):
    return fit.to_arviz()[group].to_dataset()


def test_the_seed_alone_fixes_the_draws(monkeypatch):
    first = draws_of(sampled())
    assert not first.equals(draws_of(sampled(seed=1)))
    assert not first.isel(chain=0, drop=True).equals(first.isel(chain=1, drop=True))
    monkeypatch.setattr(run, "THREADS", 1)
    assert first.equals(draws_of(sampled()))


def test_resuming_gives_the_draws_of_one_longer_run():
    fit, longer = sampled(alpha="asymmetric", thin=2), sampled(alpha="asymmetric", thin=2, draws=20)
    early, topics = draws_of(fit), fit.topic_word
    assert fit.resume(8) is fit
    assert draws_of(fit).equals(draws_of(longer))
    assert early.equals(draws_of(longer).isel(draw=slice(12)))
    assert fit.topic_word.equals(longer.topic_word)
    assert not topics.equals(fit.topic_word)
    assert len(fit.history) == 5 + 20


def test_thinning_makes_the_iterations_between_draws(monkeypatch):
    calls, advance = [], GibbsChain.advance
    monkeypatch.setattr(
        GibbsChain, "advance", lambda chain, adapting: calls.append(adapting) or advance(chain, adapting)
    )
    assert draws_of(sampled(chains=1, thin=3)).sizes["draw"] == 12
    assert calls == [True] * 5 + [False] * 36


def test_ctrl_c_keeps_the_draws_so_far(monkeypatch):
    calls, draw = [], GibbsChain.draw

    def interrupting(chain):
        calls.append(chain)
        if len(calls) == 60:
            _thread.interrupt_main()
        time.sleep(0.001)
        return draw(chain)

    monkeypatch.setattr(GibbsChain, "draw", interrupting)
    with pytest.warns(UserWarning, match="Interrupted with"):
        fit = sampled(draws=5000)
    kept = draws_of(fit).sizes["draw"]
    assert 10 <= kept < 5000
    assert draws_of(fit.resume(10)).equals(draws_of(sampled(draws=kept + 10)))


def test_large_sites_are_thinned_to_fit_and_keep_their_moments():
    fit, whole = sampled(draws=100, memory_mb=0.15), sampled(draws=150)
    tree = fit.resume(50).to_arviz()
    assert set(tree["posterior_thinned"].data_vars) == {"doc_topic", "topic_word"}
    assert (
        sum(each.nbytes for group in ("posterior", "posterior_thinned") for each in tree[group].data_vars.values())
        <= 0.15 * 2**20
    )
    thinned = tree["posterior_thinned"]["doc_topic"]
    assert thinned.equals(draws_of(whole)["doc_topic"].sel(draw=thinned["draw"]))
    assert fit.topic_word.equals(whole.topic_word)
    np.testing.assert_allclose(
        tree["posterior_sd"]["doc_topic"], draws_of(whole)["doc_topic"].std(["chain", "draw"], ddof=1), atol=1e-5
    )
    both = fit.to_arviz(["doc_topic", "topic_size"])
    assert both["posterior"]["topic_size"].equals(draws_of(whole)["topic_size"].sel(draw=thinned["draw"]))
    assert both["sample_stats"].sizes["draw"] == thinned.sizes["draw"]


def test_means_average_the_draws_with_less_noise():
    fit, reference = sampled(draws=100), sampled(draws=3000, seed=0)
    plain = draws_of(fit)["doc_topic"].mean(["chain", "draw"])
    np.testing.assert_allclose(fit.doc_topic, plain, atol=0.03)
    assert np.abs(fit.doc_topic - reference.doc_topic).mean() < 0.9 * np.abs(plain - reference.doc_topic).mean()


@pytest.mark.parametrize(
    "settings", [{"chains": 0}, {"draws": 2.5}, {"start": "random"}, {"memory_mb": -1}, {"sweeps": 0}]
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        tz.MCMC(**settings)


def test_nuts_refuses_a_large_corpus_before_any_fitting(monkeypatch):
    monkeypatch.setattr("topiczoo.inference.sampling.launch.run_engine", None)
    with pytest.raises(ValueError, match=r"too large for tz\.NUTS.*Use tz\.MCMC"):
        tz.fit(tz.models.lda, tz.datasets.bars()[0], num_topics=10, method="nuts")


@pytest.mark.slow
def test_nuts_says_that_it_is_no_reference_for_slda():
    method = tz.NUTS(chains=1, warmup=10, draws=10, max_tree_depth=4)
    with pytest.warns(UserWarning, match="no reference for supervised LDA"):
        fit = tz.fit(tz.models.slda, full_corpus(8, 5), num_topics=2, response="rating", method=method)
    assert "no reference" in fit.summary()


def test_a_model_that_gibbs_cannot_read_goes_to_nuts_and_its_discrete_site_is_enumerated():
    def model(corpus):
        mean, switch = numpyro.sample("mean", dist.Normal()), numpyro.sample("switch", dist.Bernoulli(0.3))
        numpyro.sample("reading", dist.Normal(numpyro.deterministic("centre", mean + 2 * switch)), obs=1.0)

    with pytest.warns(UserWarning, match="Sampling by tz.NUTS.*observe_words"):
        fit = tz.fit(model, CORPUS, method=tz.MCMC(chains=2, warmup=200, draws=1000))
    means = draws_of(fit).mean()
    np.testing.assert_allclose([means["switch"], means["mean"], means["centre"]], [0.3, 0.2, 0.8], atol=0.06)
