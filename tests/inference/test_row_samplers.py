"""The samplers from which priors on a document's rows are learned, against exact answers."""

from itertools import product

import jax
import numpy as np
import numpyro
import pytest
from planted import TOPICS, plant
from scipy.special import gammaln, log_softmax, softmax

import topiczoo as tz
from topiczoo.inference.kernels.branches import draw_branches
from topiczoo.inference.logistic_rows import LogisticRows
from topiczoo.inference.plan import Rule, read
from topiczoo.inference.sites import Model
from topiczoo.inference.surveying import survey

MEAN, COVARIANCE = np.array([0.5, 0, -1]), np.array([[2, 1, 0], [1, 3, -1], [0, -1, 1.5]])


def weighted_prior_draws(counts):
    draws = np.random.default_rng(0).multivariate_normal(MEAN, COVARIANCE, 400_000)
    return draws, softmax(log_softmax(draws, 1) @ counts)


def rows_with_the_prior(number):
    rows = LogisticRows("logits", (number, 3))
    rows.set_prior(MEAN, np.linalg.inv(COVARIANCE))
    return rows


@pytest.mark.parametrize("counts", [[0, 0, 0], [0, 1, 0], [0, 12, 3]])
def test_drawn_logits_have_the_exact_posterior(counts):
    rows, whole = rows_with_the_prior(20_000), np.tile(np.float32(counts), (20_000, 1))
    for key in np.random.default_rng(0).integers(2**62, size=60):
        drawn = rows.draw(whole, key)
    draws, weights = weighted_prior_draws(counts)
    np.testing.assert_allclose(drawn.mean(0), weights @ draws, atol=0.05)
    np.testing.assert_allclose(np.cov(drawn.T), np.cov(draws.T, aweights=weights), atol=0.1)


@pytest.mark.parametrize("counts", [[0, 12, 3], [30, 0, 0], [4, 4, 4]])
def test_mean_proportions_are_near_the_exact_ones(counts):
    rows, (draws, weights) = rows_with_the_prior(1), weighted_prior_draws(counts)
    rows.absorb(np.float32([counts]), 0)
    rows.settle()
    np.testing.assert_allclose(rows.shares[0], weights @ softmax(draws, 1), atol=0.02)


def test_drawn_branches_have_the_exact_posterior():
    upper, lower, whole = np.array([0.5, 1.5]), np.array([[2, 0.3], [0.4, 1]]), np.array([2, 1])
    exact = np.zeros((3, 2))
    for branches in product(range(2), repeat=3):
        counts = np.zeros((2, 2))
        np.add.at(counts, (list(branches), [0, 0, 1]), 1)
        sizes = counts.sum(1)
        log_weight = gammaln(upper + sizes).sum() + gammaln(lower + counts).sum() - gammaln(lower.sum(1) + sizes).sum()
        exact[tuple(counts[0].astype(int))] += np.exp(log_weight)
    drawn = draw_branches(np.tile(np.float32(whole), (40_000, 1)), upper[None], lower[None], 7)[:, 0].astype(int)
    found = np.bincount(drawn @ [2, 1], minlength=6).reshape(3, 2) / 40_000
    np.testing.assert_allclose(found, exact / exact.sum(), atol=0.01)


@pytest.mark.parametrize(
    ("link", "logistic"), [(lambda x: x + 1, True), (jax.nn.relu, False), (lambda x: x.clip(-15, 15), False)]
)
def test_only_a_true_softmax_gets_the_logistic_rule(link, logistic):
    def model(corpus):
        with numpyro.plate("doc", corpus.num_docs):
            rows = numpyro.sample("rows", numpyro.distributions.Normal(np.zeros(4)).to_event(1))
        tz.observe_words(corpus, jax.nn.softmax(link(rows)), TOPICS)

    bound = Model(model, plant(50).corpus(), {})
    assert (read(bound, survey(bound))[1].rules["rows"] is Rule.LOGISTIC) == logistic
