"""Topics are renumbered where the model cannot tell them apart, in every site, and only there."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
import xarray as xr
from planted import TOPICS, full_corpus, match, plant

import topiczoo as tz
from topiczoo.inference.plan import read
from topiczoo.inference.sampling import launch
from topiczoo.inference.sampling.draw import Draw
from topiczoo.inference.sampling.gibbs import GibbsChain
from topiczoo.inference.sampling.run import Run
from topiczoo.inference.sampling.symmetry import find_symmetry
from topiczoo.inference.sampling.target import Target
from topiczoo.inference.sites import Model
from topiczoo.inference.surveying import survey

pytestmark = pytest.mark.filterwarnings("ignore::topiczoo.ConvergenceWarning")

CORPUS = full_corpus(60, 20)
ORDER = np.array([2, 0, 3, 1])


def symmetry_of(function, **options):
    model = Model(function, CORPUS.snapshot(), {"num_topics": 4, **options})
    found = survey(model)
    return find_symmetry(Target(model, found, read(model, found)[0].counted, ()))


def correlated(corpus, num_topics):
    """No axis is named, and the design happens to have as many columns as there are topics."""
    design = corpus.design("party")
    weights = numpyro.sample("weights", dist.Normal().expand([design.shape[1], num_topics]).to_event(2))
    factor = numpyro.sample("factor", dist.LKJCholesky(num_topics))
    with numpyro.plate("doc", corpus.num_docs):
        logits = numpyro.sample("logits", dist.MultivariateNormal(design @ weights, scale_tril=factor))
    tz.observe_words(corpus, jax.nn.softmax(logits), tz.priors.topic_word(corpus, num_topics))


def mixture(corpus, num_topics):
    sizes = numpyro.sample("sizes", dist.Dirichlet(jnp.ones(num_topics)))
    with numpyro.plate("doc", corpus.num_docs):
        cluster = numpyro.sample("cluster", dist.Categorical(sizes))
    tz.observe_words(corpus, jax.nn.one_hot(cluster, num_topics), tz.priors.topic_word(corpus, num_topics))


def test_unnamed_topic_axes_and_covariances_are_found():
    symmetry = symmetry_of(correlated)
    assert [group.tolist() for group in symmetry.groups] == [[0, 1, 2, 3]]
    assert (symmetry.axes["weights"], symmetry.axes["logits"]) == ([1], [1])
    factor = np.asarray(dist.LKJCholesky(4).sample(jax.random.key(0)))
    moved = symmetry.renumber({"factor": factor}, ORDER)["factor"]
    np.testing.assert_allclose(moved @ moved.T, (factor @ factor.T)[np.ix_(ORDER, ORDER)], atol=1e-6)
    np.testing.assert_array_equal(moved, np.tril(moved))


def test_a_discrete_site_that_names_topics_is_relabelled():
    moved = symmetry_of(mixture).renumber({"cluster": np.arange(4), "sizes": np.arange(4.0)}, ORDER)
    np.testing.assert_array_equal(moved["sizes"][moved["cluster"]], np.arange(4))


def ordered_slopes(corpus, num_topics):
    shares = tz.observe_words(corpus, tz.priors.doc_topic(corpus, num_topics), tz.priors.topic_word(corpus, num_topics))
    slopes = numpyro.sample("slopes", dist.Normal(np.array([0, 0, 1.0, 0])).to_event(1))
    numpyro.sample("y", dist.Normal(shares @ slopes), obs=corpus.column("rating"))


def with_extra(corpus, num_topics, extra):
    doc_topic = tz.priors.doc_topic(corpus, num_topics)
    extra(doc_topic, tz.observe_words(corpus, doc_topic, tz.priors.topic_word(corpus, num_topics)))


def signed_slopes(_, shares):
    slopes = numpyro.sample("slopes", dist.Uniform(np.array([-2.0, 0, 0, 0]), np.array([0.0, 2, 2, 2])).to_event(1))
    numpyro.sample("y", dist.Normal(shares @ slopes), obs=CORPUS.column("rating"))


def hinge(doc_topic, _):
    numpyro.factor("hinge", -50 * jax.nn.relu(doc_topic[:, 0] - 0.6).sum())


def a_factor_for_each_topic(*_):
    with numpyro.plate("topic", 4):
        numpyro.sample("factor", dist.LKJCholesky(2))


@pytest.mark.parametrize(
    ("model", "groups"),
    [
        (partial(with_extra, extra=signed_slopes), [[1, 2, 3]]),
        (partial(with_extra, extra=hinge), [[1, 2, 3]]),
        (partial(with_extra, extra=a_factor_for_each_topic), [[0, 1, 2, 3]]),
        (partial(tz.models.lda, alpha=np.array([0.1, 0.2, 0.3, 0.4])), []),
        (partial(tz.models.lda, eta=0.05 + np.outer([1, 0, 0, 0], TOPICS[0])), [[1, 2, 3]]),
        (partial(tz.models.lda, alpha=np.array([0.1, 0.2, 0.1, 0.2])), [[0, 2], [1, 3]]),
        (ordered_slopes, [[0, 1, 3]]),
        (tz.models.plsi, [[0, 1, 2, 3]]),
        (partial(tz.models.slda, response="party"), [[0, 1, 2, 3]]),
    ],
)
def test_topics_that_the_prior_tells_apart_keep_their_numbers(model, groups):
    assert [group.tolist() for group in symmetry_of(model).groups] == groups


@pytest.mark.slow
def test_switching_labels_in_half_of_the_draws_changes_nothing(monkeypatch):
    def model(corpus, num_topics):
        topic_word = tz.priors.topic_word(corpus, num_topics)
        doc_topic = tz.priors.doc_topic(corpus, num_topics, tz.priors.log_linear(corpus, num_topics, "year"))
        numpyro.deterministic("first_word", topic_word[:, 0])
        tz.observe_response(corpus, tz.observe_words(corpus, doc_topic, topic_word), "rating")

    svi, method = tz.fit(model, CORPUS, num_topics=4), tz.MCMC(chains=2, warmup=20, draws=30, sweeps=1)
    plain, draw, rng = svi.sample(method), GibbsChain.draw, np.random.default_rng(0)
    axes = {"topic_word": 0, "doc_topic": 1, "alpha": 0, "weights": 1, "rating_coefficients": 0}

    def switched(chain):
        order = rng.permutation(4) if rng.random() < 0.5 else np.arange(4)
        return Draw(*({k: v.take(order, axes[k]) if k in axes else v for k, v in part.items()} for part in draw(chain)))

    monkeypatch.setattr(GibbsChain, "draw", switched)
    mixed = svi.sample(method)
    assert mixed.to_arviz()["posterior"].to_dataset().equals(plain.to_arviz()["posterior"].to_dataset())
    np.testing.assert_allclose(mixed.topic_word, plain.topic_word, rtol=1e-12)


@pytest.mark.parametrize("memory_mb", [512, 0.1])
def test_chains_that_matched_the_svi_fit_differently_are_matched_to_each_other(memory_mb, monkeypatch):
    def model(corpus, num_topics):
        doc_topic, topic_word = tz.priors.doc_topic(corpus, num_topics), tz.priors.topic_word(corpus, num_topics, 0.1)
        tz.observe_words(corpus, doc_topic, topic_word)
        if memory_mb > 1:
            numpyro.deterministic("gap", topic_word[0] - topic_word[1])

    svi = tz.fit(model, CORPUS, num_topics=4)
    method, begin = tz.MCMC(chains=3, warmup=10, draws=30, memory_mb=memory_mb), Run.__init__

    def misled(run, *arguments):
        begin(run, *arguments)
        run._references[0] = run._references[0][ORDER]

    plain = svi.sample(method).resume(5).to_arviz()
    monkeypatch.setattr(Run, "__init__", misled)
    mended = svi.sample(method).resume(5).to_arviz()
    for group in plain.children:
        xr.testing.assert_allclose(mended[group].to_dataset(), plain[group].to_dataset(), atol=1e-6)


def test_chains_started_apart_agree_once_aligned():
    fit = tz.fit(tz.models.lda, plant(100).corpus(), num_topics=4, alpha=0.1, eta=0.05, method=tz.MCMC(start="apart"))
    assert fit.diagnose().ok
    assert fit.diagnose().sites.loc["topic_word", "r_hat"] < 1.01
    assert match(fit)[1] < 0.08
    assert "started apart" in fit.summary()


@pytest.mark.parametrize("memory_mb", [512, 0.1])
def test_a_chain_with_two_bars_merged_is_flagged(memory_mb, monkeypatch):
    corpus, bars = tz.datasets.bars(300, 60, alpha=0.1)
    merged = np.vstack([bars[:2].mean(0), bars[2], bars[2:]])
    starts = launch._starts

    def one_merged(*arguments):
        good = starts(*arguments)
        inputs = {"topic_word": merged + 1e-4, "doc_topic": np.full((300, 10), 0.1)}
        return [*good[:-1], good[-1]._replace(inputs=inputs)]

    monkeypatch.setattr(launch, "_starts", one_merged)
    method = tz.MCMC(warmup=30, draws=60, sweeps=1, memory_mb=memory_mb)
    fit = tz.fit(tz.models.lda, corpus, num_topics=10, alpha=0.1, eta=0.05, method=method)
    diagnosis, topics = fit.diagnose(), match(fit, bars)[0]
    assert not fit.converged
    assert (diagnosis.topics["r_hat"][topics[:2]] > 1.1).all()
    assert set(diagnosis.topics.index[diagnosis.topics["distance"] > 0.25]) == set(topics[:2])
    assert "different versions" in repr(diagnosis)


@pytest.mark.slow
def test_four_chains_started_apart_agree_on_the_bars():
    corpus, bars = tz.datasets.bars(400, 50, alpha=0.3)
    fit = tz.fit(tz.models.lda, corpus, num_topics=10, method=tz.MCMC(start="apart", sweeps=30, warmup=100))
    assert fit.diagnose().sites["r_hat"].max() < 1.05
    assert match(fit, bars)[1] < 0.1
