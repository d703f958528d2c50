"""The table, the verdict, and which model wins on data whose source is known."""

import os
from functools import partial
from pathlib import Path

import arviz_stats
import matplotlib
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
import scipy.sparse as sp
from numpyro.handlers import condition
from planted import TOPICS, full_corpus, plant

import topiczoo as tz
from topiczoo.evaluation.comparison import Comparison, Entry, Trial

CORA = Path(os.environ.get("CORPORA", Path(__file__).parents[4] / "shared" / "corpora")) / "cora"
FIXED = partial(tz.models.lda, alpha=0.1, eta=0.05)
BLURRED = 0.6 * TOPICS + 0.01


@pytest.fixture(scope="module")
def sizes():
    return tz.compare({"lda": FIXED}, plant(500).corpus(), [1, 2, 4, 8], repeats=2, track=True)


def test_perplexity_falls_to_the_true_number_of_topics_and_then_levels_off(sizes):
    perplexity = sizes.table["perplexity"]["lda"]
    assert perplexity[1] > perplexity[2] > perplexity[4] > perplexity[8] / 1.1
    assert sizes.table["elpd"].is_monotonic_decreasing
    assert sizes.choice == ("lda", 4)


def test_the_table_follows_from_the_fits(sizes):
    (fold,) = tz.splits.documents()(plant(500).corpus())
    own, best = (
        np.array([fit.score(fold).log_likelihood for fit in sizes.fits[key]]) for key in [("lda", 2), sizes.best]
    )
    row, differences = sizes.table.loc["lda", 2], own.mean(0) - best.mean(0)
    expected = {
        "elpd": own.sum() / 2,
        "perplexity": np.exp(-own.sum() / 2 / fold.scored.sum()),
        "elpd_diff": differences.sum(),
        "dse": 10 * differences.std(ddof=1),
        "seed_sd": own.sum(1).std(ddof=1),
        "npmi": np.mean([fit.coherence() for fit in sizes.fits["lda", 2]]),
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected)


def test_the_plots_draw_what_the_table_holds(sizes):
    matplotlib.use("agg")
    np.testing.assert_allclose(
        sizes.plot_differences().containers[0][0].get_xdata().astype(float), sizes.table["elpd_diff"]
    )
    np.testing.assert_array_equal(sizes.plot_topics().lines[0].get_xdata(), [1, 2, 4, 8])
    first = sizes.fits[sizes.best][0]
    np.testing.assert_allclose(sizes.plot_progress().lines[0].get_ydata(), first.validation)
    matplotlib.pyplot.close("all")


def test_a_model_that_fails_loses_nothing_and_a_response_is_scored_unseen():
    models = {"broken": partial(tz.models.dmr, formula="nothing"), "slda": partial(tz.models.slda, response="rating")}
    corpus = full_corpus(200)
    with pytest.warns(UserWarning, match="broken failed"):
        result = tz.compare(models, corpus, 4, repeats=1)
    assert (list(result.table.index), list(result.errors)) == (["slda"], ["broken"])
    assert result.table.loc["slda", "rating_r2"] > 0.9
    corpus.meta.loc[result.scores["slda"].tokens.index, "rating"] *= -1
    flipped = tz.compare({"slda": models["slda"]}, corpus, 4, repeats=1).table
    assert flipped.loc["slda", "elpd"] == result.table.loc["slda", "elpd"]
    assert flipped.loc["slda", "rating_r2"] < 0


def test_another_library_gets_only_the_training_part_of_each_fold():
    seen = []

    def train(corpus, num_topics, seed):
        seen.append((len(corpus), num_topics, seed))
        return np.asarray(corpus.counts.sum(0))

    models = {
        "unigram": tz.External(train),
        "one topic": partial(FIXED, num_topics=1),
        "truth": tz.given_topics(TOPICS),
    }
    result = tz.compare(models, plant(60).corpus(), 7, repeats=2, split=tz.splits.folds(3))
    assert len(tz.compare({"unigram": models["unigram"]}, plant(60).corpus(), [2, 3], repeats=1).table) == 2
    assert seen[:6] == [(40, 7, 0)] * 3 + [(40, 7, 1)] * 3
    assert (result.best, result.decisive) == ("truth", True)
    assert result.table.loc["unigram", "elpd"] == pytest.approx(result.table.loc["one topic", "elpd"], rel=1e-4)
    assert len(result.scores["truth"].tokens) == 60


def test_a_fit_that_has_seen_a_folds_tokens_is_refused():
    corpus = plant(50).corpus()
    with pytest.raises(ValueError, match=r"fold\.train"):
        tz.fit(FIXED, corpus, num_topics=4).score(tz.splits.tokens()(corpus)[0])


def test_a_transformed_response_is_not_scored_against_its_raw_column():
    def model(corpus, num_topics):
        shares = tz.observe_words(corpus, tz.priors.doc_topic(corpus, 4, 0.1), TOPICS)
        numpyro.sample("rating", dist.Normal(30 * shares[:, 0]), obs=10 * corpus.column("rating", missing_ok=True))

    with pytest.warns(UserWarning, match="'rating' is not scored"):
        assert "rating_r2" not in tz.compare(model, full_corpus(50), 4, repeats=1).table


def judged(**by_seed):
    def trial(values):
        return Trial([], tz.Score(pd.Series(values), pd.Series(np.ones(len(values), int)), 0), 0, 0, {})

    return Comparison([Entry(name, 5, list(map(trial, seeds))) for name, seeds in by_seed.items()], {}, False, "")


def test_a_lead_must_exceed_both_kinds_of_noise():
    rng = np.random.default_rng(0)
    base = rng.normal(-5, 1, 400) + rng.normal(0, 0.001, (3, 400))
    assert judged(a=base + 0.01, b=base).decisive
    assert not judged(a=base + 0.01 + np.resize([0.3, -0.3], 400), b=base).decisive
    assert not judged(a=base + np.array([[0.03], [0.01], [-0.01]]), b=base).decisive
    assert not judged(a=base + 0.01, b=base, c=base + np.array([[0], [0], [-1]])).decisive
    assert "one seed" in judged(a=base[:1] + 1, b=base[:1]).verdict


def test_between_equals_a_lead_is_declared_one_time_in_twenty():
    rng = np.random.default_rng(0)

    def model():
        return rng.normal(-5, 1, 100) + rng.normal(0, 0.1, (3, 1))

    assert np.mean([judged(a=model(), b=model()).decisive for _ in range(300)]) < 0.07


def test_arviz_reaches_the_same_differences(sizes):
    table = arviz_stats.compare(sizes.to_arviz(), method="pseudo-BMA", round_to="none")
    np.testing.assert_allclose(np.abs(table["elpd_diff"].astype(float)), -sizes.table["elpd_diff"], atol=1e-6)


def candidates():
    return {
        "lda": tz.models.lda,
        "dmr": partial(tz.models.dmr, formula="group"),
        "mrf": partial(tz.models.mrf, graph="next"),
    }


def template(seed, size=600):
    rng, rows = np.random.default_rng(seed), np.arange(size)
    meta, chain = {"group": rng.choice(list("abc"), size)}, np.column_stack([rows[:-1], rows[1:]])
    return plant(size, 20).corpus({"next": chain}, **meta)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["dmr", "mrf"])
def test_the_true_model_wins(name):
    truth = condition(candidates()[name], {"topic_word": BLURRED, "alpha": np.full(4, 0.3)})
    options = {"scale": 1.5} if name == "dmr" else {"strength": 10}
    result = tz.compare(candidates(), tz.simulate(truth, template(0, 2400), num_topics=4, **options), 4)
    assert (result.best, result.decisive) == (name, True)


@pytest.mark.slow
def test_on_ldas_data_a_lead_is_declared_at_most_once_in_ten():
    models, leads = {name: candidates()[name] for name in ("lda", "dmr")}, 0
    for seed in range(10):
        corpus = plant(600, 20, 0.3, seed, topics=BLURRED).corpus(group=template(seed).meta["group"])
        leads += tz.compare(models, corpus, 4, seed=seed).decisive
    assert leads <= 1


@pytest.mark.slow
def test_a_sweep_over_the_bars_picks_ten_topics():
    assert tz.compare(tz.models.lda, tz.datasets.bars()[0], [5, 8, 9, 10, 11, 12, 15]).choice == ("lda", 10)


@pytest.mark.slow
@pytest.mark.skipif(not CORA.exists(), reason="needs the cora corpus")
def test_citations_beat_lda_on_cora_and_shuffled_ones_do_not():
    counts, edges = sp.load_npz(CORA / "counts.npz"), pd.read_csv(CORA / "edges.csv").to_numpy()
    graphs = {"cites": edges, "shuffled": np.random.default_rng(0).permutation(counts.shape[0])[edges]}
    models = {"lda": tz.models.lda, **{name: partial(tz.models.mrf, graph=name) for name in graphs}}
    result = tz.compare(models, tz.Corpus.from_counts(counts, graphs=graphs), 40)
    assert (result.best, result.decisive) == ("cites", True)
    gap = result.table.loc["shuffled", "elpd"] - result.table.loc["lda", "elpd"]
    assert gap < 2 * result.table.loc[["lda", "shuffled"], "seed_sd"].max()
