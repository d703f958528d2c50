import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from planted import match, plant

import topiczoo as tz
from topiczoo.queries import estimates
from topiczoo.queries.shares import unshrink


def covers(table, truth):
    return (table["lower"] <= truth) & (truth <= table["upper"])


def test_planted_effects_are_found_in_their_own_units_and_others_are_not(fit, true):
    table = fit.effects("year + region + noise", prob=0.99)
    planted = {"year": [0.01, -0.01, 0, 0], "region[T.south]": [0, 0, -0.2, 0.2], "noise": [0, 0, 0, 0]}
    assert table.index.unique("term").tolist() == list(planted)
    for term, truth in planted.items():
        own = table.loc[term].loc[true]
        assert covers(own, truth).all()
        assert (own["q"] < 0.01).tolist() == [bool(effect) for effect in truth]


@pytest.mark.parametrize("by", ["year", "day"])
def test_topics_run_from_hot_to_cold_per_year(fit, true, by):
    table = fit.hot_topics(by, prob=0.999)
    assert table.index[[0, -1]].tolist() == [true[0], true[1]]
    assert covers(table, [0.01, 0, 0, -0.01]).all()
    assert table["se"].max() < 0.002


def test_trends_follow_the_planted_line(fit, true):
    rising = fit.trends("year").xs(true[0], level="topic")
    assert rising.index.tolist() == list(range(2000, 2021))
    assert covers(rising, 0.25 + 0.01 * (rising.index - 2010)).mean() > 0.75
    assert (rising["upper"] - rising["lower"]).mean() < 0.16
    assert rising["documents"].sum() == 1199


def test_dates_are_pooled_into_equal_periods_and_stay_dates(fit, true, monkeypatch):
    rising = fit.trends("day", bins=4).xs(true[0], level="topic")
    assert rising.index.year.tolist() == pytest.approx([2002, 2007, 2013, 2018], abs=1)
    assert np.ptp(rising["documents"]) < 5
    assert rising["share"].iloc[-1] > rising["share"].iloc[0] + 0.1
    monkeypatch.setattr(fit.corpus, "meta", fit.corpus.meta.assign(day=fit.corpus.meta["day"].astype(str)))
    assert fit.trends("day", bins=4).xs(true[0], level="topic").index.tolist() == rising.index.tolist()


def test_a_contrast_is_the_difference_of_the_groups(fit, true):
    table, groups = fit.contrast("region", "north", "south"), fit.groups("region")["share"]
    assert table.index[[0, -1]].tolist() == [true[2], true[3]]
    np.testing.assert_allclose(table["first"].sort_index(), groups["north"])
    np.testing.assert_allclose(table["difference"].sort_index(), groups["north"] - groups["south"], atol=1e-5)


def test_an_expert_beats_the_author_of_one_purer_document(fit, true):
    table = fit.experts(true[3], "authors", sep=";", number=200)
    assert table.index[0] == "Expert"
    assert table.loc["Once", "share"] > table.loc["Expert", "share"]
    assert {"A0", "B0"} < set(table.index)


def test_one_document_says_little_of_its_author(fit):
    once = fit.groups("authors", sep=";").loc["Once"]
    assert (once["upper"] - once["lower"] > 0.5).all()
    np.testing.assert_allclose(fit.groups("day")["share"].groupby("day").sum(), 1)
    assert fit.contrast("authors", "Once", "Expert", sep=";")["se"].isna().all()


@pytest.mark.parametrize("query", ["groups", "trends", "hot_topics", "effects"])
def test_missing_metadata_is_left_out_with_a_warning(fit, query):
    with pytest.warns(UserWarning, match="120 document.s. have no 'patchy'.*row 3") as caught:
        table = getattr(fit, query)("patchy")
    assert [warning.filename for warning in caught] == [__file__]
    assert table.notna().all(axis=None)


def test_clusters_widen_the_intervals_of_what_they_share(fit, true, monkeypatch):
    """As if the twenty-one years were assigned to two arms: a year's documents are not independent."""
    monkeypatch.setattr(fit.corpus, "meta", fit.corpus.meta.assign(arm=fit.corpus.meta["year"] % 2))
    plain, clustered = (fit.effects("arm", cluster)["se"]["arm"][true[0]] for cluster in (None, "year"))
    assert clustered > 1.3 * plain
    errors = fit.effects("arm + noise", cluster="arm")["se"]  # one cluster in each arm says nothing of the arms
    assert errors["arm"].isna().all()
    assert errors["noise"].notna().all()


@pytest.mark.parametrize(
    ("query", "arguments", "message"),
    [
        ("groups", ["regoin"], "Did you mean 'region'"),
        ("contrast", ["region", "north", "west"], "no value of 'region' named 'west'"),
        ("contrast", ["region", "north", "north"], "needs a document that the other lacks"),
        ("trends", ["region"], "must hold numbers"),
        ("trends", ["year", 0], "bins must be"),
        ("effects", ["year + I(2 * year)"], "cannot be told apart"),
        ("effects", ["1"], "no covariate"),
        ("effects", ["year", None, 90], "prob must lie"),
        ("experts", [4, "authors"], "from 0 to 3"),
    ],
)
def test_mistakes_are_named(fit, query, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(fit, query)(*arguments)


def test_intervals_cover_on_short_documents_whatever_the_shrinkage():
    rng, x, covered = np.random.default_rng(0), np.arange(400) % 2, []
    topics, means = rng.dirichlet(np.full(60, 0.3), 3), np.array([[0.2, 0.5, 0.3], [0.5, 0.2, 0.3]])
    members = sp.csr_matrix(np.eye(2)[x].T)
    for _ in range(300):
        shares = np.stack([rng.dirichlet(mean, 200) for mean in means], 1).reshape(400, 3)
        counts = sp.csr_matrix(rng.multinomial(8, shares @ topics))
        unshrunk = unshrink(shares / 2 + 1 / 6, topics, counts, np.full(400, 8)).unshrunk
        effects = estimates.regress(unshrunk, np.column_stack([np.ones(400), x]), None, 0.9)
        groups = estimates.group_means(unshrunk, members, 0.9)
        covered.append([*covers(effects, means[1] - means[0])[1], *covers(groups, means).ravel()])
    np.testing.assert_allclose(np.mean(covered, 0), 0.9, atol=0.05)


def test_intervals_of_small_groups_and_of_correlations_cover():
    rng, mean = np.random.default_rng(0), np.array([0.05, 0.35, 0.6])
    members = sp.csr_matrix(np.repeat(np.eye(500), 5, axis=1))
    assert (covers(estimates.group_means(rng.dirichlet(mean, 2500), members, 0.9), mean).mean(0) > 0.87).all()
    truth = -np.sqrt(0.35 * 0.6 / (0.65 * 0.4))
    hits = [covers(estimates.correlations(rng.dirichlet(mean, 1000), 0.9), truth)[1, 2] for _ in range(400)]
    assert np.mean(hits) == pytest.approx(0.9, abs=0.045)


def test_long_documents_that_fit_no_mixture_keep_their_shares():
    rng = np.random.default_rng(0)
    topics, shares = rng.dirichlet(np.full(60, 0.3), 3), rng.dirichlet([1, 1, 1], 200)
    bursty = sp.csr_matrix([rng.multinomial(10_000, rng.dirichlet(30 * row + 1e-3)) for row in shares @ topics])
    assert np.abs(unshrink(shares, topics, bursty, np.full(200, 10_000)).unshrunk - shares).max() < 0.01


def test_duplicate_topics_keep_their_shares():
    rng = np.random.default_rng(0)
    topics, shares = rng.dirichlet(np.full(30, 0.3), 2)[[0, 1, 1]], rng.dirichlet([1, 1, 1], 200)
    unshrunk = unshrink(shares, topics, sp.csr_matrix(rng.multinomial(20, shares @ topics)), np.full(200, 20)).unshrunk
    np.testing.assert_allclose(unshrunk.sum(1), 1, atol=1e-4)
    assert np.abs((unshrunk - shares) @ [0, 1, -1]).max() < 0.1


def test_correlations_as_a_matrix_and_as_pairs(fit):
    expected = pd.DataFrame(fit.doc_topic.to_numpy()).drop(index=31).corr()
    np.testing.assert_allclose(fit.topic_correlations(), expected, atol=1e-6)
    pairs = fit.topic_correlations(pairs=True)["correlation"]
    assert pairs.tolist() == pytest.approx(sorted(expected.to_numpy()[np.triu_indices(4, 1)], reverse=True))
    assert pairs[0, 2] == pytest.approx(expected.loc[0, 2])


@pytest.mark.slow
@pytest.mark.parametrize(("alpha", "eta"), [(2.0, 0.05), (0.2, 0.5)])
def test_strong_priors_neither_shrink_nor_inflate_an_effect(alpha, eta):
    rng, x = np.random.default_rng(0), np.arange(1000) % 2
    topics = rng.dirichlet(np.full(3000, 0.01), 3)
    planted = plant(1000, 20, np.array([[0.1, 0.5, 0.2], [0.5, 0.1, 0.2]])[x], topics=topics)
    fit = tz.fit(
        tz.models.lda, tz.Corpus.from_counts(planted.counts, meta={"x": x}), num_topics=3, alpha=alpha, eta=eta
    )
    truth = planted.shares[1::2].mean(0) - planted.shares[::2].mean(0)
    np.testing.assert_allclose(fit.effects("x")["effect"]["x"][match(fit, topics)[0]], truth, atol=0.03)
