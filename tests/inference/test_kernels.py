import itertools

import numba
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from planted import full_corpus
from scipy.special import digamma, gammaln

import topiczoo as tz
from topiczoo.inference.kernels import KERNELS, Side, lanes
from topiczoo.inference.kernels.assignments import Assignments, count_tables
from topiczoo.inference.kernels.products import Multiplier
from topiczoo.inference.splits import split_tokens


def positive(rng, *shape):
    return (rng.gamma(0.5, 2, shape) + 1e-3).astype(np.float32)


@given(st.integers(0, 2**32), st.sampled_from([1, 3, 16, 17, 50]), st.booleans(), st.booleans())
def test_the_two_kernels_agree(seed, num_topics, shared, batched):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(1.0, (300, 70)) * (rng.random((300, 1)) > 0.1) * (rng.random(70) > 0.1)
    docs = Side(positive(rng, 300, num_topics), positive(rng, 1 if shared else 300, num_topics))
    words = Side(positive(rng, 70, num_topics), positive(rng, 1 if shared else 70, num_topics))
    tilt, rows = None if shared else positive(rng, 300, num_topics), rng.permutation(300)[:99] if batched else None
    numba, jax = (make(sp.csr_matrix(counts), num_topics).sweep(docs, words, tilt, rows) for make in KERNELS.values())
    for ours, reference in zip(numba, jax, strict=True):
        np.testing.assert_allclose(ours, reference, rtol=2e-4, atol=1e-4)
    np.testing.assert_allclose(numba.doc_counts.sum(1), counts[rows].reshape(-1, 70).sum(1), rtol=1e-5)


@pytest.mark.parametrize("kernel", KERNELS)
def test_fixed_sides_give_the_e_step_of_em(kernel):
    rng = np.random.default_rng(0)
    counts, doc_topic, topic_word = rng.poisson(1.0, (9, 7)), rng.dirichlet([1] * 3, 9), rng.dirichlet([1] * 7, 3)
    sweep = KERNELS[kernel](sp.csr_matrix(counts), 3).sweep(Side.fixed(doc_topic), Side.fixed(topic_word.T))
    ratio = counts / (doc_topic @ topic_word)
    np.testing.assert_allclose(sweep.doc_counts, doc_topic * (ratio @ topic_word.T), rtol=1e-5)
    np.testing.assert_allclose(sweep.word_counts, topic_word.T * (ratio.T @ doc_topic), rtol=1e-5)
    np.testing.assert_allclose(sweep.log_likelihood, (counts * np.log(doc_topic @ topic_word)).sum(1), rtol=1e-5)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("tokens", [64, 65])
def test_a_tokens_own_share_is_left_out_of_both_counts(kernel, tokens):
    docs = Side(np.float32([[3, 1]]), np.float32([[1, 1]]))
    words = Side(np.float32([[3, 0], [5, 8]]), np.float32([[1, 1]]))
    own = np.array([4 * 4, 2 * 1]) / 18
    joint = np.array([(3 - own[0] + 1) * (3 - own[0] + 1), (1 - own[1] + 1) * (0 + 1)]) / 10
    if tokens == 64:  # a rare word gets a second guess at its share
        own = (own + joint / joint.sum()) / 2
        joint = np.array([(3 - own[0] + 1) * (3 - own[0] + 1), (1 - own[1] + 1) * (0 + 1)]) / 10
    sweep = KERNELS[kernel](sp.csr_matrix([[tokens, 0]]), 2).sweep(docs, words)
    np.testing.assert_allclose(sweep.doc_counts[0], tokens * joint / joint.sum(), rtol=1e-5)
    np.testing.assert_allclose(sweep.log_likelihood, tokens * np.log(joint.sum() / (6 - 1)), rtol=1e-5)


def test_whole_fits_agree_across_kernels():
    fits = [
        tz.fit(
            tz.models.lda, full_corpus(), num_topics=4, alpha=0.1, eta=0.05, method=tz.SVI(kernel=kernel, gibbs_steps=0)
        )
        for kernel in KERNELS
    ]
    np.testing.assert_allclose(fits[0].topic_word, fits[1].topic_word, atol=1e-5)
    np.testing.assert_allclose(*(fit.transform(["w01 w02 w33"]) for fit in fits), atol=1e-4)


@pytest.mark.parametrize("num_topics", [3, 19])
def test_the_gibbs_pass_matches_enumeration(num_topics):
    rng = np.random.default_rng(0)
    alpha, tilt, topic_word = (
        positive(rng, 1, num_topics) / 2,
        positive(rng, 1, num_topics),
        rng.dirichlet([1, 1], num_topics),
    )
    first, second, total = np.zeros(num_topics), np.zeros(num_topics), 0.0
    for topics in itertools.product(range(num_topics), repeat=3):
        whole = np.bincount(topics, minlength=num_topics)
        weight = np.exp(gammaln(alpha + whole).sum()) * np.prod(topic_word[topics, [0, 0, 1]] * tilt[0, topics])
        first, second, total = first + weight * whole, second + weight * whole**2, total + weight
    chain = Assignments(sp.csr_matrix([[2, 1], [0, 0]]), num_topics, np.arange(2))
    sides = Side(np.zeros((2, num_topics), np.float32), alpha), Side.fixed(topic_word.T)
    np.testing.assert_allclose(chain.averaged(*sides, tilt, 1, 200_000)[0], first / total, atol=0.015)
    squares = []
    for seed in rng.integers(2**62, size=8000):
        chain.resample(*sides, tilt, seed, 5)
        squares.append(chain.doc_counts[0] ** 2)
    np.testing.assert_allclose(np.mean(squares, 0), second / total, atol=0.12)
    np.testing.assert_array_equal(chain.word_counts().sum(0), chain.doc_counts[0])


@pytest.mark.parametrize("shape", [(1, 1), (1, 4), (6, 1), (6, 4)])
def test_tables_are_the_gradient_of_the_dirichlet_multinomial(shape):
    rng = np.random.default_rng(0)
    whole, a = rng.poisson(2, (6, 4)).astype(np.float32), positive(rng, *shape)
    expected = (a * (digamma(a + whole) - digamma(a))).sum(tuple(np.flatnonzero(np.equal(shape, 1))), keepdims=True)
    np.testing.assert_allclose(count_tables(whole, a), expected, rtol=1e-4)


@given(st.integers(0, 2**32), st.floats(0.05, 0.95))
def test_a_split_loses_nothing_and_ignores_the_batch(seed, share):
    counts = sp.csr_matrix(np.random.default_rng(seed).poisson(2, (200, 50)))
    kept, aside = split_tokens(counts, share, seed)
    assert (kept + aside != counts).nnz == 0
    assert min(kept.min(), aside.min()) >= 0
    assert aside.sum() / counts.sum() == pytest.approx(share, abs=0.02)
    assert (split_tokens(counts[[7, 3]], share, seed)[1] != aside[[7, 3]]).nnz == 0
    assert (split_tokens(counts, share, seed + 1)[1] != aside).nnz > 0


@given(st.integers(0, 2**32), st.sampled_from([1, 16, 17, 70]), st.sampled_from([0, 3, 900]))
def test_the_threaded_products_are_scipys(seed, columns, rows):
    rng = np.random.default_rng(seed)
    matrix = sp.csr_matrix(rng.poisson(1.0, (rows + 1, 90)) * (rng.random((rows + 1, 1)) > 0.2))
    right, left = positive(rng, 90, columns), positive(rng, rows + 1, columns)
    np.testing.assert_allclose(Multiplier(matrix).times(right), matrix @ right, rtol=1e-5)
    np.testing.assert_allclose(Multiplier(matrix).transposed_times(left), matrix.T @ left, rtol=1e-5)


def test_the_vector_logarithm_and_row_totals_are_numpys():
    @numba.njit(fastmath=True)
    def apply(values, logs, totals):
        for at in range(0, len(values), lanes.WIDTH):
            lanes.store(logs, at, lanes.logarithm(lanes.load(values, at)))
        lanes.store(totals, 0, lanes.row_totals(logs, 0))

    values = np.random.default_rng(0).permutation(np.geomspace(1e-37, 1e37, 4096)).astype(np.float32)
    logs, totals = np.empty_like(values), np.empty(lanes.WIDTH, np.float32)
    apply(values, logs, totals)
    np.testing.assert_allclose(logs, np.log(values, dtype=float), rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(totals, logs.reshape(-1, lanes.WIDTH)[: lanes.WIDTH].sum(1), atol=1e-3)
