import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from planted import VOCAB, plant
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import topiczoo as tz

PLANTED = plant(200)
TEXTS = [" ".join(np.repeat(VOCAB, row)) for row in PLANTED.counts]


@pytest.fixture(scope="module")
def pipeline():
    return make_pipeline(CountVectorizer(), tz.TopicModel(n_components=4, alpha=0.1)).fit(TEXTS)


def test_a_pipeline_gives_what_the_library_gives(pipeline):
    fit = tz.fit(tz.models.lda, PLANTED.corpus(), num_topics=4, alpha=0.1)
    np.testing.assert_array_equal(pipeline[-1].components_, fit.topic_word)
    np.testing.assert_array_equal(pipeline.transform(TEXTS), fit.transform(TEXTS))
    assert pipeline.score(TEXTS) == pytest.approx(-np.log(fit.score(TEXTS).perplexity))
    assert pipeline.get_feature_names_out().tolist() == [f"topicmodel{topic}" for topic in range(4)]


def test_strings_give_what_their_counts_give(pipeline):
    model = tz.TopicModel(num_topics=4, alpha=0.1).set_output(transform="pandas")
    table = model.fit_transform(pd.Series(TEXTS, range(200, 0, -1)))
    np.testing.assert_array_equal(table, pipeline.transform(TEXTS))
    assert table.index[0] == 200


def test_a_pickled_pipeline_transforms_alike(pipeline):
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(pipeline)).transform(TEXTS), pipeline.transform(TEXTS))


def test_a_clone_keeps_the_model_options_and_not_the_fit(pipeline):
    copy = clone(pipeline[-1]).set_params(eta=0.5, n_components=2)
    assert copy.get_params() == pipeline[-1].get_params() | {"alpha": 0.1, "eta": 0.5, "n_components": 2}
    assert "eta" not in pipeline[-1].get_params()
    with pytest.raises(NotFittedError):
        copy.transform(TEXTS)


@pytest.mark.parametrize("jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_grid_search_prefers_the_planted_number_of_topics(pipeline, jobs):
    grid, halves = {"topicmodel__n_components": [1, 4]}, [(np.arange(100), np.arange(100, 200))]
    search = GridSearchCV(pipeline, grid, cv=halves, n_jobs=jobs, refit=False, error_score="raise").fit(TEXTS)
    assert search.best_params_ == {"topicmodel__n_components": 4}


def test_y_reaches_a_supervised_model():
    y = 3 * PLANTED.shares[:, 0] + np.random.default_rng(0).normal(0, 0.1, 200)
    model = tz.TopicModel("slda", 4).fit(PLANTED.counts[:150], y[:150])
    assert r2_score(y[150:], model.predict(PLANTED.counts[150:])) > 0.8
    assert not hasattr(tz.TopicModel("lda"), "predict")


def test_a_frame_brings_its_covariates():
    frame = pd.DataFrame({"body": TEXTS, "leading": np.array(list("abcd"))[PLANTED.shares.argmax(1)]})
    model = tz.TopicModel("dmr", 4, formula="leading", text_options={"text": "body"}).fit(frame)
    with pytest.warns(UserWarning, match="prior alone"):
        proportions = model.transform(pd.DataFrame({"body": "", "leading": list("abcd")}))
    assert (model.components_[proportions.argmax(1)].argmax(1) // 10).tolist() == [0, 1, 2, 3]


def test_input_that_does_not_match_the_fit_is_refused(pipeline):
    with pytest.raises(ValueError, match=r"39 features.*expecting 40"):
        pipeline[-1].transform(PLANTED.counts[:, 1:])
    with pytest.raises(ValueError, match="Pass counts"):
        pipeline[-1].transform(TEXTS)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"model": "ldaa"}, "Did you mean 'lda'"), ({"model": "slda"}, r"fit\(X, y\)"), ({"num_topics": 3}, "only one")],
)
def test_a_bad_setting_names_its_cause(options, message):
    with pytest.raises(ValueError, match=message):
        tz.TopicModel(n_components=2, **options).fit(TEXTS)


def test_the_other_names_import_no_library_that_they_do_not_need():
    script = "import sys, topiczoo as tz; tz.fit; print({'sklearn', 'polars', 'gensim', 'rjieba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
