"""Models written by hand get the right rule, and the rule gives the right answer."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro import handlers
from numpyro.infer.autoguide import AutoDelta, AutoNormal
from planted import TOPICS, combined, full_corpus, match, plant

import topiczoo as tz
from topiczoo.inference.plan import Rule


def by_hand(corpus, num_topics):
    with numpyro.plate("topic", num_topics):
        topic_word = numpyro.sample("topic_word", dist.Dirichlet(jnp.full(corpus.num_words, 0.05)))
    with numpyro.plate("doc", corpus.num_docs):
        doc_topic = numpyro.sample("doc_topic", dist.Dirichlet(jnp.full(num_topics, 0.1)))
    return doc_topic, topic_word, tz.observe_words(corpus, doc_topic, topic_word)


def test_lda_by_hand_is_the_built_in_with_fixed_priors():
    fit = tz.fit(by_hand, plant().corpus(), num_topics=4)
    built_in = tz.fit(tz.models.lda, plant().corpus(), num_topics=4, alpha=0.1, eta=0.05)
    assert fit.plan.rules == {"topic_word": Rule.COLLAPSED, "doc_topic": Rule.COLLAPSED, "words": Rule.WORDS}
    np.testing.assert_array_equal(fit.topic_word, built_in.topic_word)
    assert fit.estimates["topic_word"].dims == ("topic", "word")


def test_the_combined_model_gets_a_rule_for_every_term():
    plan = tz.fit(combined, full_corpus(), num_topics=4).plan
    expected = {
        "weights": Rule.GRADIENT,
        "cites_strength": Rule.TUNED,
        "cites_smooth": Rule.MESSAGE,
        "rating": Rule.TILT,
    }
    assert expected.items() <= plan.rules.items()
    assert "normaliser" in repr(plan).split("weights")[1].splitlines()[0]


def with_factor(term):
    def model(corpus, num_topics):
        numpyro.factor("extra", term(*by_hand(corpus, num_topics)))

    return model


def test_a_log_factor_acts_as_a_larger_concentration():
    corpus = plant(200, 200).corpus()
    fit = tz.fit(with_factor(lambda doc_topic, *_: 5 * jnp.log(doc_topic).sum()), corpus, num_topics=4)
    larger = tz.fit(tz.models.lda, corpus, num_topics=4, alpha=5.1, eta=0.05)
    np.testing.assert_allclose(fit.doc_topic[:, match(fit)[0]], larger.doc_topic[:, match(larger)[0]], atol=0.005)


@pytest.mark.parametrize("which", [0, 1], ids=["doc_topic", "topic_word"])
def test_adding_a_multiple_of_the_sum_to_a_term_changes_nothing(which):
    def fit(shift):
        model = with_factor(lambda *sites: [-20, -2000][which] * (sites[which] ** 2).sum() + shift * sites[which].sum())
        return tz.fit(model, plant().corpus(), num_topics=4, method=tz.SVI(gibbs_steps=0)).estimates[
            ["doc_topic", "topic_word"][which]
        ]

    np.testing.assert_allclose(fit(-50.0), fit(30.0), atol=1e-4)
    assert (
        np.abs(
            fit(0.0)
            - tz.fit(by_hand, plant().corpus(), num_topics=4, method=tz.SVI(gibbs_steps=0)).estimates[fit(0.0).name]
        ).max()
        > 1e-4
    )


def test_a_linear_term_on_the_shares_tilts_exactly():
    """With fixed proportions, tokens are independent and the tilted posterior is known."""
    corpus, topic_word = tz.Corpus.from_counts([[3, 1]]), np.array([[0.8, 0.2], [0.4, 0.6]])

    def model(corpus):
        shares = tz.observe_words(corpus, jnp.full((1, 2), 0.5), topic_word)
        numpyro.factor("lean", 4.0 * shares[0, 0])
        numpyro.deterministic("shares", shares)

    tilted = topic_word * np.array([[np.e], [1]])
    expected = tilted / tilted.sum(0) @ [0.75, 0.25]
    np.testing.assert_allclose(tz.fit(model, corpus).draws(1)["shares"][0, 0], expected, atol=1e-3)


def test_sites_apart_from_the_words_get_their_exact_normal_posterior():
    values = np.array([1200.0, 1500.0, np.nan, 900.0])

    def model(corpus, num_topics):
        by_hand(corpus, num_topics)
        mean = numpyro.sample("mean", dist.Normal(0, 1000))
        with handlers.scale(scale=2.0), handlers.mask(mask=~np.isnan(values)):
            numpyro.sample("values", dist.Normal(mean, 100), obs=values)

    fit = tz.fit(model, plant().corpus(), num_topics=4)
    precision = 1000.0**-2 + 6 * 100.0**-2
    assert fit.estimates["mean"] == pytest.approx(2 * 3600 * 100.0**-2 / precision, rel=1e-3)
    assert fit.draws(2000, ["mean"])["mean"].std() == pytest.approx(precision**-0.5, rel=0.1)


def test_a_regression_by_hand_copes_with_raw_units():
    year = np.random.default_rng(0).uniform(-1, 1, 2000) * 500
    slopes = np.array([2e-3, -2e-3, 0, 1e-3])

    def model(corpus, num_topics):
        weights = numpyro.sample("weights", dist.Normal(0, 1).expand([num_topics]).to_event(1))
        alpha = 0.3 * jnp.exp(corpus.column("year")[:, None] * weights)
        tz.observe_words(
            corpus, tz.priors.doc_topic(corpus, num_topics, alpha), tz.priors.topic_word(corpus, num_topics)
        )

    fit = tz.fit(model, plant(2000, alpha=0.3 * np.exp(np.outer(year, slopes))).corpus(year=year), num_topics=4)
    np.testing.assert_allclose(fit.estimates["weights"][match(fit)[0]], slopes, atol=3e-4)


@pytest.mark.parametrize(
    "weights",
    [
        lambda: (lambda weight: (weight, 1 - weight))(numpyro.sample("weights", dist.Beta(1, 1))),
        lambda: numpyro.sample("weights", dist.Dirichlet(jnp.ones(2))),
    ],
    ids=["beta", "dirichlet"],
)
def test_the_weight_of_a_background_follows_the_planted_one(weights):
    def model(corpus, num_topics):
        background = numpyro.sample("background", dist.Dirichlet(jnp.ones(corpus.num_words)))
        (common, own), topics = weights(), tz.priors.topic_word(corpus, num_topics, 0.01)
        tz.observe_words(corpus, tz.priors.doc_topic(corpus, num_topics, 0.1), common * background + own * topics)

    topics = np.random.default_rng(0).dirichlet(np.full(1000, 0.01), 4)
    for weight in 0.25, 0.6:
        corpus = tz.Corpus.from_counts(plant(300, 80, topics=weight / 1000 + (1 - weight) * topics).counts)
        fit = tz.fit(model, corpus, num_topics=4)
        assert (fit.plan.rules["weights"], fit.plan.rules["background"]) == (Rule.TUNED, Rule.MIXED)
        assert np.ravel(fit.estimates["weights"])[0] == pytest.approx(weight, rel=0.3)


def test_rows_that_are_mixed_are_not_taken_for_weights():
    def model(corpus, num_topics):
        with numpyro.plate("doc", corpus.num_docs):
            upper = numpyro.sample("upper", dist.Dirichlet(jnp.ones(2)))
        lower = numpyro.sample("lower", dist.Dirichlet(jnp.ones((2, num_topics))).to_event(1))
        tz.observe_words(corpus, upper @ lower, TOPICS)

    assert tz.fit(model, SMALL[:4], num_topics=4).plan.sites(Rule.MIXED) == ["upper", "lower"]


def test_linearly_mixed_dirichlets_share_the_counts():
    rng = np.random.default_rng(0)
    interests, pairs = rng.dirichlet(np.full(4, 0.3), 10), np.array([rng.permutation(10)[:2] for _ in range(500)])
    corpus = plant(doc_topic=interests[pairs].mean(1)).corpus(authors=[f"{a};{b}" for a, b in pairs])

    def model(corpus, num_topics):
        authors = corpus.groups("authors", sep=";")
        with numpyro.plate("author", authors.shape[1]):
            interests = numpyro.sample("interests", dist.Dirichlet(jnp.full(num_topics, 0.3)))
        tz.observe_words(corpus, authors @ interests, TOPICS)

    fit = tz.fit(model, corpus, num_topics=4)
    assert fit.plan.rules["interests"] is Rule.MIXED
    np.testing.assert_allclose(fit.estimates["interests"], interests, atol=0.04)
    np.testing.assert_allclose(fit.transform(corpus[:5]), fit.doc_topic[:5], atol=1e-5)


def logistic_normal(corpus, num_topics):
    topic_word = tz.priors.topic_word(corpus, num_topics)
    mean = numpyro.sample("mean", dist.Normal(0, 2).expand([num_topics]).to_event(1))
    with numpyro.plate("doc", corpus.num_docs):
        logits = numpyro.sample("logits", dist.Normal(mean, 2).to_event(1))
    doc_topic = jax.nn.softmax(logits)
    tz.observe_words(corpus, doc_topic, topic_word)
    return doc_topic


def scaled_logits(corpus, num_topics):
    mean = numpyro.sample("mean", dist.Normal(0, 2).expand([num_topics]).to_event(1))
    with numpyro.plate("doc", corpus.num_docs):
        logits = numpyro.sample("logits", dist.Normal(mean / 2, 1).to_event(1))
    tz.observe_words(corpus, jax.nn.softmax(2 * logits), tz.priors.topic_word(corpus, num_topics, 0.05))


@pytest.mark.parametrize(("model", "rule"), [(logistic_normal, Rule.LOGISTIC), (scaled_logits, Rule.GRADIENT)])
def test_a_softmax_has_its_own_rule_and_any_other_path_is_fitted_by_gradient(model, rule):
    mean = np.array([1.0, 0, 0, -1.0])
    planted = plant(
        doc_topic=np.array(jax.nn.softmax(np.random.default_rng(0).normal(mean, 2, (600, 4))), float) * 0.999999
    )
    fit = tz.fit(model, planted.corpus()[:500], num_topics=4)
    order, error = match(fit)
    assert fit.plan.rules["logits"] is rule
    assert error < 0.1
    np.testing.assert_allclose((fit.estimates["mean"] - fit.estimates["mean"].mean())[order], mean, atol=0.3)
    assert np.abs(fit.transform(planted.corpus()[500:])[:, order] - planted.shares[500:]).mean() < 0.02


def test_a_discrete_site_is_enumerated():
    clusters = np.random.default_rng(0).choice(4, 500, p=[0.4, 0.3, 0.2, 0.1])
    topics = 0.6 * TOPICS + 0.4 / 40
    corpus = plant(length=20, doc_topic=np.eye(4)[clusters], topics=topics).corpus()

    def model(corpus, num_topics):
        sizes = numpyro.sample("sizes", dist.Dirichlet(jnp.ones(num_topics)))
        with numpyro.plate("doc", corpus.num_docs):
            cluster = numpyro.sample("cluster", dist.Categorical(sizes))
        tz.observe_words(corpus, jax.nn.one_hot(cluster, num_topics), tz.priors.topic_word(corpus, num_topics))

    fit = tz.fit(model, corpus, num_topics=4)
    order = match(fit, topics)[0]
    assert fit.plan.rules["cluster"] is Rule.ENUMERATED
    assert (fit.estimates["cluster"] == order[clusters]).mean() > 0.99
    np.testing.assert_allclose(fit.estimates["sizes"][order], np.bincount(clusters) / 500, atol=0.03)
    exact = (fit.estimates["sizes"].to_numpy() * fit.topic_word.sel(word="w00")).to_numpy()
    np.testing.assert_allclose(fit.transform(["w00"])[0], exact / exact.sum(), atol=1e-4)


def test_topics_that_are_given_stay_fixed():
    model = handlers.condition(by_hand, {"topic_word": 0.999 * TOPICS + 0.001 / 40})
    planted = plant()
    fit = tz.fit(model, planted.corpus(), num_topics=4)
    np.testing.assert_allclose(fit.doc_topic, (50 * planted.shares + 0.1) / 50.4, atol=0.01)


SMALL = plant(40, 20).corpus()


def test_a_model_without_observe_words_falls_back_and_says_why():
    def model(corpus):
        rate = numpyro.sample("rate", dist.Gamma(1.0, 1.0))
        with numpyro.plate("doc", corpus.num_docs):
            numpyro.sample("lengths", dist.Poisson(rate), obs=corpus.lengths)

    with pytest.warns(UserWarning, match="does not call observe_words"):
        fit = tz.fit(model, SMALL)
    assert fit.plan.rules == {"rate": Rule.STOCK, "lengths": Rule.STOCK}
    assert fit.estimates["rate"] == pytest.approx(801 / 41, rel=0.05)
    with pytest.raises(ValueError, match="observe_words"):
        fit.transform(["w00"])


@pytest.mark.slow
def test_a_global_discrete_site_is_enumerated_by_stock_svi():
    def model(corpus, num_topics):
        by_hand(corpus, num_topics)
        switch = numpyro.sample("switch", dist.Bernoulli(0.1))
        numpyro.sample("reading", dist.Normal(switch, 0.1), obs=1.0)

    with pytest.warns(UserWarning, match="'switch'"):
        assert tz.fit(model, SMALL, num_topics=4).estimates["switch"] == 1


@pytest.mark.slow
def test_scaled_words_are_honoured_by_stock_svi():
    with pytest.warns(UserWarning, match="scaled or masked"):
        assert not tz.fit(handlers.scale(by_hand, 0.5), SMALL, num_topics=4).plan.fast


@pytest.mark.parametrize(
    "guide", [pytest.param(AutoNormal, marks=pytest.mark.slow), AutoDelta(tz.models.lda)], ids=["class", "instance"]
)
def test_a_guide_of_ones_own_gives_the_same_kind_of_fit(guide):
    corpus = plant(150).corpus()
    fit = tz.fit(tz.models.lda, corpus[:100], num_topics=4, alpha=1.0, eta=1.0, method=tz.SVI(guide=guide))
    assert fit.history.name == "elbo"
    assert match(fit)[1] < 0.2
    assert fit.score(corpus[100:]).perplexity < 20


def unnormalised(corpus, num_topics):
    tz.observe_words(corpus, 2 * tz.priors.doc_topic(corpus, num_topics), tz.priors.topic_word(corpus, num_topics))


def impossible_response(corpus, num_topics):
    shares = by_hand(corpus, num_topics)[2]
    numpyro.sample("vote", dist.Bernoulli(logits=shares[:, 0]), obs=np.full(corpus.num_docs, 3))


def column_against_row(corpus, num_topics):
    numpyro.sample("y", dist.Normal(by_hand(corpus, num_topics)[2][:, :1]), obs=corpus.column("rating"))


def vanishing_strength(corpus, num_topics):
    tz.factors.smooth(corpus, logistic_normal(corpus, num_topics), "cites")


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (unnormalised, ValueError, "rows of doc_topic.*sum to 1"),
        (impossible_response, FloatingPointError, "'vote' is nan"),
        (column_against_row, ValueError, "'y'.*same shape"),
        (vanishing_strength, ValueError, "'cites_strength' cannot be learned"),
        (with_factor(lambda doc_topic, *_: jnp.log(0.5 - doc_topic).sum()), FloatingPointError, "'extra'.*at step"),
        (
            lambda corpus, num_topics: tz.models.lda(corpus, num_topics, -jnp.ones(4)),
            FloatingPointError,
            "concentration",
        ),
    ],
)
def test_a_model_that_cannot_be_fitted_names_the_site(model, error, message):
    with pytest.raises(error, match=message):
        tz.fit(model, full_corpus(), num_topics=4)


def test_a_response_on_the_proportions_keeps_its_noise():
    planted, coefficients = plant(2000, 50, 0.3), np.array([2.0, -2, 1, 0])
    corpus = planted.corpus(y=planted.doc_topic @ coefficients + np.random.default_rng(1).normal(0, 0.2, 2000))

    def model(corpus):
        doc_topic = tz.priors.doc_topic(corpus, 4, 0.3)
        tz.observe_words(corpus, doc_topic, TOPICS)
        tz.observe_response(corpus, doc_topic, "y")

    fit = tz.fit(model, corpus)
    assert fit.estimates["y_noise"] == pytest.approx(0.2, rel=0.2)
    np.testing.assert_allclose(fit.estimates["y_coefficients"], coefficients, atol=0.1)


def test_a_parameter_in_large_units_reaches_its_maximum():
    def model(corpus, num_topics):
        by_hand(corpus, num_topics)
        numpyro.sample("income", dist.Normal(numpyro.param("mean", 0.0), 1e4), obs=np.array([4e4, 6e4]))

    assert tz.fit(model, SMALL, num_topics=4).estimates["mean"] == pytest.approx(5e4, rel=0.02)


def test_a_factor_on_a_tuned_site_counts():
    def model(corpus, num_topics):
        strength = numpyro.param("strength", 3.0, constraint=dist.constraints.positive)
        numpyro.factor("pin", dist.Normal(1, 0.01).log_prob(strength))
        tz.factors.smooth(corpus, by_hand(corpus, num_topics)[0], "cites", strength=strength)

    assert tz.fit(model, full_corpus(), num_topics=4).estimates["strength"] == pytest.approx(1, abs=0.05)


def mixture(corpus, num_topics, coupling=0.0):
    with numpyro.plate("doc", corpus.num_docs):
        cluster = numpyro.sample("cluster", dist.Categorical(jnp.full(num_topics, 1 / num_topics)))
        numpyro.factor("potts", coupling * (cluster == jnp.roll(cluster, 1)))
    tz.observe_words(corpus, jax.nn.one_hot(cluster, num_topics), tz.priors.topic_word(corpus, num_topics, 0.1))


def test_a_documents_own_words_do_not_hold_it_in_its_cluster():
    rng = np.random.default_rng(0)
    topics, clusters = rng.dirichlet(np.full(1500, 0.3), 5), rng.integers(5, size=600)
    fit = tz.fit(mixture, tz.Corpus.from_counts(rng.multinomial(8, topics[clusters])), num_topics=5)
    right = (fit.estimates["cluster"] == match(fit, topics)[0][clusters]).mean().item()
    assert right > 0.85
    assert fit.doc_topic.max("topic").mean() == pytest.approx(right, abs=0.05)


def test_discrete_sites_that_tie_documents_together_are_refused():
    with pytest.raises(ValueError, match="ties documents"):
        tz.fit(mixture, SMALL, num_topics=4, coupling=3.0)


@pytest.mark.parametrize("seed", range(3))
def test_a_single_tie_between_two_documents_is_refused(seed):
    def model(corpus, num_topics):
        by_hand(corpus, num_topics)
        with numpyro.plate("doc", corpus.num_docs):
            kind = numpyro.sample("kind", dist.Bernoulli(0.5))
            numpyro.sample("y", dist.Normal(kind.at[5].set(kind[0])), obs=np.ones(corpus.num_docs))

    with pytest.raises(ValueError, match="ties documents"):
        tz.fit(model, SMALL, num_topics=4, seed=seed)
