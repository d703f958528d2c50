"""Held-out likelihoods against exact sums, and the faults that mislead in other libraries."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from planted import TOPICS, VOCAB, full_corpus, plant
from scipy.special import gammaln, logsumexp

import topiczoo as tz
from topiczoo.inference.likelihoods import left_to_right

SMALL = np.array([[0.6, 0.3, 0.05, 0.05], [0.1, 0.1, 0.7, 0.1], [0.25, 0.05, 0.2, 0.5]])
DOCS = np.array([[2, 1, 3, 1], [0, 0, 0, 1], [0, 0, 0, 0], [4, 0, 0, 3], [1, 1, 1, 0]])


def exact(row, alpha, topics=SMALL):
    words = np.repeat(np.arange(len(row)), row)
    assigned = np.array(list(product(range(len(topics)), repeat=len(words))), int)
    counts = (assigned[..., None] == np.arange(len(topics))).sum(1)
    prior = (gammaln(counts + alpha) - gammaln(alpha)).sum(1) + gammaln(alpha.sum()) - gammaln(alpha.sum() + len(words))
    return logsumexp(prior + np.log(topics[assigned, words]).sum(1))


@pytest.mark.parametrize("alpha", [np.array([0.02, 0.05, 0.1]), np.array([2.0, 0.5, 1.0])])
def test_the_marginal_estimator_matches_enumeration(alpha):
    corpus = tz.Corpus.from_counts(DOCS[[0, 1, 3, 4]])
    score = tz.fit(tz.given_topics(SMALL), corpus, alpha=alpha).score(tz.Corpus.from_counts(DOCS), estimator="marginal")
    np.testing.assert_allclose(score.log_likelihood, [exact(row, alpha) for row in DOCS], atol=0.06)
    assert score.tokens.tolist() == DOCS.sum(1).tolist()
    assert "left-to-right" in repr(score)


def test_the_marginal_estimator_holds_on_long_documents():
    """With two topics, the integral over the proportion can be taken on a grid."""
    topics = np.random.default_rng(0).dirichlet(np.full(30, 0.5), 2)
    corpus = tz.Corpus.from_counts(np.random.default_rng(1).multinomial(1000, [0.3, 0.7] @ topics, 20))
    grid = (np.arange(4000) + 0.5) / 4000
    logs = corpus.counts @ np.log(np.column_stack([grid, 1 - grid]) @ topics).T
    errors = left_to_right(corpus.counts, np.ones((1, 2)), topics, 0) - (logsumexp(logs, 1) - np.log(4000))
    assert np.abs(errors).max() < 1.5
    assert abs(errors.mean()) < 0.3


def test_the_marginal_estimator_uses_each_documents_own_prior():
    def model(corpus):
        alpha = np.exp(np.outer(corpus.column("x"), [1.0, 0, -1]))
        tz.observe_words(corpus, tz.priors.doc_topic(corpus, 3, alpha), SMALL)

    corpus = tz.Corpus.from_counts(DOCS[[0, 3, 4]], meta=pd.DataFrame({"x": [2.0, -2, 0]}))
    expected = [exact(row, np.exp([x, 0, -x])) for row, x in zip(DOCS[[0, 3, 4]], [2, -2, 0], strict=True)]
    np.testing.assert_allclose(
        tz.fit(model, corpus).score(corpus, estimator="marginal").log_likelihood, expected, atol=0.06
    )


def test_completion_matches_enumeration():
    alpha, corpus = np.array([0.3, 0.2, 0.5]), tz.Corpus.from_counts(np.tile(DOCS[[0, 3, 4]], (4, 1)))
    (fold,) = tz.splits.documents(0.5, seen=2)(corpus)
    expected = []
    for seen, scored in zip(fold.seen.toarray(), fold.scored.toarray(), strict=True):
        expected.append(scored @ [exact(seen + word, alpha) - exact(seen, alpha) for word in np.eye(4, dtype=int)])
    score = tz.fit(tz.given_topics(SMALL), fold.train, alpha=alpha).score(fold)
    np.testing.assert_allclose(score.log_likelihood, expected, rtol=0.04)


@pytest.mark.parametrize("estimator", ["completion", "marginal"])
def test_a_uniform_models_perplexity_is_the_size_of_the_vocabulary(estimator):
    corpus = plant(30).corpus()
    score = tz.fit(tz.given_topics(np.ones((4, 40))), corpus, alpha=0.1).score(corpus, estimator=estimator)
    assert score.perplexity == pytest.approx(40, rel=1e-5)


def test_marginal_scores_add_up_over_batches():
    corpus = plant(60).corpus()
    fit = tz.fit(tz.models.lda, corpus[:40], num_topics=4)
    together, first, rest = (
        fit.score(part, estimator="marginal").elpd for part in (corpus[40:], corpus[40:43], corpus[43:])
    )
    assert first + rest == pytest.approx(together, rel=1e-6)


def test_the_marginal_estimator_refuses_a_prior_that_it_cannot_integrate():
    corpus = full_corpus(40)
    with pytest.raises(ValueError, match="Score by completion"):
        tz.fit(tz.models.plsi, corpus, num_topics=2).score(corpus, estimator="marginal")


def test_the_last_monitored_perplexity_is_the_public_scorers_and_monitoring_changes_nothing():
    corpus = plant(200).corpus()
    plain = tz.fit(tz.models.lda, corpus[:150], num_topics=4)
    fit = tz.fit(tz.models.lda, corpus[:150], num_topics=4, method=tz.SVI(validation=corpus[150:]))
    assert fit.validation.iloc[-1] == fit.score(corpus[150:]).perplexity < fit.validation.iloc[0]
    assert fit.validation.index[:3].tolist() == [1, 2, 4]
    np.testing.assert_array_equal(fit.topic_word, plain.topic_word)


def test_a_prior_that_is_shared_only_in_training_is_not_assumed_for_new_metadata():
    def model(corpus):
        boost = corpus.column("boost")
        alpha = 0.1 + np.outer(boost, [1, 0, 0]) if boost.any() else 0.1
        tz.observe_words(corpus, tz.priors.doc_topic(corpus, 3, alpha), SMALL)

    fit = tz.fit(model, tz.Corpus.from_counts(DOCS[[0, 3]], meta={"boost": [0, 0]}))
    with pytest.raises(ValueError, match="depends on which others"):
        fit.transform(tz.Corpus.from_counts(DOCS[[1]], meta={"boost": [100]}))


def test_given_topics_are_matched_by_spelling():
    corpus, order = plant(50).corpus(), np.random.default_rng(0).permutation(40)
    shuffled = pd.DataFrame(
        np.column_stack([7 * TOPICS[:, order], np.ones(4)]), columns=[*np.array(VOCAB)[order], "other"]
    )
    np.testing.assert_allclose(tz.fit(tz.given_topics(shuffled), corpus).topic_word, TOPICS, atol=1e-6)
    with pytest.raises(ValueError, match="lack 1 of the corpus's words, such as 'w00'"):
        tz.fit(tz.given_topics(TOPICS[:, 1:], VOCAB[1:]), corpus)
    with pytest.raises(ValueError, match="transpose"):
        tz.given_topics(TOPICS.T, VOCAB)
