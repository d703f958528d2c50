"""On a tiny corpus, the samplers agree with a sum over all assignments.

The reference is written here in NumPy. It enumerates the assignments, and weighs draws from the prior.
Unequal priors tell the topics apart, so that no alignment comes between the two.
"""

from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, gammaln, softmax

import topiczoo as tz

pytestmark = pytest.mark.filterwarnings("ignore::topiczoo.ConvergenceWarning", "ignore:.*no word in the vocabulary")

COUNTS = np.array([[2, 1, 0], [0, 1, 2], [1, 0, 0], [0, 0, 0]])
X, Y, VOTE = np.array([-1.0, 1.0, 0.5, -0.5]), np.array([1.2, -0.8, 0.1, 0.9]), np.array([1, 0, 1, 0])
EDGES, AUTHORS = np.array([[0, 1], [1, 2], [0, 2], [2, 3]]), np.array([[1, 0], [0.5, 0.5], [0, 1], [0.5, 0.5]])
CORPUS = tz.Corpus.from_counts(COUNTS, meta=pd.DataFrame({"x": X, "y": Y}), graphs={"links": EDGES})
ALPHA, ETA = np.array([0.15, 0.4]), np.array([[1.0, 0.3, 0.1], [0.1, 0.5, 0.8]])
SIZE = 400_000


def dirichlet(rng, concentration, shape):
    logs = (
        np.log(rng.gamma(concentration + 1, size=(SIZE, *shape))) + np.log(rng.random((SIZE, *shape))) / concentration
    )
    return softmax(logs, -1)


def weighted(values, on_shares=None, weight=1.0):
    """Each site's posterior mean, mean square, and the effective number of draws behind them."""
    theta, phi = values["doc_topic"], values["topic_word"]
    readings = []
    for doc, row in enumerate(COUNTS[: theta.shape[1]]):
        words, by_share = np.repeat(np.arange(3), row), {}
        for topics in product(range(2), repeat=len(words)):
            chance = np.prod([theta[:, doc, k] * phi[:, k, w] for k, w in zip(topics, words, strict=True)], 0)
            by_share[sum(topics)] = by_share.get(sum(topics), 0) + chance
        shares = {
            n: np.array([[1 - n / len(words), n / len(words)]]) if len(words) else theta[:, doc] for n in by_share
        }
        readings.append([(shares[n], chance) for n, chance in by_share.items()])
    if on_shares:
        weight = weight * sum(
            on_shares([share for share, _ in reading]) * np.prod(np.broadcast_arrays(*(p for _, p in reading)), 0)
            for reading in product(*readings)
        )
    else:
        for reading in readings:
            weight = weight * sum(chance for _, chance in reading)
    weight = weight / weight.sum()
    return {name: [np.tensordot(weight, v**power, 1) for power in (1, 2)] for name, v in values.items()}, 1 / (
        weight @ weight
    )


def base(rng, alpha=ALPHA, eta=ETA):
    return {"doc_topic": dirichlet(rng, alpha, (4, 2)), "topic_word": dirichlet(rng, eta, (2, 3))}


def sites(corpus, alpha=ALPHA, eta=ETA):
    topic_word, doc_topic = tz.priors.topic_word(corpus, 2, eta), tz.priors.doc_topic(corpus, 2, alpha)
    return doc_topic, topic_word, tz.observe_words(corpus, doc_topic, topic_word)


def hellinger(theta):
    return 0.5 * ((np.sqrt(theta[:, EDGES[:, 0]]) - np.sqrt(theta[:, EDGES[:, 1]])) ** 2).sum((1, 2))


CASES = {}


def case(build):
    CASES[build.__name__] = build
    return build


@case
def lda_with_learned_priors(rng):
    def model(corpus):
        sites(corpus, "asymmetric", numpyro.sample("size", dist.LogNormal()) * ETA)

    alpha, size = rng.lognormal(np.log(0.1), 1.5, (SIZE, 2)), rng.lognormal(size=SIZE)
    reference, draws = weighted({**base(rng, alpha[:, None], size[:, None, None] * ETA), "log_alpha": np.log(alpha)})
    return model, (reference, draws)


@case
def dmr(rng):
    alpha, weights = rng.lognormal(np.log(0.1), 1.5, (SIZE, 2)), rng.normal(0, 1.5 / (2 * X.std()), (SIZE, 1, 2))
    values = base(rng, alpha[:, None] * np.exp(X[:, None] * weights))
    model = lambda corpus: tz.models.dmr(corpus, 2, "x", scale=1.5, eta=ETA)  # noqa: E731
    return model, weighted({**values, "weights": weights, "log_alpha": np.log(alpha)})


def normal_response(rng, docs):
    y = Y[:docs]
    slopes, noise = rng.normal(y.mean(), 3 * y.std(), (SIZE, 2)), np.abs(rng.normal(0, y.std(), SIZE))
    values = {**base(rng), "y_coefficients": slopes, "y_noise": noise}
    values["doc_topic"] = values["doc_topic"][:, :docs]

    def response(shares):
        return (
            np.exp(-sum((y[d] - (s * slopes).sum(1)) ** 2 for d, s in enumerate(shares)) / 2 / noise**2) / noise**docs
        )

    return lambda corpus: tz.models.slda(corpus, 2, "y", alpha=ALPHA, eta=ETA), weighted(values, response)


@case
def slda(rng):
    return normal_response(rng, 3)


@case
def slda_with_an_empty_document(rng):
    return normal_response(rng, 4)


@case
def logistic_slda(rng):
    def model(corpus):
        slopes = numpyro.sample("slopes", dist.Normal(0, 4).expand([2]).to_event(1))
        numpyro.sample("vote", dist.Bernoulli(logits=sites(corpus)[2] @ slopes), obs=VOTE[:3])

    slopes, values = rng.normal(0, 4, (SIZE, 2)), base(rng)
    values = {**values, "doc_topic": values["doc_topic"][:, :3], "slopes": slopes}
    signs = 2 * VOTE - 1
    return model, weighted(values, lambda s: np.prod([expit(signs[d] * (s[d] * slopes).sum(1)) for d in range(3)], 0))


@case
def links_between_shares(rng):
    def model(corpus):
        shares = sites(corpus)[2]
        numpyro.factor("links", 2 * jnp.sum(shares[EDGES[:, 0]] * shares[EDGES[:, 1]]))

    return model, weighted(base(rng), lambda s: np.exp(2 * sum((s[i] * s[j]).sum(1) for i, j in EDGES)))


@case
def mrf(rng):
    values = base(rng)
    model = lambda corpus: tz.models.mrf(corpus, 2, "links", strength=4, alpha=ALPHA, eta=ETA)  # noqa: E731
    return model, weighted(values, weight=np.exp(-4 * hellinger(values["doc_topic"])))


@case
def terms_on_both_sides_and_a_learned_prior(rng):
    def model(corpus):
        doc_topic, topic_word, _ = sites(corpus, numpyro.sample("size", dist.LogNormal()) * ALPHA)
        numpyro.sample("y", dist.Normal(3 * doc_topic[:, 0] - 1, 0.7), obs=Y)
        numpyro.factor("apart", -6 * topic_word[0] @ topic_word[1])

    size = rng.lognormal(size=SIZE)
    values = base(rng, size[:, None, None] * ALPHA)
    log_weight = stats.norm.logpdf(Y, 3 * values["doc_topic"][..., 0] - 1, 0.7).sum(1)
    log_weight -= 6 * values["topic_word"].prod(1).sum(1)
    return model, weighted({**values, "log_size": np.log(size)}, weight=np.exp(log_weight))


@case
def a_term_that_cannot_be_split(rng):
    def model(corpus):
        numpyro.factor("spread", -5 * jnp.sort(sites(corpus)[0][:, 0])[2])

    values = base(rng)
    return model, weighted(values, weight=np.exp(-5 * np.sort(values["doc_topic"][..., 0])[:, 2]))


@case
def authors_and_a_learned_background(rng):
    def model(corpus):
        size = numpyro.sample("size", dist.LogNormal())
        with numpyro.plate("author", 2):
            interests = numpyro.sample("interests", dist.Dirichlet(size * ALPHA))
        own, mix = tz.priors.topic_word(corpus, 2, ETA), numpyro.sample("mix", dist.Beta(1, 2))
        tz.observe_words(corpus, AUTHORS @ interests, (1 - mix) * own + mix * np.array([0.1, 0.8, 0.1]))

    size, mix, own = rng.lognormal(size=SIZE), rng.beta(1, 2, (SIZE, 1, 1)), dirichlet(rng, ETA, (2, 3))
    interests = dirichlet(rng, size[:, None, None] * ALPHA, (2, 2))
    values = {"doc_topic": AUTHORS @ interests, "topic_word": (1 - mix) * own + mix * np.array([0.1, 0.8, 0.1])}
    reference, draws = weighted(
        {**values, "own": own, "interests": interests, "mix": mix.ravel(), "log_size": np.log(size)}
    )
    reference["<topic_word>"], reference["topic_word"] = reference["topic_word"], reference.pop("own")
    return model, (reference, draws)


@case
def two_mixed_dirichlets(rng):
    def model(corpus):
        with numpyro.plate("doc", 4):
            upper = numpyro.sample("upper", dist.Dirichlet(jnp.array([0.5, 0.2, 1.0])))
        lower = numpyro.sample("lower", dist.Dirichlet(np.array([[2, 0.3], [0.3, 2], [0.5, 0.5]])).to_event(1))
        tz.observe_words(corpus, upper @ lower, tz.priors.topic_word(corpus, 2, ETA))

    upper = dirichlet(rng, np.array([0.5, 0.2, 1.0]), (4, 3))
    lower = dirichlet(rng, np.array([[2, 0.3], [0.3, 2], [0.5, 0.5]]), (3, 2))
    return model, weighted({**base(rng), "doc_topic": upper @ lower, "upper": upper, "lower": lower})


@case
def parameters_with_flat_priors(rng):
    def model(corpus):
        own = tz.priors.free_simplex("own", "doc", (4, 2))
        mix = numpyro.param("mix", 0.5, constraint=dist.constraints.unit_interval)
        tz.observe_words(
            corpus, mix * own + (1 - mix) * np.array([0.95, 0.05]), tz.priors.topic_word(corpus, 2, 2 * ETA + 1)
        )

    own, mix = dirichlet(rng, np.ones(2), (4, 2)), rng.random(SIZE)
    doc_topic = mix[:, None, None] * own + (1 - mix[:, None, None]) * np.array([0.95, 0.05])
    return model, weighted({**base(rng, eta=2 * ETA + 1), "doc_topic": doc_topic, "own": own, "mix": mix})


@case
def logistic_normal(rng):
    def model(corpus):
        mean = numpyro.sample("mean", dist.Normal(0, 1))
        with numpyro.plate("doc", 4):
            logit = numpyro.sample("logit", dist.Normal(mean, 2))
        doc_topic = jax.nn.softmax(jnp.column_stack([logit, 0 * logit]))
        tz.observe_words(corpus, doc_topic, tz.priors.topic_word(corpus, 2, ETA))

    mean = rng.normal(size=SIZE)
    logit = rng.normal(mean[:, None], 2, (SIZE, 4))
    return model, weighted({**base(rng), "doc_topic": np.stack([expit(logit), expit(-logit)], -1), "mean": mean})


@case
def mixture(rng):
    def model(corpus):
        chance = numpyro.sample("chance", dist.Beta(1, 2))
        with numpyro.plate("doc", 4):
            cluster = numpyro.sample("cluster", dist.Bernoulli(chance))
        tz.observe_words(corpus, jax.nn.one_hot(cluster, 2), tz.priors.topic_word(corpus, 2, ETA))

    chance = rng.beta(1, 2, SIZE)
    cluster = (rng.random((SIZE, 4)) < chance[:, None]).astype(int)
    return model, weighted({**base(rng), "doc_topic": np.eye(2)[cluster], "chance": chance, "cluster": cluster})


def chosen_priors(rng, slope):
    choices = np.array([[0.2, 2.0], [1.5, 0.3]])

    def model(corpus):
        with numpyro.plate("doc", 4):
            kind = numpyro.sample("kind", dist.Bernoulli(0.3))
        doc_topic = sites(corpus, jnp.asarray(choices)[kind])[0]
        if slope:
            numpyro.sample("y", dist.Normal(slope * doc_topic[:, 0]), obs=Y)

    kind = (rng.random((SIZE, 4)) < 0.3).astype(int)
    values = {**base(rng, choices[kind]), "kind": kind}
    return model, weighted(values, weight=stats.norm.pdf(Y, slope * values["doc_topic"][..., 0]).prod(1))


@case
def a_discrete_choice_of_prior(rng):
    return chosen_priors(rng, 0)


@case
def a_discrete_choice_of_prior_under_a_term(rng):
    return chosen_priors(rng, 2)


def assert_agrees(fit, reference, reference_draws):
    """Means and mean squares are within 4.5 Monte Carlo errors, and those are small enough for that to say much."""
    posterior = fit.to_arviz()["posterior"]
    for name, moments in reference.items():
        draws = posterior[name.removeprefix("log_")].to_numpy().astype(float)
        draws = np.log(draws) if name.startswith("log_") else draws
        for power, expected in enumerate(moments, 1):
            values = draws**power
            batches = values.reshape(40, -1, *values.shape[2:]).mean(1)
            error = np.sqrt(batches.var(0, ddof=1) / 40 + values.var((0, 1)) / reference_draws)
            assert (np.abs(values.mean((0, 1)) - expected) <= 4.5 * error).all(), (name, power)
            assert (error <= 0.1 * values.std((0, 1))).all(), (name, power)


QUICK = {"mrf"}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name in QUICK else pytest.mark.slow) for name in CASES]
)
def test_mcmc_agrees_with_the_sum_over_assignments(name):
    model, (reference, draws) = CASES[name](np.random.default_rng(0))
    corpus = CORPUS[: len(reference["doc_topic"][0])]
    fit = tz.fit(model, corpus, method=tz.MCMC(chains=1, warmup=300, draws=8000, sweeps=1, target_accept=0.9))
    assert_agrees(fit, reference, draws)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["parameters_with_flat_priors", "mrf"])
def test_nuts_agrees_too(name):
    model, (reference, draws) = CASES[name](np.random.default_rng(0))
    fit = tz.fit(model, CORPUS, method=tz.NUTS(chains=2, draws=3000, target_accept=0.95))
    assert_agrees(fit, reference, draws)


def test_lda_with_sparse_priors_matches_exact_enumeration():
    alpha, eta = np.array([0.02, 0.1, 0.3]), np.array([[0.05, 0.01, 0.2], [0.1, 0.1, 0.02], [0.3, 0.05, 0.05]])
    docs, words = np.repeat(np.arange(4), COUNTS.sum(1)), CORPUS.tokens
    one_hot = np.eye(3)[np.array(list(product(range(3), repeat=len(words))))]
    by_doc = np.einsum("ztk,td->zdk", one_hot, np.eye(4)[docs]) + alpha
    by_topic = np.einsum("ztk,tw->zkw", one_hot, np.eye(3)[words]) + eta
    weight = softmax(sum(gammaln(t).sum((1, 2)) - gammaln(t.sum(2)).sum(1) for t in (by_doc, by_topic)))
    fit = tz.fit(tz.models.lda, CORPUS, num_topics=3, alpha=alpha, eta=eta, method=tz.MCMC(chains=1, draws=20_000))
    for found, table in [(fit.doc_topic, by_doc), (fit.topic_word, by_topic)]:
        np.testing.assert_allclose(found, np.tensordot(weight, table / table.sum(2, keepdims=True), 1), atol=0.015)
    # Averaged conditional means have no noise where there are no words.
    np.testing.assert_allclose(fit.doc_topic[3], alpha / alpha.sum(), rtol=1e-5)


@pytest.mark.slow
def test_sparse_priors_keep_their_tails_under_nuts_within_gibbs():
    def model(corpus):
        sites(corpus)
        numpyro.sample("coin", dist.Beta(0.1, 0.1))
        numpyro.sample("die", dist.Dirichlet(jnp.full(3, 0.1)))
        numpyro.sample("rate", dist.Gamma(0.3, 2.0))

    fit = tz.fit(model, CORPUS, method=tz.MCMC(chains=1, draws=6000, sweeps=1, target_accept=0.95))
    draws = fit.to_arviz()["posterior"]
    np.testing.assert_allclose((draws["die"] < 1e-8).mean(["chain", "draw"]), stats.beta(0.1, 0.2).cdf(1e-8), atol=0.04)
    assert (draws["coin"] > 1 - 1e-6).mean() == pytest.approx(stats.beta(0.1, 0.1).cdf(1e-6), abs=0.04)
    assert draws["rate"].mean() == pytest.approx(0.15, abs=0.03)
