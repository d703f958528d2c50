"""Checks pass on data from the model, and flag what is planted."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from planted import TOPICS, VOCAB, full_corpus, plant
from scipy.stats import entropy, gumbel_r, norm

import topiczoo as tz
from topiczoo.evaluation.checks import Checks
from topiczoo.evaluation.statistics import of_topics
from topiczoo.inference.sampling.assigned import Assigner, draw_tokens
from topiczoo.models.versions import Versions

pytestmark = pytest.mark.filterwarnings("ignore::topiczoo.ConvergenceWarning")

GROUP = np.arange(300) % 2


def flagged(checks):
    return {name.split("[")[0] for name in checks.table.index[checks.table["flagged"]]}


def check_lda(counts, method="svi", **options):
    corpus = tz.Corpus.from_counts(counts, meta={"group": GROUP})
    return tz.fit(tz.models.lda, corpus, num_topics=4, method=method).check(groups="group", draws=50, **options)


@pytest.mark.parametrize("method", ["svi", tz.MCMC(chains=1, warmup=50, draws=100)], ids=["svi", "mcmc"])
def test_data_from_the_model_passes(method):
    topics = np.random.default_rng(0).dirichlet(np.full(300, 0.05), 4)
    checks = check_lda(plant(300, 60, 0.2, topics=topics).counts, method)
    assert checks.ok
    assert checks.table["z"].std() < 1.5


@pytest.mark.slow
def test_a_large_corpus_from_the_model_passes_after_svi():
    topics = np.random.default_rng(0).dirichlet(np.full(400, 0.1), 8)
    corpus = tz.Corpus.from_counts(plant(6000, 60, 0.3, topics=topics).counts)
    assert tz.fit(tz.models.lda, corpus, num_topics=8).check(draws=30).ok


def test_what_cannot_be_checked_is_left_out_and_named():
    fit = tz.fit(tz.models.plsi, plant(300).corpus(group=GROUP), num_topics=4)
    own = {"nothing": lambda data: None, "top": lambda data: {data.counts[:3].sum(0).argmax(): 1.0}}
    with pytest.warns(UserWarning, match="left out: nothing"):
        checks = fit.check(own, "group", draws=10)
    assert not {"nothing", "topics_by_group"} & set(checks.table.index)
    assert "topics_by_group needs" in repr(checks)
    row = checks.table.loc["distinct_words"]
    assert row["lower"] < row["replicated"] < row["upper"]


def test_burstiness_is_flagged():
    rng, planted = np.random.default_rng(0), plant(300)
    own_words = rng.dirichlet(np.full(10, 1.0), (300, 4)) * planted.doc_topic[..., None]
    found = flagged(check_lda(rng.multinomial(50, own_words.reshape(300, 40))))
    assert {"burstiness", "distinct_words", "mi_documents"} <= found
    assert not found & {"topics_by_group"}


def test_a_group_that_words_one_topic_differently_is_flagged_in_that_topic():
    other = TOPICS.copy()
    other[0, :10] = np.repeat([0.13, 0.07], 5)
    counts = np.where(GROUP[:, None], plant(300, topics=other, seed=1).counts, plant(300).counts)
    table = check_lda(counts).table
    assert table["flagged"].filter(like="mi_groups").sum() == 1


def test_a_group_effect_on_prevalence_is_flagged_for_lda_and_not_for_dmr():
    corpus = plant(300, alpha=0.2 + 0.4 * np.eye(4)[GROUP]).corpus(group=GROUP)
    lda, dmr = tz.fit(tz.models.lda, corpus, num_topics=4), tz.fit(tz.models.dmr, corpus, num_topics=4, formula="group")
    assert flagged(lda.check(groups="group", draws=50)) == {"topics_by_group"}
    assert dmr.check(groups="group", draws=50).ok


def test_a_response_with_outliers_and_a_statistic_of_ones_own():
    corpus = full_corpus()
    corpus.meta.loc[:2, "rating"], corpus.meta.loc[3, "rating"] = 12.0, np.nan
    fit = tz.fit(tz.models.slda, corpus, num_topics=4, response="rating")
    checks = fit.check(
        {"first": lambda data: dict(zip(VOCAB, data.counts[0].toarray()[0, :2], strict=False))}, draws=50
    )
    assert checks.table.loc["rating[max]", "flagged"]
    assert checks.table.loc["first[w01]", "observed"] == corpus.counts[0, 1]
    matplotlib.use("agg")
    assert checks.plot("rating[max]").lines[0].get_xdata()[0] == 12
    assert len(checks.plot().get_yticklabels()) == len(checks.table)
    matplotlib.pyplot.close("all")


@pytest.mark.parametrize("tail", [0.02, 0.002, 1e-5, 1e-12])
def test_a_mean_and_an_extreme_that_are_as_unlikely_get_the_same_z(tail):
    def at(tails):
        return pd.DataFrame({"y[mean]": norm.isf(tails), "y[max]": gumbel_r.isf(tails), "y[min]": -gumbel_r.isf(tails)})

    table = Checks(at(np.full(2000, tail)), at((np.arange(2000) + 0.5) / 2000), [], ["y"]).table
    np.testing.assert_allclose(table["z"], norm.isf(tail) * np.array([1, 1, -1]), rtol=0.005)
    assert (table["flagged"] == (tail < 2e-4)).all()


def test_mutual_information_matches_its_definition():
    counts = plant(20).counts
    inputs = [np.full((20, 4), 0.25), TOPICS]
    values = of_topics(Assigner(sp.csr_matrix(counts), 4)(*inputs, np.random.default_rng(0)), 4, GROUP[:20])
    for name, table in {"mi_documents": counts, "mi_groups": np.eye(2)[GROUP[:20]].T @ counts}.items():
        own = table[:, 10:20]
        assert values[f"{name}[1]"] == pytest.approx(entropy(own.sum(0)) + entropy(own.sum(1)) - entropy(own.ravel()))


@pytest.mark.parametrize("codes", [[0, 0, 0, 0], [2, 0, 0, 2]], ids=["plain", "versions"])
def test_drawn_tokens_follow_their_document_topic_and_version(codes):
    rng, lengths, number = np.random.default_rng(0), np.array([40_000, 0, 50_000, 60_000]), max(codes) + 1
    doc_topic, topics = rng.dirichlet(np.ones(3), 4), rng.dirichlet(np.ones(5), (3, number))
    versions = Versions.of(np.array(codes), number, 4) if number > 1 else None
    tokens = draw_tokens(lengths, doc_topic, topics.reshape(3, -1) / number, versions, rng)
    found = np.zeros((4, 3, 5))
    np.add.at(found, (tokens.docs, tokens.topics, tokens.words % 5), 1)
    expected = (lengths[:, None] * doc_topic)[..., None] * topics[:, codes].swapaxes(0, 1)
    assert (np.abs(found - expected) <= 4 * np.sqrt(expected)).all()
    np.testing.assert_array_equal(tokens.words // 5, np.take(codes, tokens.docs))
    np.testing.assert_array_equal(tokens.counts(4, 5).toarray(), found.sum(1))
    np.testing.assert_allclose(tokens.shares(doc_topic), doc_topic, atol=0.01)


def test_a_supervised_model_passes_on_its_own_data():
    fit = tz.fit(tz.models.slda, full_corpus(), num_topics=4, response="rating")
    assert not fit.check(draws=50).table["flagged"].filter(like="rating").any()
