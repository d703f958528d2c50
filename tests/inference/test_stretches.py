import os
import subprocess
import sys

import jax
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import topiczoo as tz
from topiczoo.inference import plain
from topiczoo.inference.kernels import KERNELS, Counts, Side, cpu, shortlists


def problem(seed, num_topics, num_docs=60, num_words=40):
    rng = np.random.default_rng(seed)
    matrix = sp.csr_matrix(rng.poisson(1.5, (num_docs, num_words)) * (rng.random((num_docs, 1)) > 0.1))
    docs, words = (Side.fixed(rng.gamma(0.1, 1, (rows, num_topics))) for rows in matrix.shape)
    start = Counts(*KERNELS["numba"](matrix, num_topics).sweep(docs, words)[:2])
    priors = (np.full((1, num_topics), value, np.float32) for value in (0.02, 0.01))
    return matrix, start, tuple(map(Side, start, priors, strict=True))


@pytest.mark.parametrize("kernel", KERNELS)
@settings(max_examples=12)
@given(seed=st.integers(0, 2**32), num_topics=st.sampled_from([3, 17]), batched=st.booleans())
def test_a_stretch_is_its_sweeps_one_by_one(kernel, seed, num_topics, batched):
    matrix, start, sides = problem(seed, num_topics, num_words=150)
    earlier, momenta = start.words / 2 if batched else None, [0, 0.8, 0.5, 0.8]
    found = KERNELS[kernel](matrix, num_topics).run(*sides, start, momenta, None, earlier)
    docs, words = (plain.collapsed(*side) for side in sides)
    for momentum, log_likelihood in zip(momenta, found.log_likelihoods, strict=True):
        sweep = KERNELS["numba"](matrix, num_topics).sweep(docs.side(False), words.side(False))
        docs.absorb(sweep.doc_counts, momentum)
        words.absorb(sweep.word_counts + (earlier if batched else 0), momentum)
        assert log_likelihood == pytest.approx(sweep.log_likelihood.sum(), rel=1e-4)
    for ours, expected in zip(
        (*found.ahead, *found.latest), (docs.counts, words.counts, docs.latest, words.latest), strict=True
    ):
        np.testing.assert_allclose(ours, expected, rtol=5e-3, atol=5e-3)


@pytest.mark.parametrize("num_topics", [260, 1600, 4100])
def test_shortlists_keep_the_counts_of_a_full_sweep_and_lose_no_token(num_topics, monkeypatch):
    monkeypatch.setattr(cpu, "_TILE_BYTES", 1)
    monkeypatch.setattr(cpu, "_LEAST_CELLS", 5)
    matrix, start, sides = problem(0, num_topics)
    kernel = KERNELS["numba"](matrix, num_topics)
    stale = kernel.run(*sides, start, [0.8] * 12)
    assert 0 < kernel._shortlists[1].mean() < 0.99  # some probability is listed, and some held
    assert len(kernel._tiles) > 3
    np.testing.assert_allclose(stale.latest.docs.sum(1), np.ravel(matrix.sum(1)), rtol=1e-4)
    np.testing.assert_allclose(stale.latest.words.sum(1), np.ravel(matrix.sum(0)), rtol=1e-4)
    # Counts that cannot move show what each sweep adds up to.
    monkeypatch.setattr(cpu, "extrapolate", lambda *_: None)
    totals = []
    monkeypatch.setattr(
        kernel._tables,
        "advance",
        lambda sums, units, held, *_: totals.append(kernel._tables.collect(sums, units) + held[:, :num_topics]),
    )
    found, full = kernel.run(*sides, start, [0.8] * 3), KERNELS["jax"](matrix, num_topics).sweep(*sides)
    np.testing.assert_allclose(found.latest.docs, full.doc_counts, rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(totals[-1], full.word_counts, rtol=1e-3, atol=1e-4)
    assert found.log_likelihoods[0] == pytest.approx(full.log_likelihood.sum(), rel=1e-5)


def test_many_topics_predict_as_well_with_shortlists(monkeypatch):
    rng = np.random.default_rng(0)
    topics = rng.dirichlet(np.full(600, 0.02), 256)
    corpus = tz.Corpus.from_counts(rng.multinomial(100, rng.dirichlet(np.full(256, 0.01), 1700) @ topics))

    def perplexity():
        return tz.fit(tz.models.lda, corpus[:1500], num_topics=256).score(corpus[1500:]).perplexity

    listed = perplexity()
    monkeypatch.setattr(shortlists, "FROM_TOPICS", 10**6)
    assert listed == pytest.approx(perplexity(), rel=0.02)


def test_the_jax_kernel_gives_one_result_on_several_devices(tmp_path):
    script = """
import sys, jax, numpy as np, topiczoo as tz
assert jax.device_count() == 3
method = tz.SVI(kernel="jax", gibbs_steps=0)
fit = tz.fit(tz.models.lda, tz.testing.example_corpus(), num_topics=4, alpha=0.1, eta=0.05, method=method)
np.save(sys.argv[1], fit.topic_word)
"""
    devices = {"JAX_NUM_CPU_DEVICES": "3", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", script, tmp_path / "found.npy"], check=True, env=os.environ | devices)
    one = tz.fit(
        tz.models.lda, tz.testing.example_corpus(), num_topics=4, alpha=0.1, eta=0.05, method=tz.SVI(gibbs_steps=0)
    )
    np.testing.assert_allclose(np.load(tmp_path / "found.npy"), one.topic_word, atol=1e-5)


@pytest.mark.parametrize(("backend", "kernel"), [("cpu", "numba"), ("gpu", "jax")])
def test_the_kernel_follows_the_backend(monkeypatch, backend, kernel):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    assert tz.SVI().chosen_kernel == kernel


def test_the_small_shares_of_a_very_common_word_are_counted():
    counts = np.ones((2001, 2), int)
    counts[0, 0] = 10**7
    docs, words = Side.fixed(np.r_[0.9, np.full(199, 0.1 / 199)][None]), Side.fixed(np.ones((2, 200)))
    sweep = KERNELS["numba"](sp.csr_matrix(counts), 200).sweep(docs, words, rows=np.arange(1, 2001))
    assert sweep.word_counts[0, 1:].sum() == pytest.approx(200, rel=0.05)
