"""Planted parameters are found, and each model reduces to a simpler one."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro import handlers
from planted import TOPICS, full_corpus, match, plant
from scipy.special import expit, softmax

import topiczoo as tz
from topiczoo.models.distances import DISTANCES

FIXED = {"num_topics": 4, "alpha": 0.3, "eta": 0.05}
UNSAMPLED = {**FIXED, "method": tz.SVI(gibbs_steps=0)}  # one changed draw would hide an equality to rounding


def test_all_ten_bars_are_found_for_nine_seeds_in_ten():
    errors = []
    for seed in range(10):
        corpus, bars = tz.datasets.bars(seed=seed)
        errors.append(match(tz.fit(tz.models.lda, corpus, num_topics=10, seed=seed), bars)[1])
    assert sorted(errors)[8] <= 0.12


@pytest.mark.parametrize(
    ("alpha", "length", "kind"),
    [([0.05, 0.2, 0.5, 1.5], 50, "asymmetric"), (0.05, 6, "symmetric"), (1, 6, "symmetric")],
)
def test_the_prior_on_documents_is_learned_without_bias_given_the_topics(alpha, length, kind):
    topics = 0.8 * TOPICS + 0.2 / 40
    model = handlers.condition(tz.models.lda, {"topic_word": topics})
    fit = tz.fit(model, plant(6000, length, alpha, topics=topics).corpus(), num_topics=4, alpha=kind, eta=1)
    np.testing.assert_allclose(fit.estimates["alpha"], alpha, rtol=0.1)


def test_lda_learns_the_prior_on_words():
    topics = np.random.default_rng(0).dirichlet(np.full(1000, 0.2), 4)
    fit = tz.fit(tz.models.lda, tz.Corpus.from_counts(plant(1000, 100, topics=topics).counts), num_topics=4)
    assert fit.estimates["eta"] == pytest.approx(0.2, rel=0.15)


def test_one_topic_is_the_smoothed_word_frequencies():
    counts = np.column_stack([plant(30).counts, np.zeros(30)])
    fit = tz.fit(tz.models.lda, tz.Corpus.from_counts(counts), num_topics=1, alpha=1, eta=0.5)
    np.testing.assert_allclose(fit.topic_word[0], (counts.sum(0) + 0.5) / (counts.sum() + 0.5 * 41), rtol=1e-5)


def test_plsi_without_smoothing_is_a_fixed_point_of_em():
    counts = plant(100, alpha=1.0, topics=0.8 * TOPICS + 0.2 / 40).counts
    method = tz.SVI(tolerance=1e-7, max_steps=5000)
    fit = tz.fit(tz.models.plsi, tz.Corpus.from_counts(counts), num_topics=4, smoothing=0, method=method)
    doc_topic, topic_word = fit.doc_topic.to_numpy(), fit.topic_word.to_numpy()
    ratio = counts / (doc_topic @ topic_word)
    for before, after in [
        (doc_topic, doc_topic * (ratio @ topic_word.T)),
        (topic_word, topic_word * (doc_topic.T @ ratio)),
    ]:
        np.testing.assert_allclose(after / after.sum(1, keepdims=True), before, atol=2e-4)


def test_plsi_gives_even_unseen_words_a_useful_probability():
    counts = plant(60, 5).counts
    train = tz.Corpus.from_counts(counts[:30] * (np.arange(40) > 0))
    fit = tz.fit(tz.models.plsi, train, num_topics=20)
    assert fit.score(tz.Corpus.from_counts(counts[30:])).perplexity < 200


def test_dmr_recovers_weights_in_the_covariates_own_units():
    rng = np.random.default_rng(0)
    treated, income = rng.integers(2, size=3000), rng.normal(50_000, 10_000, 3000)
    weights = np.array([[1.0, -1.0, 0.0, 0.5], [0.0, 0.4e-4, -0.6e-4, 0.0]])
    alpha = 0.3 * np.exp(np.column_stack([treated - 0.5, income - 50_000]) @ weights)
    corpus = plant(3000, alpha=alpha).corpus(treated=treated, income=income)
    fit = tz.fit(tz.models.dmr, corpus, num_topics=4, formula="treated + income")
    found = fit.estimates["weights"].sel(covariate=["treated", "income"])[:, match(fit)[0]]
    np.testing.assert_allclose(found * [[1], [1e4]], weights * [[1], [1e4]], atol=0.15)


def test_dmr_shrinks_a_useless_covariate_to_lda():
    junk = [f"level{level}" for level in np.random.default_rng(1).integers(30, size=700)]
    corpus = plant(700, 10).corpus(junk=junk)
    lda = tz.fit(tz.models.lda, corpus[:400], num_topics=4)
    dmr = tz.fit(tz.models.dmr, corpus[:400], num_topics=4, formula="junk")
    assert dmr.score(corpus[400:]).perplexity == pytest.approx(lda.score(corpus[400:]).perplexity, rel=0.005)


def test_dmr_survives_an_extreme_covariate():
    x = np.r_[np.random.default_rng(0).normal(size=398), 1e4, -1e4]
    assert match(tz.fit(tz.models.dmr, plant().corpus(x=x), num_topics=4, formula="x"))[1] < 0.1


COEFFICIENTS = np.array([2.0, -1.0, 0.0, 1.0])


@pytest.mark.parametrize(
    ("length", "blur", "topics_given"),
    [(50, 0.0, False), (30, 0.3, False), (8, 0.0, True)],
    ids=["long", "overlapping", "short"],
)
def test_slda_recovers_coefficients_and_noise(length, blur, topics_given):
    """On short documents, a regression on `doc_topic` in place of the shares would find far more noise.

    Their topics are given: eight tokens barely tell mixed documents from blurred topics, which rescales the shares.
    """
    topics = (1 - blur) * TOPICS + blur / 40
    planted, rng = plant(2000, length, 0.3, topics=topics), np.random.default_rng(1)
    y = 1000 + 100 * (planted.shares @ COEFFICIENTS + rng.normal(0, 0.2, 2000))
    y[::4] = np.nan
    model = handlers.condition(tz.models.slda, {"topic_word": topics + 1e-9} if topics_given else {})
    fit = tz.fit(model, planted.corpus(y=y), num_topics=4, response="y")
    found = (fit.estimates["y_coefficients"][match(fit, topics)[0]] - 1000) / 100
    np.testing.assert_allclose(found, COEFFICIENTS, atol=0.1)
    assert fit.estimates["y_noise"] == pytest.approx(20, rel=0.15)


def test_slda_predicts_without_seeing_the_response():
    planted = plant(500)
    y = 3 * planted.shares[:, 0] + np.random.default_rng(1).normal(0, 0.1, 500)
    corpus = planted.corpus(y=y)
    fit = tz.fit(tz.models.slda, corpus[:400], num_topics=4, response="y")
    predicted = fit.predict(corpus[400:])["mean"]
    assert 1 - np.mean((predicted - y[400:]) ** 2) / y[400:].var() > 0.97
    for other in (planted.corpus(y=-y), planted.corpus()):
        np.testing.assert_array_equal(fit.predict(other[400:])["mean"], predicted)


@pytest.mark.parametrize("family", ["binary", "count", "categorical"])
def test_slda_recovers_other_responses(family):
    planted, rng = plant(3000, 30), np.random.default_rng(1)
    linear = planted.shares @ COEFFICIENTS
    classes = softmax(np.column_stack([linear, -linear, 0 * linear]), 1)
    y, truth, column = {
        "binary": (np.where(rng.random(3000) < expit(linear), "yes", "no"), expit(linear), "mean"),
        "count": (rng.poisson(np.exp(linear)), np.exp(linear), "mean"),
        "categorical": (np.array(list("abc"))[rng.multinomial(1, classes).argmax(1)], classes[:, 1], "p(b)"),
    }[family]
    corpus = planted.corpus(y=y)
    fit = tz.fit(tz.models.slda, corpus, num_topics=4, response="y", family=family if family == "count" else None)
    np.testing.assert_allclose(fit.predict(corpus[:200])[column], truth[:200], atol=0.06, rtol=0.1)


def test_a_curved_response_is_averaged_over_the_shares():
    """One token of a word that both topics use is wholly in one topic or the other, never half in each."""

    def model(corpus):
        shares = tz.observe_words(corpus, np.full((corpus.num_docs, 2), 0.5), np.full((2, 400), 1 / 400))
        numpyro.sample("y", dist.Poisson(jnp.exp(4 * shares[:, 0])), obs=np.ones(corpus.num_docs))

    corpus = tz.Corpus.from_counts(np.eye(400))
    assert tz.fit(model, corpus).predict(corpus)["mean"].mean() == pytest.approx((1 + np.e**4) / 2, rel=0.03)


@pytest.mark.parametrize(
    ("values", "family", "message"),
    [
        ("abc", "binary", "3 values, not two"),
        ([0.5, 1, 2], "count", "not a count"),
        ("abc", "normal", "must hold numbers"),
        ([1, 1, np.nan], None, "at least two"),
        ([1, 2, np.inf], None, "infinite"),
        ([1e9, 1e9 + 1, 1e9 + 2], None, "Subtract a constant"),
        ([1, 2, 3], "gamma", "no response family"),
    ],
)
def test_a_response_that_does_not_suit_its_family_is_refused(values, family, message):
    with pytest.raises(ValueError, match=message):
        tz.fit(tz.models.slda, plant(3).corpus(y=list(values)), num_topics=2, response="y", family=family)


@pytest.mark.parametrize(("strength", "tolerance"), [(0, 0), (1e-6, 1e-4)])
def test_zero_strength_gives_lda(strength, tolerance):
    corpus = full_corpus()
    mrf = tz.fit(tz.models.mrf, corpus, graph="cites", strength=strength, **UNSAMPLED)
    lda = tz.fit(tz.models.lda, corpus, **UNSAMPLED)
    np.testing.assert_allclose(mrf.doc_topic, lda.doc_topic, atol=tolerance)
    np.testing.assert_allclose(mrf.topic_word, lda.topic_word, atol=tolerance)


def test_weights_multiply_the_strength():
    pairs = full_corpus().graphs["cites"]
    corpus = plant(300).corpus({"plain": pairs, "heavy": np.column_stack([pairs, np.full(len(pairs), 4)])})
    plain = tz.fit(tz.models.mrf, corpus, graph="plain", strength=8, **UNSAMPLED)
    heavy = tz.fit(tz.models.mrf, corpus, graph="heavy", strength=2, **UNSAMPLED)
    np.testing.assert_allclose(heavy.doc_topic, plain.doc_topic, atol=1e-4)


def neighbourhoods():
    """Short documents in runs of ten that share their proportions, with a true graph and a shuffled one."""
    rng = np.random.default_rng(0)
    planted = plant(length=6, doc_topic=rng.dirichlet(np.full(4, 0.3), 150).repeat(10, 0))
    planted.counts[[3, 4]] = 0
    pairs = np.array([(row, row + step) for row in range(1500) for step in (1, 2) if row % 10 + step < 10])
    return planted, planted.corpus({"true": pairs, "shuffled": rng.permutation(1500)[pairs]})


@pytest.mark.filterwarnings("ignore:.*no word in the vocabulary")
@pytest.mark.parametrize("distance", DISTANCES)
def test_a_true_graph_sharpens_the_proportions_under_every_distance(distance):
    planted, corpus = neighbourhoods()
    fits = [
        tz.fit(tz.models.mrf, corpus, graph="true", distance=distance, **FIXED),
        tz.fit(tz.models.lda, corpus, **FIXED),
    ]
    with_graph, without = (np.abs(fit.doc_topic[:, match(fit)[0]] - planted.doc_topic).mean() for fit in fits)
    assert with_graph < 0.85 * without


@pytest.mark.filterwarnings("ignore:.*no word in the vocabulary")
def test_tuning_tells_a_true_graph_from_a_shuffled_one():
    _, corpus = neighbourhoods()
    fit = tz.fit(tz.models.mrf, corpus, graph=["true", "shuffled"], **FIXED)
    assert fit.estimates["true_strength"] > 3
    assert fit.estimates["shuffled_strength"] < 0.5
    # Too small a prior leaves something to gain from any smoothing, and the graph must not get the credit.
    alone = tz.fit(tz.models.mrf, corpus, graph="shuffled", **{**FIXED, "alpha": 0.1})
    assert alone.estimates["shuffled_strength"] < 0.7


@pytest.mark.filterwarnings("ignore:.*no word in the vocabulary")
def test_a_new_document_without_words_takes_its_neighbours_topics():
    _, corpus = neighbourhoods()
    fit = tz.fit(tz.models.mrf, corpus[np.arange(1500) != 3], graph="true", strength=20, **FIXED)
    neighbours = fit.doc_topic.sel(doc=[1, 2, 5]).mean("doc")
    assert np.abs(neighbours - 0.25).max() > 0.2
    np.testing.assert_allclose(fit.transform(corpus[[3]])[0], neighbours, atol=0.06)
