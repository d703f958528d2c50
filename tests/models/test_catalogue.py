"""What each model is for, on data where the answer is known."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from catalogue import TEST, TRAIN, fitted
from planted import TOPICS, VOCAB, match, plant
from scipy.special import softmax, xlogy

import topiczoo as tz


def blocks(number):
    return np.kron(np.eye(number), np.full(10, 0.1))


def test_one_author_for_each_document_gives_lda():
    corpus = plant(length=100).corpus(author=[f"a{doc}" for doc in range(400)])
    priors = {"num_topics": 4, "alpha": 0.1, "eta": 0.05}
    authors, lda = (
        tz.fit(tz.models.author_topic, corpus[:300], authors="author", **priors),
        tz.fit(tz.models.lda, corpus[:300], **priors),
    )
    own, theirs = match(authors)[0], match(lda)[0]
    np.testing.assert_allclose(authors.topic_word[own], lda.topic_word[theirs], atol=0.003)
    np.testing.assert_allclose(authors.doc_topic[:, own], lda.doc_topic[:, theirs], atol=0.02)
    assert authors.score(corpus[300:]).perplexity == pytest.approx(lda.score(corpus[300:]).perplexity, rel=0.005)


@pytest.mark.filterwarnings("ignore:.*no word in the vocabulary")
def test_a_new_author_gets_the_prior_and_a_known_one_their_interests():
    fit = fitted("author_topic")
    counts = np.zeros((4, 40), int)
    counts[3, :10] = 5
    new = tz.Corpus.from_counts(counts, VOCAB, meta={"authors": ["stranger", "a1", "a1;stranger", "stranger"]})
    shares, known = fit.transform(new).to_numpy(), fit.estimates["interests"].sel(author="a1").to_numpy()
    np.testing.assert_allclose(shares[:3], [np.full(4, 0.25), known, (known + 0.25) / 2], atol=1e-5)
    assert shares[3, match(fit)[0][0]] > 0.95


def test_ctm_recovers_a_planted_correlation_and_its_scale():
    truth, centring = np.eye(6), np.eye(6) - 1 / 6
    truth[0, 1], truth[1, 0], truth[2, 3], truth[3, 2] = 0.8, 0.8, -0.6, -0.6
    logits = np.random.default_rng(0).multivariate_normal(np.zeros(6), 4 * truth, 2000)
    corpus = tz.Corpus.from_counts(plant(2000, 60, doc_topic=softmax(logits, 1), topics=blocks(6)).counts)
    fit = tz.fit(tz.models.ctm, corpus, num_topics=6)
    order = match(fit, blocks(6))[0]
    found = fit.estimates["correlation"].to_numpy()[np.ix_(order, order)]
    others = np.sort(found[np.triu_indices(6, 1)])
    assert (found[0, 1], found[2, 3]) == (others[-1], others[0])
    assert others[-1] - others[-2] > 0.3

    # Blurred topics and wider logits explain the words almost alike, so the scale is tested with the topics given.
    def given(corpus):
        tz.observe_words(corpus, tz.logistic.logistic_normal(corpus, 6), 0.9999 * blocks(6) + 1e-4 / 60)

    estimates = tz.fit(given, corpus).estimates
    covariance = estimates["correlation"].values * np.outer(*[estimates["topic_spread"]] * 2)
    # The words say nothing of a shift in all of a document's logits.
    np.testing.assert_allclose(centring @ covariance @ centring / 4, centring @ truth @ centring, atol=0.15)


def test_stm_recovers_an_effect_on_prevalence_and_one_on_wording():
    rng, side = np.random.default_rng(0), np.arange(1000) % 2
    doc_topic = softmax(rng.normal(0, 1.5, (1000, 4)) + np.outer(side, [1.5, 0, 0, 0]), 1)
    reworded = TOPICS.copy()
    reworded[1, 10:12] = 0.19, 0.01
    counts = np.where(
        side[:, None], *(plant(1000, 60, doc_topic=doc_topic, topics=each).counts for each in (reworded, TOPICS))
    )
    corpus = tz.Corpus.from_counts(counts, VOCAB, meta={"side": np.array(["left", "right"])[side]})
    fit = tz.fit(tz.models.stm, corpus, num_topics=4, formula="side", content="side")
    order = match(fit)[0]
    weights = fit.estimates["weights"].to_numpy()[0, order]
    np.testing.assert_allclose(weights - weights[1:].mean(), [1.5, 0, 0, 0], atol=0.35)
    np.testing.assert_allclose(
        fit.topic_versions.sel(version=["left", "right"])[:, order], [TOPICS, reworded], atol=0.02
    )


def test_random_effects_pool_small_groups_and_give_a_new_one_none():
    rng = np.random.default_rng(0)
    group, effects = np.r_[np.arange(20).repeat(40), np.arange(20, 120)], rng.normal(0, 1, (120, 4))
    corpus = plant(900, 40, 0.5 * np.exp(effects[group])).corpus(shop=[f"s{each:03}" for each in group])
    fit = tz.fit(tz.models.dmr, corpus, num_topics=4, formula="1", random="shop")
    found = fit.estimates["group_effects"].to_numpy()[:, match(fit)[0]]
    slopes = [np.polyfit(effects[rows].ravel(), found[rows].ravel(), 1)[0] for rows in (slice(20), slice(20, None))]
    assert slopes[0] > 0.75 > 0.6 > slopes[1] > 0.1
    with pytest.warns(UserWarning, match="no word"):
        new = fit.transform(tz.Corpus.from_counts(np.zeros((1, 40)), VOCAB, meta={"shop": ["unseen"]}))
    np.testing.assert_allclose(new[0], fit.estimates["alpha"] / fit.estimates["alpha"].sum(), rtol=1e-4)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))])
@pytest.mark.filterwarnings("error:All .* topics are in use")
def test_hdp_finds_the_ten_bars_with_room_for_thirty(seed):
    corpus, bars = tz.datasets.bars(seed=seed)
    fit = tz.fit(tz.models.hdp, corpus, num_topics=30, seed=seed)
    assert abs(len(fit.used_topics) - 10) <= 1
    assert match(fit, bars)[1] < 0.1
    assert fit.topic_names.str.startswith("(unused").sum() == fit.coherence().isna().sum() == 30 - len(fit.used_topics)


def test_hdp_warns_when_the_truncation_binds():
    with pytest.warns(UserWarning, match="truncation binds"):
        tz.fit(tz.models.hdp, TRAIN, num_topics=3)


def test_the_mixture_recovers_clusters_and_their_sizes():
    rng, sizes = np.random.default_rng(0), [0.4, 0.3, 0.2, 0.1]
    topics, cluster = rng.dirichlet(np.full(100, 0.1), 4), rng.choice(4, 500, p=sizes)
    corpus = tz.Corpus.from_counts(plant(500, 12, doc_topic=np.eye(4)[cluster], topics=topics).counts)
    fit = tz.fit(tz.models.mixture, corpus, num_topics=4)
    order = match(fit, topics)[0]
    assert (fit.estimates["cluster"] == order[cluster]).mean() > 0.98
    np.testing.assert_allclose(fit.estimates["cluster_size"][order], np.bincount(cluster) / 500, atol=0.02)


@pytest.mark.slow
def test_pachinko_recovers_super_topics():
    rng, themes = np.random.default_rng(0), np.kron(np.eye(3), np.ones(3))
    within = np.stack([rng.dirichlet(2 * row + 0.02, 1000) for row in themes], 1)
    doc_topic = np.einsum("ds,dsk->dk", rng.dirichlet(np.full(3, 0.3), 1000), within)
    corpus = tz.Corpus.from_counts(plant(1000, 80, doc_topic=doc_topic, topics=blocks(9)).counts)
    # Topics this correlated have local optima, for LDA too.
    fits = (tz.fit(tz.models.pachinko, corpus, num_topics=9, num_super=3, seed=seed) for seed in range(4))
    fit = max(fits, key=lambda fit: fit.history.iloc[-1])
    found = fit.estimates["super_topic"].to_numpy()[:, match(fit, blocks(9))[0]]
    found = found[np.argsort(found.argmax(1))] / found.sum(1)[np.argsort(found.argmax(1)), None]
    np.testing.assert_allclose(found, themes / 3, atol=0.05)


def test_rare_seed_words_still_lead_their_topics_after_a_long_run():
    topics = TOPICS * np.tile([0.1, *[1.1] * 9], 4)
    corpus, seeds = plant(2000, topics=topics).corpus(), {"last": ["w30"], "first": ["w00"]}
    fit = tz.fit(tz.models.seeded, corpus, num_topics=4, seeds=seeds, method=tz.SVI(gibbs_steps=400))
    assert fit.top_words(1)[0][:2].tolist() == ["w30", "w00"]
    assert match(fit, topics)[0][[3, 0]].tolist() == [0, 1]
    assert fit.topic_names[:2].tolist() == ["last", "first"]


@pytest.mark.parametrize("method", ["svi", tz.MCMC(chains=1, warmup=10, draws=20)], ids=["svi", "mcmc"])
@pytest.mark.filterwarnings("ignore::topiczoo.ConvergenceWarning")
def test_labels_restrict_a_documents_topics(method):
    allowed = np.eye(4, dtype=bool)[np.random.default_rng(0).integers(4, size=(2, 400))].any(0)
    tags = [";".join(np.array(list("abcd"))[row]) for row in allowed]
    corpus = plant(alpha=np.where(allowed, 1, 1e-9)).corpus(tags=[None, *tags[1:]])
    fit = tz.fit(tz.models.labeled, corpus, labels="tags", method=method)
    assert fit.doc_topic.to_numpy()[1:][~allowed[1:]].max() < 1e-9
    assert (match(fit)[0].tolist(), fit.topic_names.tolist()) == ([0, 1, 2, 3], list("abcd"))
    assert fit.transform(["w21 w22 w23 w24 w25 w26 " * 5])[0, 2] > 0.85


def test_dynamic_recovers_a_drift_and_beats_lda():
    year, tilt = np.arange(1200) % 4, np.tile(np.linspace(-1, 1, 10), 4)
    versions = np.array(
        [TOPICS * np.exp(tilt * (slice_ - 1.5) * np.array([[0.7], [0], [0], [0]])) for slice_ in range(4)]
    )
    versions /= versions.sum(2, keepdims=True)
    counts = np.choose(year[:, None], [plant(1200, topics=each).counts for each in versions])
    corpus = tz.Corpus.from_counts(counts, VOCAB, meta={"year": 2000 + year})
    fit = tz.fit(tz.models.dynamic, corpus[:1000], num_topics=4, time="year")
    assert fit.topic_versions["version"].values.tolist() == [2000, 2001, 2002, 2003]
    np.testing.assert_allclose(fit.topic_versions[:, match(fit)[0]], versions, atol=0.025)
    lda = tz.fit(tz.models.lda, corpus[:1000], num_topics=4)
    assert fit.score(corpus[1000:]).perplexity < 0.985 * lda.score(corpus[1000:]).perplexity


def test_rtm_learns_that_linked_documents_share_topics_and_not_from_random_links():
    shuffled = tz.Corpus.from_counts(
        TRAIN.counts, graphs={"cites": np.random.default_rng(0).permutation(300)[TRAIN.graphs["cites"]]}
    )
    assert fitted("rtm").estimates["cites_weights"].min() > 3
    assert abs(tz.fit(tz.models.rtm, shuffled, num_topics=4, graph="cites").estimates["cites_weights"].mean()) < 0.7


def test_etm_puts_an_unseen_word_in_the_topic_of_its_neighbours():
    counts = plant().counts * (np.arange(40) != 5)
    vectors = dict(
        zip(VOCAB[::-1], 10 * TOPICS.T[::-1] + np.random.default_rng(0).normal(0, 0.05, (40, 4)), strict=True)
    )
    fit = tz.fit(tz.models.etm, tz.Corpus.from_counts(counts, VOCAB), num_topics=4, embeddings=vectors)
    unseen = fit.topic_word.sel(word="w05")
    assert unseen[match(fit)[0][0]] > 0.9 * unseen.sum()


def test_nmf_reaches_a_divergence_no_worse_than_scikit_learns():
    from sklearn.decomposition import NMF

    counts, fit = TRAIN.counts.toarray(), fitted("nmf")
    peer = NMF(4, beta_loss="kullback-leibler", solver="mu", init="nndsvda", max_iter=1000, random_state=0)
    own = (fit.estimates["size"] * fit.doc_topic).to_numpy() @ fit.topic_word.to_numpy()
    ours, theirs = (
        (xlogy(counts, counts) - xlogy(counts, rates) - counts + rates).sum()
        for rates in (own, peer.fit_transform(counts) @ peer.components_)
    )
    assert ours <= theirs * 1.001


def test_lsi_is_the_svd_of_the_weighted_counts():
    found = tz.lsi(TRAIN, 4)
    weights = found.pipeline[0].transform(TRAIN.counts).toarray()
    left, values, right = np.linalg.svd(weights, full_matrices=False)
    np.testing.assert_allclose(
        found.doc_topic.values @ found.topic_word.values, left[:, :4] * values[:4] @ right[:4], atol=1e-6
    )


def test_the_symmetric_form_gives_the_same_joint_distribution():
    fit, view = fitted("plsi"), fitted("plsi").symmetric()
    joint = (view["topic_share"] * view["topic_doc"] * view["topic_word"]).sum("topic")
    np.testing.assert_allclose(joint, TRAIN.weights[:, None] * (fit.doc_topic.values @ fit.topic_word.values))
    np.testing.assert_allclose(view["topic_doc"].sum("doc"), 1)


def test_a_link_between_strangers_gets_a_long_edge():
    false = np.column_stack([np.flatnonzero(TRAIN.meta["party"] == party)[:20] for party in "ab"])
    corpus = tz.Corpus.from_counts(TRAIN.counts, graphs={"cites": np.vstack([TRAIN.graphs["cites"], false])})
    fit = tz.fit(tz.models.latent_mrf, corpus, num_topics=4, graph="cites", strength=10.0)
    party, lengths = TRAIN.meta["party"].to_numpy()[corpus.edges("cites")], fit.estimates["cites_length"]
    assert np.median(lengths[party[:, 0] != party[:, 1]]) > 2 * np.median(lengths[party[:, 0] == party[:, 1]])


@pytest.mark.slow
def test_prodlda_explains_why_it_cannot_be_sampled_and_still_exports():
    with pytest.raises(ValueError, match="encoder network"):
        fitted("prodlda").intervals()
    assert "doc_logits" in fitted("prodlda").to_arviz()["approximate"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:All 4 topics")
def test_any_of_them_can_be_compared():
    from catalogue import MODELS

    names = ["lda", "mixture", "dynamic", "prodlda", "labeled"]
    comparison = tz.compare({name: MODELS[name] for name in names}, TRAIN, 4, repeats=1, split=tz.splits.tokens(0.2))
    perplexity = comparison.table["perplexity"]
    assert not comparison.errors
    assert perplexity["dynamic"] == pytest.approx(perplexity["lda"], rel=0.02)
    assert perplexity["lda"] < perplexity["mixture"] < 20


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (partial(tz.models.seeded, seeds=[["W07"]]), "Did you mean 'w07'"),
        (partial(tz.models.seeded, seeds=["w00", "w10"]), "list of words for each"),
        (partial(tz.models.labeled, labels="year"), "each needs a topic"),
        (partial(tz.models.stm, content="rating"), "too many"),
        (partial(tz.models.dynamic, time="party"), "must hold numbers"),
        (partial(tz.models.etm, embeddings=np.ones((3, 2))), "a row for each"),
        (partial(tz.models.etm, embeddings=pd.DataFrame(np.eye(2), ["W00", "W01"])), "Only 0 of"),
    ],
)
def test_a_bad_option_names_its_cause(model, message):
    with pytest.raises(ValueError, match=message):
        tz.fit(model, TEST, num_topics=4)


def test_labels_hold_where_the_words_pull_the_other_way_and_new_ones_are_not_read():
    corpus = tz.datasets.state_of_the_union()[::24]
    corpus.meta["era"] = era = pd.qcut(corpus.meta["year"], 4, labels=False)
    fit = tz.fit(tz.models.labeled, corpus[::2], labels="era")
    assert fit.doc_topic.to_numpy()[np.arange(len(era[::2])), era[::2]].min() > 1 - 1e-6
    np.testing.assert_allclose(fit.transform(corpus[1::2]), fit.transform(list(corpus[1::2].texts)), atol=1e-6)
    assert 0.6 < (fit.transform(corpus[1::2]).argmax("topic") == era[1::2].to_numpy()).mean() < 1


def test_a_difference_in_wording_is_not_reported_as_one_in_shares():
    side, blurred = (np.arange(3000) % 5 == 0).astype(int), 0.7 * TOPICS + 0.3 / 40
    versions = np.array([blurred, np.vstack([(blurred[0] + blurred[1]) / 2, blurred[1:]])])
    counts = np.choose(side[:, None], [plant(3000, 30, 0.3, topics=each).counts for each in versions])

    def given(corpus):
        tz.observe_words(corpus, tz.priors.doc_topic(corpus, 4, 0.3), versions, corpus.levels("side"))

    fit = tz.fit(given, tz.Corpus.from_counts(counts, meta={"side": side}))
    assert fit.effects("side")["effect"].abs().max() < 0.04  # pooled topics give 0.12


def test_topics_that_were_fitted_to_a_column_are_not_tested_against_it():
    fit = fitted("author_topic")
    with pytest.warns(UserWarning, match="made to differ by 'authors'"):
        assert fit.contrast("authors", "a1", "a2", sep=";")["q"].isna().all()
    assert fit.effects("year")["q"].notna().all()
    assert fit.similar(0)["distance"].min() > 0
    assert fit.unusual(within="authors")["score"].max() > 0.01


def test_a_model_that_observes_nothing_or_uses_numpy_on_a_site_says_so():
    with pytest.raises(ValueError, match="observes nothing"):
        tz.fit(lambda corpus: tz.priors.doc_topic(corpus, 4), TEST)
    with pytest.raises(TypeError, match=r"Use jax\.numpy"):
        tz.fit(lambda corpus: np.exp(tz.priors.doc_topic(corpus, 4)), TEST)
