"""Draws from a prior, and the prior under a factor that lacks its normaliser."""

from functools import partial

import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from numpyro import handlers
from planted import combined, full_corpus

import topiczoo as tz

CORPUS = full_corpus(200, 30)
EDGES = CORPUS.edges("cites")


def dmr_mrf(corpus, num_topics):
    doc_topic = tz.priors.doc_topic(corpus, num_topics, tz.priors.log_linear(corpus, num_topics, "year"))
    tz.factors.smooth(corpus, doc_topic, "cites", strength=5)
    tz.observe_words(corpus, doc_topic, tz.priors.topic_word(corpus, num_topics))


SMOOTH = [partial(tz.models.mrf, graph="cites", strength=5), dmr_mrf]


def closeness(doc_topic):
    """The mean distance between neighbours, over that between any two documents."""
    roots = np.sqrt(doc_topic.to_numpy())
    distances = 1 - roots @ roots.T
    return distances[EDGES[:, 0], EDGES[:, 1]].mean() / distances.mean()


def test_words_and_responses_follow_the_sites_that_are_returned():
    model = handlers.condition(combined, {"rating_noise": 1e-4, "alpha": np.full(4, 1e-4), "weights": np.zeros((4, 4))})
    corpus, sites = tz.simulate(model, CORPUS, num_topics=4, steps=20, with_sites=True)
    np.testing.assert_array_equal(corpus.lengths, CORPUS.lengths)
    pd.testing.assert_series_equal(corpus.meta["party"], CORPUS.meta["party"])
    doc_topic = sites["doc_topic"].to_numpy()
    assert np.median(np.abs(corpus.meta["rating"] - doc_topic @ sites["rating_coefficients"].to_numpy())) < 1e-3
    expected = CORPUS.lengths @ doc_topic @ sites["topic_word"].to_numpy()
    assert (np.abs(corpus.counts.sum(0) - expected) < 5 * np.sqrt(expected) + 1).all()


def test_the_seed_fixes_the_corpus_and_classes_keep_their_labels():
    first, again, other = (
        tz.simulate(tz.models.slda, CORPUS, num_topics=3, response="party", seed=s) for s in (0, 0, 1)
    )
    assert (first.counts != again.counts).nnz == 0 < (first.counts != other.counts).nnz
    assert set(first.meta["party"]) <= set("abcd")
    assert (first.meta["party"] != CORPUS.meta["party"]).any()


@pytest.mark.parametrize("model", SMOOTH, ids=["learned", "dmr"])
@pytest.mark.slow
def test_simulated_neighbours_are_closer_than_strangers_and_the_prior_is_not_dragged(model):
    _, sites = tz.simulate(model, CORPUS, num_topics=10, seed=1, with_sites=True)
    _, early = tz.simulate(model, CORPUS, num_topics=10, seed=1, with_sites=True, steps=1)
    assert closeness(sites["doc_topic"]) < min(0.9, closeness(early["doc_topic"]))
    assert sites["alpha"].equals(early["alpha"])
    assert 0.02 < np.median(sites["alpha"]) < 0.5


@pytest.mark.parametrize("model", SMOOTH, ids=["learned", "dmr"])
@pytest.mark.filterwarnings("ignore::topiczoo.ConvergenceWarning", "ignore:.*no word in the vocabulary")
def test_without_words_mcmc_leaves_the_priors_parameters_where_they_were(model):
    empty = tz.Corpus.from_counts(0 * CORPUS.counts, meta=CORPUS.meta, graphs=CORPUS.graphs)
    fit = tz.fit(model, empty, num_topics=4, method=tz.MCMC(chains=1, warmup=200, draws=50))
    np.testing.assert_allclose(fit.estimates["alpha"], 0.1, rtol=1e-4)
    np.testing.assert_allclose(fit.estimates.get("weights", 0), 0, atol=1e-6)
    assert closeness(fit.draws(1, "doc_topic")["doc_topic"][0]) < 0.5


def test_a_factor_on_a_continuous_site_reshapes_its_prior_before_its_children_are_drawn():
    def model(corpus):
        size = numpyro.sample("size", dist.LogNormal())
        numpyro.factor("pin", dist.Normal(30, 0.1).log_prob(size))
        tz.observe_words(corpus, tz.priors.doc_topic(corpus, 4, size), tz.priors.topic_word(corpus, 4))

    _, sites = tz.simulate(model, CORPUS, steps=300, with_sites=True)
    assert sites["size"] == pytest.approx(30, abs=0.5)
    assert sites["doc_topic"].std() == pytest.approx(np.sqrt(3 / 16 / 121), rel=0.15)


def test_a_factor_on_the_shares_is_refused_and_not_dropped():
    def model(corpus):
        shares = tz.observe_words(corpus, tz.priors.doc_topic(corpus, 4), tz.priors.topic_word(corpus, 4))
        numpyro.factor("lean", shares[:, 0].sum())

    with pytest.raises(ValueError, match="'lean' reads the assigned shares"):
        tz.simulate(model, CORPUS)


def test_a_factors_own_scale_and_strength_keep_their_priors():
    def model(corpus):
        strength, scale = (numpyro.sample(name, dist.LogNormal(1, 0.1)) for name in ("strength", "scale"))
        with numpyro.plate("doc", corpus.num_docs):
            level = scale * numpyro.sample("level", dist.Normal())
        numpyro.factor("smooth", -strength * ((level[EDGES[:, 0]] - level[EDGES[:, 1]]) ** 2).sum())
        alpha = 1 + level[:, None] ** 2
        tz.observe_words(corpus, tz.priors.doc_topic(corpus, 2, alpha), tz.priors.topic_word(corpus, 2))

    _, sites = tz.simulate(model, CORPUS, steps=200, with_sites=True)
    assert min(sites["strength"], sites["scale"]) > 1.8
    assert np.corrcoef(sites["level"].to_numpy()[EDGES.T])[0, 1] > 0.6


def test_a_site_between_two_that_a_factor_reads_moves_with_them():
    def model(corpus):
        first = numpyro.sample("first", dist.Normal(0, 3))
        middle = numpyro.sample("middle", dist.Normal(first, 0.1))
        numpyro.factor("faint", 1e-6 * first * numpyro.sample("last", dist.Normal(middle, 0.1)))
        tz.models.lda(corpus, 2)

    _, sites = tz.simulate(model, CORPUS[:5], steps=200, with_sites=True)
    assert abs(sites["last"] - sites["middle"]) < 0.4


@pytest.mark.parametrize(
    ("values", "message"), [({"alpha": -np.ones(3)}, "NaN"), ({"topic_word": np.ones((3, 40))}, "sum to 1")]
)
def test_impossible_values_are_refused(values, message):
    with pytest.raises(ValueError, match=message):
        tz.simulate(handlers.condition(tz.models.lda, values), CORPUS[:20], num_topics=3)
