"""Shared parts against exact answers on tiny inputs."""

from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from numpyro.infer.util import log_density
from scipy import stats
from scipy.special import softmax

import topiczoo as tz
from topiczoo.models.factors import paired_tokens

RNG = np.random.default_rng(0)
COUNTS = np.array([[2, 1, 0], [1, 1, 0], [1, 0, 1]])
CORPUS = tz.Corpus.from_counts(COUNTS, graphs={"cites": [(0, 1), (0, 2), (1, 2)]})
SHARES, TOPICS = RNG.dirichlet(np.ones(2), 3), RNG.dirichlet(np.ones(3), 2)


def density(model):
    return float(log_density(model, (), {}, {})[0])


def test_poisson_counts_have_their_dense_likelihood():
    docs, words, size = RNG.gamma(2, size=(3, 2)), RNG.gamma(2, size=(2, 3)), RNG.gamma(2, size=3)
    assert density(lambda: tz.observe_counts(CORPUS, docs, words)) == pytest.approx(
        stats.poisson(docs @ words).logpmf(COUNTS).sum()
    )
    exact = stats.poisson(size[:, None] * SHARES @ TOPICS).logpmf(COUNTS).sum()
    assert density(lambda: tz.observe_counts(CORPUS, SHARES, TOPICS, size)) == pytest.approx(exact)


def test_each_document_is_scored_and_simulated_with_its_own_version():
    versions, version = RNG.dirichlet(np.ones(3), (2, 2)), np.array([1, 0, 1])
    probabilities = np.einsum("dk,dkv->dv", SHARES, versions[version])
    assert density(lambda: tz.observe_words(CORPUS, SHARES, versions, version)) == pytest.approx(
        (COUNTS * np.log(probabilities)).sum()
    )
    long = tz.Corpus.from_counts(np.full((3, 3), 5000))
    drawn = tz.simulate(lambda corpus: tz.observe_words(corpus, SHARES, versions, version), long)
    np.testing.assert_allclose(drawn.counts.toarray() / 15000, probabilities, atol=0.015)


def test_agreement_sums_the_mrf_on_assignments_exactly():
    docs, words = np.repeat(np.arange(3), CORPUS.lengths), CORPUS.tokens
    free, pairs = set(range(len(docs))), []
    for *ends, word in zip(*paired_tokens(CORPUS, "cites"), strict=True):
        pairs.append([min(token for token in free if (docs[token], words[token]) == (end, word)) for end in ends])
        free -= set(pairs[-1])
    total = 0.0
    for topics in map(np.array, product(range(2), repeat=len(docs))):
        total += (SHARES[docs, topics] * TOPICS[topics, words]).prod() * np.exp(
            1.5 * sum(topics[a] == topics[b] for a, b in pairs)
        )

    def model():
        tz.factors.agree(CORPUS, SHARES, TOPICS, "cites", 1.5)
        tz.observe_words(CORPUS, SHARES, TOPICS)

    assert len(pairs) == 3
    assert density(model) == pytest.approx(np.log(total), rel=1e-5)


def test_latent_edge_strengths_are_integrated_out():
    gaps = np.linalg.norm(SHARES[[0, 0, 1]] - SHARES[[1, 2, 2]], axis=1) ** 2
    exact = sum(np.log(stats.gamma(2, scale=5 / 2).expect(lambda s, gap=gap: np.exp(-s * gap))) for gap in gaps)
    found = density(lambda: tz.factors.smooth(CORPUS, SHARES, "cites", lambda a, b: ((a - b) ** 2).sum(1), 5.0, 2.0))
    assert found == pytest.approx(exact, rel=1e-4)


@pytest.mark.parametrize("number", [2, 3, 7])
def test_the_bases_give_a_random_walk_and_exchangeable_groups(number):
    steps = np.diff(tz.logistic.random_walk(pd.Categorical(range(number))), axis=0)
    groups = tz.logistic.exchangeable(pd.Categorical(range(number)))
    np.testing.assert_allclose(steps @ steps.T, np.eye(number - 1), atol=1e-5)
    np.testing.assert_allclose(groups @ groups.T, np.eye(number) - 1 / number, atol=1e-5)


def test_a_batch_has_its_rows_of_the_counts():
    np.testing.assert_array_equal(tz.amortised.dense_counts(CORPUS, jnp.array([2, 0, 2])), COUNTS[[2, 0, 2]])


def by_probabilities(corpus):
    with numpyro.plate("doc", corpus.num_docs) as rows:
        lean = numpyro.sample("lean", dist.Normal(0, 2))
        tz.amortised.observe_logits(corpus, rows, jnp.outer(lean, jnp.array([1.0, 0, -1])))
        numpyro.sample("y", dist.Normal(lean[:, None], 0.1).to_event(1), obs=corpus.column("y")[:, None])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Fitting by stock")
def test_any_model_with_word_probabilities_is_scored_without_its_response():
    truth = softmax(np.outer(lean := RNG.normal(0, 2, 60), [1, 0, -1]), 1)
    corpus = tz.Corpus.from_counts(RNG.multinomial(200, truth), meta={"y": np.r_[lean[:40], -lean[40:]]})
    best = np.exp(-(corpus.counts[40:].toarray() * np.log(truth[40:])).sum() / 4000)
    assert tz.fit(by_probabilities, corpus[:40]).score(corpus[40:]).perplexity == pytest.approx(best, rel=0.04)


def sampled(name, plate, rows, columns, kind=dist.Dirichlet):
    with numpyro.plate(plate, rows):
        return numpyro.sample(name, kind(jnp.ones(columns)))


FAULTS = {
    "'mix': .*doc_topic of shape .* inside numpyro.plate\\('doc'": lambda corpus: tz.observe_words(
        corpus, numpyro.sample("mix", dist.Dirichlet(jnp.ones(2))), TOPICS
    ),
    "'phi': .*topic_word of shape .* inside numpyro.plate\\('topic'": lambda corpus: tz.observe_words(
        corpus, SHARES, numpyro.sample("phi", dist.Dirichlet(jnp.ones(3)))
    ),
    "'phi': .* is transposed": lambda corpus: tz.observe_words(corpus, SHARES, sampled("phi", "word", 3, 2)),
    "made from 'rates'.* sum to 1.*softmax": lambda corpus: tz.observe_words(
        corpus, jnp.exp(sampled("rates", "doc", 3, 2, lambda ones: dist.Normal(ones).to_event(1))), TOPICS
    ),
    "made from 'mix'.* sum to 1": lambda corpus: tz.observe_words(
        corpus, jax.nn.softmax(sampled("mix", "doc", 3, 2, lambda ones: dist.Normal(ones).to_event(1)), 0), TOPICS
    ),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_model_that_cannot_be_fitted_names_the_site_and_the_fix(message):
    with pytest.raises(ValueError, match=message):
        tz.fit(FAULTS[message], CORPUS)
