from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import gammaln, softmax

import topiczoo as tz
from topiczoo.inference import course
from topiczoo.inference.kernels import FLOOR, sparse_gibbs

NUM_TOPICS = 256


def tokens(counts):
    """The document and the word of each."""
    return np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), counts.shape[1])


def new_chain(counts, num_topics, topics=None):
    topics = np.random.default_rng(0).integers(num_topics, size=counts.sum()) if topics is None else topics
    return sparse_gibbs.SparseChain(sp.csr_matrix(counts), topics.astype(np.int16), num_topics)


def predictive(counts, states, alpha, eta):
    """The log-likelihood of each row of `states`, every token being predicted from the topics of the others."""
    (docs, words), total = tokens(counts), 0
    chosen = np.eye(alpha.shape[1])[states]
    for token, (doc, word) in enumerate(zip(docs, words, strict=True)):
        others = np.arange(len(docs)) != token
        shares = chosen[:, others & (docs == doc)].sum(1) + alpha[doc]
        of_word = (chosen[:, others & (words == word)].sum(1) + eta[word]) / (chosen[:, others].sum(1) + eta.sum())
        total += np.log((shares * of_word).sum(1) / shares.sum(1))
    return total


def enumerated(counts, alpha, eta):
    """Every assignment of topics, and its posterior probability."""
    docs, words = tokens(counts)
    states = np.indices([alpha.shape[1]] * len(docs)).reshape(len(docs), -1).T
    chosen = np.eye(alpha.shape[1])[states]
    logs = -gammaln(chosen.sum(1) + eta.sum())
    for groups, prior in (docs, alpha), (words, eta):
        logs += sum(gammaln(chosen[:, groups == group].sum(1) + prior[group]) for group in np.unique(groups))
    return states, softmax(logs.sum(1))


def features(states, num_topics):
    """Each token's topic, and which pairs of tokens share one."""
    pairs = [states[:, i] == states[:, j] for i, j in combinations(range(states.shape[1]), 2)]
    return np.column_stack([np.eye(num_topics)[states].reshape(len(states), -1), *pairs])


# Where the first document is most of the corpus, one block has them all, and no size is stale.
@pytest.mark.parametrize(
    ("counts", "num_topics", "bias"),
    [
        pytest.param([[3, 1, 0, 1], [0, 0, 0, 0], [1, 0, 0, 0]], 3, 0, id="few topics"),
        pytest.param([[2, 0, 0, 0], [0, 1, 0, 0]], 35, 0, id="several vectors of topics"),
        pytest.param([[1, 0, 0, 1], [1, 0, 0, 1], [0, 2, 0, 0]], 3, 0.03, id="blocks side by side"),
    ],
)
def test_the_chain_has_the_exact_posterior(monkeypatch, counts, num_topics, bias):
    monkeypatch.setattr(sparse_gibbs, "THREADS", 1)
    counts, eta = np.array(counts), np.array([0.2, 0.9, 0.1, 0.5], np.float32)
    alpha = np.random.default_rng(1).dirichlet(np.ones(num_topics), len(counts)).astype(np.float32) * 2
    chain, draws, logs = new_chain(counts, num_topics), [], []
    assert sum(first < end for first, end in chain._docs) == (2 if bias else 1)
    for seed in np.random.default_rng(2).integers(2**62, size=20_000).tolist():
        logs.append(chain.sweep(alpha, eta, seed))
        draws.append(chain._topics.copy())
    states, probabilities = enumerated(counts, alpha, eta)
    found = np.column_stack([features(np.array(draws), num_topics), logs])
    exact = probabilities @ np.column_stack([features(states, num_topics), predictive(counts, states, alpha, eta)])
    errors = found.reshape(50, -1, len(exact)).mean(1).std(0, ddof=1) / np.sqrt(50)
    np.testing.assert_array_less(abs(found.mean(0) - exact), 5 * errors + bias + 3e-4)


def test_the_log_likelihood_leaves_each_token_out():
    """Each document may use one topic, so nothing moves. One cell is long enough for a product to underflow."""
    counts = np.array([[900, 2, 0, 1], [0, 0, 0, 0], [0, 1, 0, 0], [3, 1500, 0, 2], [0, 900, 0, 50]])
    own, eta = np.array([0, 1, 2, 3, 0]), np.array([0.2, 0.9, 0.1, 0.5], np.float32)
    alpha, topics = np.maximum(np.eye(4, dtype=np.float32)[own], FLOOR), own[tokens(counts)[0]]
    found = new_chain(counts, 4, topics).sweep(alpha, eta, 0)
    np.testing.assert_allclose(found, predictive(counts, topics[None], alpha, eta)[0], rtol=1e-4)


@given(
    arrays(int, st.tuples(st.integers(1, 6), st.integers(1, 7)), elements=st.sampled_from([0, 0, 1, 2, 25])),
    st.sampled_from([1, 2, 16, 17, 40]),
    st.sampled_from([FLOOR, 0.1, 100]),
    st.sampled_from([FLOOR, 0.1, 100]),
)
def test_the_lists_are_the_counts_of_the_topics(counts, num_topics, alpha, eta):
    """Wide priors fill the lists, and narrow ones empty them."""
    chain, (docs, words) = new_chain(counts, num_topics), tokens(counts)
    priors = np.full((1, num_topics), alpha, np.float32), np.full(counts.shape[1], eta, np.float32)
    for seed in range(8):
        assert np.isfinite(chain.sweep(*priors, seed))
        by_doc, by_word = (np.eye(size)[each].T for size, each in zip(counts.shape, (docs, words), strict=True))
        chosen = np.eye(num_topics)[chain._topics]
        np.testing.assert_array_equal(chain.doc_counts, by_doc @ chosen)
        np.testing.assert_array_equal(chain.word_counts(), by_word @ chosen)
        np.testing.assert_array_equal(chain._lengths, np.count_nonzero(by_word @ chosen, axis=1))
        np.testing.assert_array_equal(chain._sizes, chosen.sum(0))


def test_rounding_lets_no_token_into_a_masked_topic():
    """One token is enough to open the topic to the rest of its document. Large cells gather the most rounding."""
    rng, rows = np.random.default_rng(0), np.arange(100)
    counts, allowed = rng.poisson(100, (100, 20)), np.zeros((100, 16), bool)
    allowed[rows, rows % 16] = allowed[rows, rng.integers(16, size=100)] = True
    chain, alpha = new_chain(counts, 16, tokens(counts)[0] % 16), np.where(allowed, np.float32(0.1), FLOOR)
    for seed in rng.integers(2**62, size=150).tolist():
        chain.sweep(alpha, np.full(20, 0.01, np.float32), seed)
        assert not chain.doc_counts[~allowed].any()


def test_the_number_of_threads_changes_nothing(monkeypatch):
    counts, results = np.random.default_rng(0).poisson(1.0, (40, 700)), []
    for threads in 1, 2, 5:
        monkeypatch.setattr(sparse_gibbs, "THREADS", threads)
        chain, priors = new_chain(counts, 40), (np.full((1, 40), 0.1, np.float32), np.full(700, 0.05, np.float32))
        results.append([[chain.sweep(*priors, seed) for seed in range(4)], chain._topics, chain.word_counts()])
    assert chain._blocks > threads
    np.testing.assert_equal(results[1:], results[:1] * 2)


def planted(num_docs=60, seed=0):
    rng = np.random.default_rng(seed)
    topics, tags = np.random.default_rng(0).dirichlet(np.full(80, 0.1), 4), np.arange(num_docs) % 4
    meta = pd.DataFrame({"tags": np.array(list("abcd"))[tags]})
    return tz.Corpus.from_counts(rng.multinomial(40, topics[tags]), meta=meta)


def fitted(**keywords):
    return tz.fit(tz.models.lda, planted(), num_topics=NUM_TOPICS, **keywords)


def assert_same(fit, expected):
    for name in "history", "doc_topic", "topic_word":
        np.testing.assert_array_equal(getattr(fit, name), getattr(expected, name))


@pytest.fixture(scope="module")
def expected():
    return fitted()


def test_many_topics_for_few_documents_are_sampled(expected):
    assert "sparse Gibbs" in repr(expected.plan)
    assert expected.converged


def test_masked_topics_get_no_tokens():
    fit = tz.fit(tz.models.labeled, planted(), num_topics=NUM_TOPICS, labels="tags", alpha=0.1, eta=0.05)
    assert "sparse Gibbs" in repr(fit.plan)
    masked = np.arange(60)[:, None] % 4 != np.arange(4)
    assert fit.doc_topic.to_numpy()[:, :4][masked].max() < 1e-9


def test_an_update_goes_on_with_the_chain_and_keeps_the_topics():
    fit = fitted()
    before, sizes = fit.topic_word.to_numpy(), fit.doc_topic.to_numpy().mean(0)
    fit.update(planted(4, seed=1))
    assert "sparse Gibbs" in repr(fit.plan)
    updated, afresh = (sizes @ np.abs(each.topic_word.to_numpy() - before).sum(1) for each in (fit, fitted(seed=1)))
    assert updated < 0.6 * afresh


def test_validation_changes_nothing(expected):
    assert_same(fitted(method=tz.SVI(validation=planted(8, seed=1))), expected)


@pytest.mark.parametrize("steps", [7, 55], ids=["before the priors move", "after"])
def test_an_interrupted_fit_resumes_exactly(expected, tmp_path, monkeypatch, steps):
    write, sweep, sweeps = course.Course.checkpoint, sparse_gibbs.SparseChain.sweep, []

    def dying(self):
        if len(self.history) == steps:
            write(self)
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(course.Course, "checkpoint", dying)
        with pytest.raises(KeyboardInterrupt):
            fitted(checkpoint=tmp_path / "run.nc", checkpoint_seconds=0)
    monkeypatch.setattr(sparse_gibbs.SparseChain, "sweep", lambda *given: sweeps.append(1) or sweep(*given))
    assert_same(fitted(checkpoint=tmp_path / "run.nc"), expected)
    assert len(sweeps) == len(expected.history) - steps
