import itertools

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpyro import handlers
from numpyro.infer import Predictive
from planted import TOPICS, full_corpus, plant

import topiczoo as tz
from topiczoo.models.likelihood import Words


def enumerate_assignments(corpus, doc_topic, topic_word):
    """The likelihood and the expected shares, by summing over every assignment of topics to tokens."""
    docs = np.repeat(np.arange(corpus.num_docs), corpus.lengths)
    likelihood, assigned = 0.0, np.zeros_like(doc_topic)
    for topics in itertools.product(range(len(topic_word)), repeat=len(docs)):
        joint = np.prod(doc_topic[docs, topics] * topic_word[topics, corpus.tokens])
        likelihood += joint
        np.add.at(assigned, (docs, topics), joint)
    lengths = corpus.lengths[:, None]
    return np.log(likelihood), np.where(lengths, assigned / likelihood / np.maximum(lengths, 1), doc_topic)


@settings(max_examples=10)
@given(st.integers(0, 2**32))
def test_likelihood_and_shares_equal_enumeration(seed):
    rng = np.random.default_rng(seed)
    corpus = tz.Corpus.from_counts([[2, 0, 1, 0], [0, 0, 0, 0], [0, 1, 2, 0]])
    doc_topic, topic_word = rng.dirichlet(np.ones(3), 3), rng.dirichlet(np.ones(4), 3)
    log_likelihood, shares = enumerate_assignments(corpus, doc_topic, topic_word)
    words = Words(corpus, doc_topic, topic_word)
    assert words.log_prob(corpus.tokens) == pytest.approx(log_likelihood, rel=1e-5)
    assert words.log_prob(jnp.array(corpus.tokens)) == pytest.approx(log_likelihood, rel=1e-5)
    np.testing.assert_allclose(tz.observe_words(corpus, doc_topic, topic_word), shares, atol=1e-5)


def test_likelihood_is_right_across_chunks():
    planted = plant(1500, alpha=1.0)
    topics = 0.9 * TOPICS + 0.1 / 40
    corpus = planted.corpus()
    expected = (planted.counts * np.log(planted.doc_topic @ topics)).sum()
    assert Words(corpus, planted.doc_topic, topics).log_prob(corpus.tokens) == pytest.approx(expected, rel=1e-5)


def test_simulated_words_differ_from_the_data_and_fill_empty_cells():
    corpus = full_corpus(20)
    simulate = Predictive(tz.models.slda, num_samples=2)
    draws = simulate(jax.random.key(0), corpus.without_observations(), 4, "rating", alpha=1.0, eta=1.0)
    docs = np.repeat(np.arange(20), corpus.lengths)
    assert draws["words"].shape == (2, corpus.lengths.sum())
    assert (corpus.counts.toarray()[docs, draws["words"][0]] == 0).mean() > 0.3
    assert (draws["words"][0] != draws["words"][1]).mean() > 0.5
    assert not np.isin(draws["rating"], corpus.column("rating").astype(np.float32)).any()


def test_simulated_words_follow_the_mixture_and_give_the_shares_of_their_topics():
    corpus = tz.Corpus.from_counts(np.full((2, 40), 500)).without_observations()
    doc_topic = jnp.array([[0.5, 0.0, 0.2, 0.3], [0.0, 0.9, 0.1, 0.0]])

    def model():
        numpyro.deterministic("shares", tz.observe_words(corpus, doc_topic, TOPICS))

    trace = handlers.trace(handlers.seed(model, 0)).get_trace()
    frequencies = np.array([np.bincount(row, minlength=40) for row in trace["words"]["value"].reshape(2, -1)]) / 20_000
    np.testing.assert_allclose(frequencies, doc_topic @ TOPICS, atol=0.007)
    np.testing.assert_allclose(trace["shares"]["value"], frequencies.reshape(2, 4, 10).sum(2), atol=1e-6)


def test_no_array_of_documents_by_words_or_tokens_by_topics_is_traced():
    rng = np.random.default_rng(0)
    cells = rng.integers(20_000, size=(2, 2_000_000))
    corpus = tz.Corpus.from_counts(sp.coo_matrix((np.ones(2_000_000), cells), (20_000, 20_000)))

    def density(doc_topic, topic_word):
        words = Words(corpus, doc_topic, topic_word)
        return words.log_prob(corpus.tokens) + words.expected_shares(corpus.tokens).var()

    compiled = jax.jit(jax.grad(density, (0, 1))).lower(jnp.ones((20_000, 20)), jnp.ones((20, 20_000))).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 2_000_000 * 20 * 4 / 2


def test_swapped_arguments_are_refused():
    with pytest.raises(ValueError, match="in the other order"):
        tz.observe_words(plant(5).corpus(), TOPICS, np.ones((5, 4)))


def test_a_concentration_is_per_coordinate():
    trace = handlers.trace(handlers.seed(tz.models.lda, 0)).get_trace(plant(5).corpus(), 15, alpha=0.3)
    np.testing.assert_allclose(trace["doc_topic"]["fn"].base_dist.concentration, np.full(15, 0.3))
