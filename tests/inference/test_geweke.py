"""Geweke's joint test: sampling the sites, then the data given them, over and over, must give back the prior."""

from functools import cache

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
import scipy.sparse as sp
from numpyro.infer import Predictive

import topiczoo as tz
from topiczoo.inference.kernels.gibbs import Tokens
from topiczoo.inference.sampling import continuous, shares
from topiczoo.inference.sampling.gibbs import GibbsChain, Samplers
from topiczoo.inference.sampling.target import Target
from topiczoo.inference.sites import Model
from topiczoo.inference.surveying import survey

pytestmark = pytest.mark.slow

DOCS, WORDS, TOPICS, LENGTH, STEPS, BATCHES = 4, 4, 3, 5, 12_000, 30
CORPUS = tz.Corpus.from_counts(
    np.tile([LENGTH, 0, 0, 0], (DOCS, 1)), meta=pd.DataFrame({"x": np.linspace(-1, 1, DOCS)})
).snapshot()
DOC_OF = np.repeat(np.arange(DOCS), LENGTH)


def lda(corpus, alpha="asymmetric"):
    topic_word = tz.priors.topic_word(corpus, TOPICS)
    assigned = tz.observe_words(corpus, tz.priors.doc_topic(corpus, TOPICS, alpha), topic_word)
    return numpyro.deterministic("shares", assigned)


def dmr(corpus):
    lda(corpus, tz.priors.log_linear(corpus, TOPICS, "x"))


def slda(corpus):
    """The built-in model takes its priors from the response, so it has no joint distribution to compare with."""
    slopes = numpyro.sample("slopes", dist.Normal().expand([TOPICS]).to_event(1))
    noise = numpyro.sample("noise", dist.LogNormal(-0.7, 0.3))
    numpyro.sample("y", dist.Normal(lda(corpus, 0.7) @ slopes, noise))


def statistics(values):
    """None depends on how topics are numbered."""
    own = np.take_along_axis(values["topic_word"].max(-2), values["words"], -1).mean(-1)
    found = {"purity": (values["shares"] ** 2).sum(-1).mean(-1), "fit": own}
    found["mixture"] = (values["shares"] * values["doc_topic"]).sum(-1).mean(-1)
    for name in values.keys() & {"alpha", "eta", "noise", "weight_scale"}:
        found[name] = np.log(values[name]).reshape(len(own), -1).mean(-1)
    if "weights" in values:
        found["weights"] = np.tanh(np.abs(values["weights"])).mean((1, 2))
        found["effect"] = np.tanh((values["shares"][:, -1] - values["shares"][:, 0]) * values["weights"][:, 0]).sum(-1)
    if "y" in values:
        residuals = values["y"] - np.einsum("ndk,nk->nd", values["shares"], values["slopes"])
        found |= {"residual": (residuals**2).mean(-1), "slopes": (values["slopes"] ** 2).mean(-1)}
    return found


@cache
def forward(model):
    draws = Predictive(model, num_samples=50_000)(jax.random.key(0), CORPUS.without_observations())
    return statistics(jax.tree.map(np.asarray, draws))


def alternating(model):
    rng, bound = np.random.default_rng(0), Model(model, CORPUS, {})
    found = survey(bound)
    target = Target(bound, found, ["doc_topic", "topic_word"], found.sites.keys() & {"y"})
    chain, draws = GibbsChain(Samplers(target, 500, 0.9, 1), CORPUS.counts, target.prior_start(), rng), []
    words = CORPUS.tokens
    for step in range(500 + STEPS):
        chain.advance(step < 500)
        values, topics = chain.draw().values, chain.tokens.topics
        values |= {"shares": chain.tokens.shares(), "words": words}
        draws.append(values)
        words = (values["topic_word"][topics].cumsum(1)[:, :-1] < rng.random((len(topics), 1))).sum(1)
        order = np.lexsort((words, DOC_OF))
        words, chain.tokens = (
            words[order],
            Tokens(sp.csr_matrix((np.ones_like(words), (DOC_OF, words)), (DOCS, WORDS)), TOPICS),
        )
        chain.tokens.move_to(topics[order], np.arange(DOCS))
        if "y" in values:
            chain.values["y"] = np.float32(rng.normal(values["shares"] @ values["slopes"], values["noise"]))
        chain.refresh()
    return statistics({name: np.array([draw[name] for draw in draws[500:]]) for name in draws[0]})


def worst_z(model):
    expected, scores = forward(model), {}
    for name, values in alternating(model).items():
        variance = values.reshape(BATCHES, -1).mean(1).var(ddof=1) / BATCHES + expected[name].var() / len(
            expected[name]
        )
        scores[name] = abs(values.mean() - expected[name].mean()) / np.sqrt(variance)
    return max(scores.values())


@pytest.mark.parametrize("model", [lda, dmr, slda])
def test_the_joint_distribution_is_kept(model):
    assert worst_z(model) < 4


@pytest.mark.parametrize("model", [lda, dmr])
def test_it_fails_when_each_cell_seats_one_table(model, monkeypatch):
    draw_tables = continuous.draw_tables
    monkeypatch.setattr(continuous, "draw_tables", lambda counts, *rest: draw_tables(np.minimum(counts, 1), *rest))
    assert worst_z(model) > 6


def test_it_fails_when_the_proposal_is_not_corrected_for(monkeypatch):
    monkeypatch.setattr(shares, "_dot", lambda left, _: np.zeros(len(left)))
    assert worst_z(slda) > 6
