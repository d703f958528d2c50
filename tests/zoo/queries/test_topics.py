from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from planted import full_corpus
from scipy.spatial.distance import pdist, squareform

import topiczoo as tz
from topiczoo.queries import topic_map
from topiczoo.queries.words import word_scores


@pytest.mark.parametrize("by", ["relevance", "frex"])
def test_a_word_of_every_topic_gives_way_to_a_topics_own(by):
    topics = np.array([[0.4, 0.3, 0.2, 0.05, 0.05, 1e-9], [0.5, 0.01, 0.01, 0.3, 0.18, 1e-12]])
    totals = np.round(1000 * topics.sum(0))
    assert word_scores(topics, totals, by, 1).argmax(1).tolist() == [0, 0]
    assert word_scores(topics, totals, by, 0.3).argmax(1).tolist() == [1, 3]
    assert word_scores(topics, totals, by, 0).argmin(1).tolist() == [5, 5]  # it never occurs


def test_the_weight_reaches_the_ranking(fit):
    assert fit.top_words(5, "relevance", 1).equals(fit.top_words(5))
    assert not fit.top_words(5, "relevance", 0).equals(fit.top_words(5))
    for arguments in [("lift",), ("probability", 0.5), ("frex", 2)]:
        with pytest.raises(ValueError, match=r"Choose from|weight is from 0 to 1"):
            fit.top_words(5, *arguments)


def test_names_stand_for_numbers_and_are_saved(fit, tmp_path):
    default = fit.topic_names
    assert default[1] == ", ".join(fit.top_words(3).loc[1])
    fit.name_topics({3: "Trade"}).name_topics({"Trade": "Tariffs", 0: "War"}).save(tmp_path / "fit.nc")
    loaded = tz.load(tmp_path / "fit.nc")
    assert loaded.topic_names.tolist() == ["War", *default[1:3], "Tariffs"]
    assert "Tariffs" in repr(loaded)
    pd.testing.assert_frame_equal(loaded.top_documents("Tariffs"), fit.top_documents(3))
    pd.testing.assert_frame_equal(loaded.effects("year"), fit.effects("year"))
    for names, message in [({1: "War"}, "Two topics"), ({1: " "}, "not blank"), ({"Wars": "x"}, "no topic named")]:
        with pytest.raises(ValueError, match=message):
            fit.name_topics(names)
    assert fit.name_topics({0: None, 3: None}).topic_names.equals(default)


def test_a_model_may_name_its_topics(fit):
    posterior = fit._posterior
    labelled = replace(posterior.survey.sites["topic_word"], coords={"topic": ["sport", "art", 2, 3]})
    survey = replace(posterior.survey, sites=posterior.survey.sites | {"topic_word": labelled})
    seeded = tz.Fit(fit._model, replace(posterior, survey=survey), tz.SVI(), 0, 0)
    assert seeded.topic_names.tolist() == ["sport", "art", *fit.topic_names[2:]]


def test_the_map_keeps_families_together_and_duplicates_apart():
    rng, family = np.random.default_rng(0), np.arange(30) % 3
    topics = 0.5 * rng.dirichlet(np.full(300, 0.05), 3)[family] + 0.5 * rng.dirichlet(np.full(300, 0.05), 30)
    topics[3] = topics[0]
    distances = squareform(pdist(topic_map(topics))) + 9 * np.eye(30)
    assert (family[distances.argmin(1)] == family).all()
    assert distances.min() > 0.1
    assert [topic_map(topics[:count]).shape for count in (1, 2)] == [(1, 2), (2, 2)]


SHORT = tz.MCMC(chains=2, warmup=10, draws=10)


@pytest.mark.filterwarnings("ignore::topiczoo.ConvergenceWarning")
@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("lda", {"num_topics": 1, "alpha": 0.1, "eta": 0.05}),
        ("lda", {"method": SHORT, "alpha": 0.1, "eta": 0.05}),
        pytest.param("plsi", {}, marks=pytest.mark.slow),
        pytest.param("dmr", {"formula": "party"}, marks=pytest.mark.slow),
        pytest.param("slda", {"response": "rating"}, marks=pytest.mark.slow),
        pytest.param("mrf", {"graph": "cites"}, marks=pytest.mark.slow),
    ],
)
def test_any_saved_fit_answers_every_query(model, options, tmp_path):
    tz.fit(getattr(tz.models, model), full_corpus(), **{"num_topics": 4} | options).save(tmp_path / "fit.nc")
    fit = tz.load(tmp_path / "fit.nc").name_topics({0: "First"})
    if "method" in options:
        assert fit.resume(2).topic_names[0] == "First"
    tables = [fit.groups("party"), fit.trends("year"), fit.hot_topics("year"), fit.effects("party + year", "year")]
    tables += [fit.experts("First", "party"), fit.contrast("party", "a", "b"), fit.topic_correlations()]
    tables += [fit.top_documents(0), fit.similar(0), fit.search("w01"), fit.tag("w01 w02"), fit.tag(0)]
    tables += [fit.unusual(), fit.unusual("party"), fit.unusual(within="party"), fit.top_words(by="frex")]
    assert all(len(table) and np.isfinite(table.select_dtypes(float)).all(axis=None) for table in tables)
    if len(fit.topic_word) > 1:
        assert tables[5]["difference"].max() == pytest.approx(2 / 2.4, abs=0.1)
