import itertools
import os
import subprocess
import sys

import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
import scipy.sparse as sp
from planted import combined, full_corpus, match, plant
from scipy.special import gammaln

import topiczoo as tz
from topiczoo.inference import engine
from topiczoo.inference.finishing import _KEPT
from topiczoo.inference.stages import InMemory

SCRIPT = """
import sys, numpy, topiczoo as tz
corpus = tz.datasets.bars(1000)[0]
texts = [" ".join(numpy.repeat(corpus.vocab, row)) for row in corpus.counts.toarray()]
numpy.save(sys.argv[1], tz.fit(tz.models.lda, tz.Corpus.from_texts(texts, max_df=1), num_topics=10).topic_word)
"""


def test_one_seed_gives_one_result_in_any_process_on_any_number_of_threads(tmp_path):
    for number in "13":
        environment = os.environ | {"PYTHONHASHSEED": number, "NUMBA_NUM_THREADS": number}
        subprocess.run([sys.executable, "-c", SCRIPT, tmp_path / number], env=environment, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "1.npy"), np.load(tmp_path / "3.npy"))


def test_the_seed_decides_the_result():
    first, again, other = (tz.fit(combined, full_corpus(), num_topics=4, seed=seed) for seed in (0, 0, 1))
    assert first.estimates.identical(again.estimates)
    assert not np.array_equal(first.doc_topic, other.doc_topic)


def test_a_fit_that_is_cut_short_says_so():
    with pytest.warns(tz.ConvergenceWarning, match="after 5 steps.*max_steps"):
        fit = tz.fit(tz.models.lda, plant().corpus(), num_topics=4, method=tz.SVI(max_steps=5))
    assert not fit.converged
    assert "did NOT converge" in repr(fit)


@pytest.mark.parametrize("model", [tz.models.lda, tz.models.plsi, combined])
def test_minibatches_reach_the_same_topics(model):
    fit = tz.fit(model, full_corpus(), num_topics=4, method=tz.SVI(batch_size=100))
    assert "3 minibatches" in repr(fit.plan)
    assert match(fit)[1] < 0.13


def test_minibatches_alone_count_every_token_once(monkeypatch):
    monkeypatch.setattr(InMemory, "_converge", lambda *_: True)
    planted = plant()
    fit = tz.fit(tz.models.lda, planted.corpus(), num_topics=1, alpha=1, eta=1, method=tz.SVI(batch_size=90))
    np.testing.assert_allclose(fit.topic_word[0], (planted.counts.sum(0) + 1) / (planted.counts.sum() + 40), rtol=1e-5)


def test_the_size_of_the_corpus_chooses_minibatches(monkeypatch):
    corpus = plant().corpus()
    assert "minibatches" not in repr(tz.fit(tz.models.lda, corpus, num_topics=4).plan)
    monkeypatch.setattr("topiczoo.inference.stages._BATCHED_FROM", corpus.counts.nnz - 1)
    assert "4 minibatches" in repr(tz.fit(tz.models.lda, corpus, num_topics=4).plan)


def test_progress_shows_on_a_terminal_only(capsys, monkeypatch):
    options = {"num_topics": 2, "alpha": 0.1, "eta": 0.1}
    tz.fit(tz.models.lda, plant().corpus(), **options)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    tz.fit(tz.models.lda, plant().corpus(), **options)
    assert "Fitting" in capsys.readouterr().err


UNUSED_WORDS = sp.hstack([sp.csr_matrix(plant().counts), sp.csr_matrix((400, 50_000))])
HARD = {
    "tiny_priors": (plant().counts, {"num_topics": 50, "alpha": 1e-3, "eta": 1e-3}),
    "vanishing_priors": (plant().counts, {"num_topics": 8, "alpha": 1e-37, "eta": 1e-37}),
    "unused_words": (UNUSED_WORDS, {"num_topics": 100}),
    "more_topics_than_data": ([[1, 2], [3, 0]], {"num_topics": 30}),
    "one_token": ([[1]], {"num_topics": 2}),
    "identical_documents": (np.ones((30, 5)), {"num_topics": 3}),
    "huge_counts": ([[10**6, 3, 0], [0, 5, 10**6]], {"num_topics": 2}),
}


@pytest.mark.parametrize(("counts", "options"), HARD.values(), ids=HARD)
def test_hard_cases_stay_finite(counts, options):
    corpus = tz.Corpus.from_counts(counts)
    fit = tz.fit(tz.models.lda, corpus, **options)
    for values in (fit.topic_word, fit.doc_topic, fit.transform(corpus), fit.draws(2, ["doc_topic"])["doc_topic"]):
        np.testing.assert_allclose(values.to_numpy().sum(-1), 1, atol=1e-4)
    assert (fit.topic_word > 0).all()


def test_seed_words_decide_which_topic_is_which():
    corpus, bars = tz.datasets.bars(500, alpha=0.1)
    assert match(tz.fit(tz.models.lda, corpus, num_topics=10, eta=0.1 + 10 * bars), bars)[0].tolist() == list(range(10))


def test_labels_decide_which_topic_is_which():
    planted = plant()
    alpha = 0.01 + np.eye(4)[planted.doc_topic.argmax(1)]
    for seed in range(3):
        assert match(tz.fit(tz.models.lda, planted.corpus(), num_topics=4, alpha=alpha, seed=seed))[0].tolist() == [
            0,
            1,
            2,
            3,
        ]


def test_the_gibbs_finish_predicts_short_documents_better():
    topics = np.random.default_rng(0).dirichlet(np.full(500, 0.05), 10)
    corpus = tz.Corpus.from_counts(plant(5000, 6, 0.05, topics=topics).counts)
    fits = (tz.fit(tz.models.lda, corpus[:2000], num_topics=10, method=tz.SVI(gibbs_steps=n)) for n in (None, 0))
    finished, plain = (fit.score(corpus[2000:]).perplexity for fit in fits)
    assert finished < plain


def test_a_random_start_is_another_way_to_the_same_topics():
    fits = [
        tz.fit(tz.models.lda, plant().corpus(), num_topics=4, method=tz.SVI(start=start))
        for start in ("clustered", "random")
    ]
    assert fits[1].history[0] < fits[0].history[0] - 0.1
    assert fits[1].history.iloc[-1] == pytest.approx(fits[0].history.iloc[-1], abs=0.01)
    with pytest.raises(ValueError, match="start must be"):
        tz.SVI(start="apart")


def test_the_exact_finish_averages_the_posterior():
    def model(corpus):
        with numpyro.plate("topic", 2):
            topic_word = numpyro.sample("topic_word", dist.Dirichlet(eta))
        with numpyro.plate("doc", 2):
            doc_topic = numpyro.sample("doc_topic", dist.Dirichlet(alpha))
        tz.observe_words(corpus, doc_topic, topic_word)

    corpus, eta, alpha = tz.Corpus.from_counts([[2, 1], [0, 1]]), np.array([[2, 0.3], [0.5, 1]]), np.array([0.3, 0.6])
    weights, tables = [], []
    for topics in itertools.product(range(2), repeat=4):
        by_doc, by_word = np.zeros((2, 2)), np.zeros((2, 2))
        np.add.at(by_doc, ([0, 0, 0, 1], topics), 1)
        np.add.at(by_word, (topics, [0, 0, 1, 1]), 1)
        logs = gammaln(by_doc + alpha).sum() + gammaln(by_word + eta).sum() - gammaln((by_word + eta).sum(1)).sum()
        weights, tables = [*weights, np.exp(logs)], [*tables, by_word]
    plain, finished = (
        tz.fit(model, corpus, method=tz.SVI(gibbs_steps=steps))._posterior.approximation.dirichlets["topic_word"]
        for steps in (0, 20_000)
    )
    exact = np.average(tables, 0, weights) + eta
    np.testing.assert_allclose((finished - _KEPT * plain) / (1 - _KEPT), exact, atol=0.03)


@pytest.mark.parametrize("alpha", [0.1, 1, 5])
def test_priors_are_updated_less_often_only_while_they_are_at_rest(alpha, monkeypatch):
    topics = np.random.default_rng(0).dirichlet(np.full(100, 0.1), 5)
    corpus = tz.Corpus.from_counts(plant(300, 300, alpha, topics=topics).counts)
    thinned = tz.fit(tz.models.lda, corpus, num_topics=5)
    monkeypatch.setattr(engine, "_THINNING", 1)
    every = tz.fit(tz.models.lda, corpus, num_topics=5)
    assert float(thinned.estimates["alpha"].mean()) == pytest.approx(float(every.estimates["alpha"].mean()), rel=0.1)
