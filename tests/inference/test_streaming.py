import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.optimize import linear_sum_assignment

import topiczoo as tz
from topiczoo.inference import course, streaming

FROM_DISK = tz.SVI(batch_size=250)
EFFECT = np.array([1.0, -1.0, 0.0, 0.0])


def planted(num_docs=1500, length=150, seed=0):
    """Sorted by group, and the rare group comes last."""
    rng = np.random.default_rng(seed)
    topics = np.random.default_rng(0).dirichlet(np.full(120, 0.1), 4)
    treated = np.arange(num_docs) >= 0.8 * num_docs
    shares = np.array([rng.dirichlet(0.4 * np.exp(EFFECT * each)) for each in treated])
    counts = rng.multinomial(length, shares @ topics)
    return tz.Corpus.from_counts(counts, meta=pd.DataFrame({"treated": treated * 1.0})), topics


def matched(fit, topics):
    distances = np.abs(topics[:, None] - fit.topic_word.to_numpy()).sum(2) / 2
    order = linear_sum_assignment(distances)[1]
    return order, distances[range(len(order)), order].max()


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return tz.store(planted()[0], tmp_path_factory.mktemp("stored") / "corpus")


@pytest.mark.parametrize("kernel", ["numba", "jax"])
def test_a_fit_from_disk_is_the_fit_in_memory(stored, kernel):
    whole = tz.fit(tz.models.lda, planted()[0], num_topics=4)
    fit = tz.fit(tz.models.lda, stored, num_topics=4, method=tz.SVI(batch_size=250, kernel=kernel))
    order, distance = matched(fit, whole.topic_word.to_numpy())
    assert "from disk, in 6 minibatches" in repr(fit.plan)
    assert fit.converged
    assert distance < 0.01
    np.testing.assert_allclose(fit.doc_topic[:, order], whole.doc_topic, atol=0.02)
    np.testing.assert_allclose(fit.estimates["alpha"][order], whole.estimates["alpha"], rtol=0.15)
    np.testing.assert_allclose(fit.estimates["eta"], whole.estimates["eta"], rtol=0.25)


def test_a_fit_from_disk_waits_for_priors_that_creep(tmp_path):
    rng = np.random.default_rng(0)
    words = rng.dirichlet(np.full(4, 3.0), 1000) @ rng.dirichlet(np.full(200, 0.05), 4)
    corpus = tz.Corpus.from_counts(rng.multinomial(150, words))
    whole = tz.fit(tz.models.lda, corpus, num_topics=4)
    fit = tz.fit(tz.models.lda, tz.store(corpus, tmp_path / "c"), num_topics=4, method=tz.SVI(batch_size=100))
    np.testing.assert_allclose(fit.estimates["alpha"].mean(), whole.estimates["alpha"].mean(), rtol=0.2)


@pytest.mark.parametrize("from_disk", [False, True])
def test_copies_of_a_document_are_sampled_apart(from_disk, tmp_path):
    """Texts of two words repeat, and eta is halved if their copies draw the same topics."""
    rng = np.random.default_rng(0)
    words = rng.dirichlet(np.full(4, 0.3), 20_000) @ rng.dirichlet(np.full(30, 0.5), 4)
    corpus = tz.Corpus.from_counts(rng.multinomial(2, words))
    corpus, method = (tz.store(corpus, tmp_path / "c"), tz.SVI(batch_size=20_000)) if from_disk else (corpus, "svi")
    eta = tz.fit(tz.models.lda, corpus, num_topics=4, method=method).estimates["eta"]
    assert eta > 0.16


def test_word_counts_add_up_to_the_corpus(stored):
    fit = tz.fit(tz.models.lda, stored, num_topics=4, alpha=0.3, eta=0.1, method=FROM_DISK)
    totals = fit._posterior.approximation.dirichlets
    np.testing.assert_allclose((totals["topic_word"] - 0.1).sum(0), stored.word_totals, rtol=1e-4, atol=1e-3)
    np.testing.assert_allclose((totals["doc_topic"] - 0.3).sum(1), stored.lengths, rtol=1e-4)


def test_planted_weights_are_found_from_disk(stored):
    fit = tz.fit(tz.models.dmr, stored, num_topics=4, formula="treated", method=FROM_DISK)
    assert "from disk" in repr(fit.plan)
    np.testing.assert_allclose(fit.estimates["weights"][0, matched(fit, planted()[1])[0]], EFFECT, atol=0.25)


def test_a_model_that_cannot_stream_is_read_into_memory_and_says_so(stored):
    fits = [tz.fit(tz.models.plsi, each, num_topics=4, method=FROM_DISK) for each in (stored, planted()[0])]
    assert "read into memory" in repr(fits[0].plan)
    np.testing.assert_array_equal(fits[0].topic_word, fits[1].topic_word)


def test_a_fit_from_disk_is_saved_whole(stored, tmp_path):
    fit = tz.fit(tz.models.lda, stored, num_topics=4, method=FROM_DISK)
    fit.save(tmp_path / "fit.nc")
    loaded = tz.load(tmp_path / "fit.nc")
    np.testing.assert_array_equal(loaded.doc_topic, fit.doc_topic)
    np.testing.assert_array_equal(loaded.draws(2)["doc_topic"], fit.draws(2)["doc_topic"])
    np.testing.assert_allclose(loaded.transform(stored[:20]), fit.doc_topic[:20], atol=0.01)


@pytest.mark.parametrize("visits", [3, 8])
def test_an_interrupted_fit_from_disk_resumes_exactly(stored, tmp_path, monkeypatch, visits):
    call = {"num_topics": 4, "formula": "treated", "method": FROM_DISK}
    expected, write = tz.fit(tz.models.dmr, stored, **call), course.Course.checkpoint

    def dying(self):
        write(self)
        if self._visits == visits:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(course.Course, "checkpoint", dying)
        with pytest.raises(KeyboardInterrupt):
            tz.fit(tz.models.dmr, stored, checkpoint=tmp_path / "run.nc", checkpoint_seconds=0, **call)
    monkeypatch.setattr(streaming.FromDisk, "_first_topics", None)
    resumed = tz.fit(tz.models.dmr, stored, checkpoint=tmp_path / "run.nc", **call)
    np.testing.assert_array_equal(resumed.doc_topic, expected.doc_topic)
    np.testing.assert_array_equal(resumed.history, expected.history)


def test_the_step_limit_is_reported(stored):
    with pytest.warns(tz.ConvergenceWarning):
        assert not tz.fit(tz.models.lda, stored, num_topics=4, method=tz.SVI(batch_size=250, max_steps=3)).converged


def test_batches_without_words_do_no_harm(tmp_path):
    counts = sp.vstack([planted(300)[0].counts[:3], sp.csr_matrix((30, 120), dtype=int)])
    corpus = tz.store(tz.Corpus.from_counts(counts), tmp_path / "corpus")
    with pytest.warns(UserWarning, match="no word"):
        fit = tz.fit(tz.models.lda, corpus, num_topics=2, method=tz.SVI(batch_size=3, tolerance=0.01))
    np.testing.assert_allclose(fit.doc_topic.sum("topic"), 1, rtol=1e-5)


@pytest.mark.filterwarnings("ignore::topiczoo.ConvergenceWarning")
@pytest.mark.slow
def test_memory_holds_no_table_of_all_documents(tmp_path, monkeypatch):
    monkeypatch.setattr("topiczoo.inference.disk_rows._BLOCK", 2**15)
    corpus, peaks = tz.store(planted(20_000)[0], tmp_path / "corpus"), []
    for _ in range(2):  # the first compiles
        tracemalloc.start()
        before = tracemalloc.get_traced_memory()[0]
        tz.fit(tz.models.lda, corpus, num_topics=150, method=tz.SVI(batch_size=500, max_steps=1))
        peaks.append(tracemalloc.get_traced_memory()[1] - before)
        tracemalloc.stop()
    assert peaks[-1] < 20_000 * 150 * 4


def test_a_fit_from_disk_is_updated_on_disk(stored):
    fit = tz.fit(tz.models.lda, stored, num_topics=4, method=FROM_DISK)
    before = fit.topic_word.to_numpy()
    fit.update(planted(400, seed=1)[0])
    assert fit.corpus.stored
    assert "from disk, in 8" in repr(fit.plan)
    assert fit.doc_topic.shape == (1900, 4)
    np.testing.assert_allclose(fit.topic_word, before, atol=0.01)


def test_a_revisited_batch_is_not_among_its_own_earlier_counts(stored, monkeypatch):
    sweep, totals = streaming.FromDisk._sweep, []

    def watched(self, kernel, rows, counts, earlier, steps):
        found = sweep(self, kernel, rows, counts, earlier, steps)
        totals.append(found.words.sum(1))
        return found

    monkeypatch.setattr(streaming.FromDisk, "_sweep", watched)
    tz.fit(tz.models.lda, stored, num_topics=4, alpha=0.3, eta=0.1, method=FROM_DISK)
    for seen in totals[-6:]:  # the last pass
        np.testing.assert_allclose(seen, stored.word_totals, rtol=1e-4, atol=1e-3)
