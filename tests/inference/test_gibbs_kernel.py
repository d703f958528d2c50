"""The token sweep and the random draws, against exact distributions."""

from itertools import product

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import gammaln, softmax

from topiczoo.inference.kernels.gibbs import Tilt, Tokens
from topiczoo.inference.kernels.hashing import new_key
from topiczoo.inference.kernels.variates import draw_dirichlet, draw_sources, draw_tables, log_gammas


def tokens_of(counts, alpha, eta, collapsed=(True, True)):
    tokens = Tokens(sp.csr_matrix(counts), alpha.shape[1])
    tokens.docs.set(alpha, collapsed[0])
    tokens.words.set(eta, collapsed[1])
    return tokens


@given(st.sampled_from([1, 3, 40, 150]), st.integers(1, 40), st.integers(1, 30), st.integers(0, 99))
def test_counts_always_match_the_assignments(num_topics, num_docs, num_words, seed):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(rng.choice([0, 0.3, 5], (num_docs, 1)), (num_docs, num_words))
    tokens = tokens_of(counts, np.full((1, num_topics), 0.1), np.full((1, num_topics), 0.01))
    tokens.sweep(new_key(rng))
    earlier = tokens.topics.copy()
    tokens.sweep(new_key(rng))
    tokens.move_to(earlier, np.arange(0, num_docs, 2))
    cells, one_hot = np.repeat(np.arange(counts.size), counts.ravel()), np.eye(num_topics)[tokens.topics]
    np.testing.assert_array_equal(tokens.docs.counts, np.eye(num_docs)[cells // num_words].T @ one_hot)
    np.testing.assert_array_equal(tokens.words.counts, np.eye(num_words)[cells % num_words].T @ one_hot)
    np.testing.assert_array_equal(tokens.sizes[:num_topics], one_hot.sum(0))


@pytest.mark.parametrize("num_topics", [3, 40, 150])
def test_with_both_sides_given_a_topic_follows_its_weight(num_topics):
    rng = np.random.default_rng(0)
    doc_topic, word_topic = rng.dirichlet(np.ones(num_topics), 1), rng.uniform(0.1, 1, (1, num_topics))
    tokens = tokens_of(np.full((50, 20), 100), doc_topic, word_topic, (False, False))
    log_likelihood, weights = tokens.sweep(new_key(rng)), (doc_topic * word_topic)[0]
    assert stats.chisquare(tokens.sizes[:num_topics], 100_000 * weights / weights.sum()).pvalue > 1e-3
    assert log_likelihood == pytest.approx(np.log(weights.sum()), abs=1e-4)


@pytest.mark.parametrize("tilted", [False, True])
def test_every_joint_assignment_has_its_exact_probability(tilted):
    """Three documents are drawn in one round, and each move changes a topic's size by a large share."""
    rng, counts = np.random.default_rng(0), np.array([[2, 0, 0], [0, 1, 1], [1, 0, 1]])
    alpha, eta = rng.uniform(0.2, 1, (3, 2)), rng.uniform(0.1, 0.6, (3, 2))
    lean, bend = rng.normal(0, 0.7 * tilted, (2, 3, 2))
    cells, one_hot = np.repeat(np.arange(9), counts.ravel()), np.eye(2)[list(product(range(2), repeat=6))]
    n, m = (np.einsum("ztk,tr->zrk", one_hot, np.eye(3)[rows]) for rows in divmod(cells, 3))
    log = gammaln(n + alpha).sum((1, 2)) + gammaln(m + eta).sum((1, 2)) - gammaln((m + eta).sum(1)).sum(1)
    log += (lean * n).sum((1, 2)) - ((bend * n).sum(2) ** 2).sum(1) / 2
    tokens, seen = tokens_of(counts, alpha, eta), np.zeros(64)
    for _ in range(40_000):
        tokens.sweep(new_key(rng), Tilt(lean, bend, rng.random(3) < 0.5) if tilted else None)
        seen[tokens.topics @ 2 ** np.arange(5, -1, -1)] += 1
    assert np.abs(seen / seen.sum() - softmax(log)).sum() / 2 < 0.022


def test_bounds_on_large_topics_leave_their_sizes_exact():
    """With one word, the word side cancels, and a topic's size is binomial."""
    rng, sizes = np.random.default_rng(0), []
    tokens = tokens_of(np.full((1000, 1), 1), np.array([[0.3, 0.7]]), np.full((1, 2), 0.05), (False, True))
    for _ in range(6000):
        tokens.sweep(new_key(rng))
        sizes.append(tokens.sizes[0])
    assert np.mean(sizes[500:]) == pytest.approx(300, abs=1.5)
    assert np.var(sizes[500:]) == pytest.approx(210, rel=0.15)


@pytest.mark.parametrize("shape", [1e-3, 0.05, 0.7, 1, 3.5, 1e4])
def test_log_gammas_have_the_right_distribution(shape):
    logs = log_gammas(np.full(100_000, shape), np.random.default_rng(0))
    assert stats.kstest(logs.astype(float), stats.loggamma(shape).cdf).pvalue > 1e-3


def test_sparse_dirichlet_draws_stay_away_from_the_centre():
    draws = draw_dirichlet(np.full((20_000, 3), 0.01), np.random.default_rng(0))
    assert draws[:, 0].var() == pytest.approx(0.216, abs=0.01)
    assert (np.abs(draws - 1 / 3).max(1) < 0.01).mean() < 0.001


def test_tables_and_sources_have_their_expected_counts():
    rng = np.random.default_rng(0)
    tables = draw_tables(np.full((20_000, 2), 6, np.float32), np.array([[0.5, 3]]), rng) / 20_000
    np.testing.assert_allclose(tables[0], [(a / (a + np.arange(6))).sum() for a in (0.5, 3)], rtol=0.01)
    mixing, sources = sp.csr_matrix([[0.5, 0.2], [0, 1]]), np.array([0.4, 0.5])
    drawn = draw_sources(mixing, sources, np.array([0.4, 0.5]), np.array([40_000, 1000]), rng)
    np.testing.assert_allclose(drawn, [20_000, 11_000], rtol=0.02)
