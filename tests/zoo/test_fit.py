import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from planted import TOPICS, VOCAB, full_corpus, match, plant

import topiczoo as tz
from topiczoo.inference.splits import split_tokens

CORPUS = plant(500).corpus()
TRAIN, TEST = CORPUS[:400], CORPUS[400:]


@pytest.fixture(scope="module")
def fit():
    return tz.fit(tz.models.lda, TRAIN, num_topics=4)


def test_top_words_and_the_repr_number_topics_alike(fit):
    for true, topic in enumerate(match(fit)[0]):
        assert sorted(fit.top_words(10).loc[topic]) == VOCAB[10 * true : 10 * true + 10]
        assert any(
            line.split()[::2][:2] == [str(topic), fit.top_words().loc[topic, 0]] for line in repr(fit).splitlines()
        )


def test_words_are_matched_by_spelling(fit):
    reversed_vocabulary = tz.Corpus.from_counts(TEST.counts[:, ::-1], VOCAB[::-1])
    texts = [" ".join(np.repeat(VOCAB, row)).upper() for row in TEST.counts.toarray()]
    expected = fit.transform(TEST)
    assert expected["doc"].to_numpy().tolist() == list(range(400, 500))
    for new in (reversed_vocabulary, texts, tz.Corpus.from_texts(texts, min_df=30)):
        np.testing.assert_array_equal(fit.transform(new), expected)


def test_a_document_is_inferred_alike_alone_and_in_a_batch():
    corpus = plant(length=8, topics=0.5 * TOPICS + 0.5 / 40).corpus()
    fit = tz.fit(tz.models.lda, corpus, num_topics=4)
    np.testing.assert_allclose(fit.transform(corpus[[7]]), fit.transform(corpus)[[7]], atol=1e-5)


def test_unknown_words_are_counted_and_empty_documents_get_the_prior(fit):
    with pytest.warns(UserWarning, match="rows 2") as caught:
        result = fit.transform(["w01", "w01 novel", "novel"])
    assert (len(caught), result.attrs["unknown_tokens"]) == (1, 2)
    np.testing.assert_array_equal(result[0], result[1])
    np.testing.assert_allclose(result[2], fit.estimates["alpha"] / fit.estimates["alpha"].sum(), rtol=1e-5)


@pytest.mark.parametrize(("model", "options"), [(tz.models.lda, {"alpha": 0.5}), (tz.models.plsi, {})])
def test_emptied_training_documents_keep_their_rows(model, options):
    with pytest.warns(UserWarning, match="rows 1, 2") as caught:
        fit = tz.fit(model, tz.Corpus.from_texts(["apple pear", "", "the of"]), num_topics=2, **options)
    assert len(caught) == 1
    np.testing.assert_allclose(fit.doc_topic[1:], np.full((2, 2), 0.5))


def test_one_topic_scores_as_a_unigram_model():
    fit = tz.fit(tz.models.lda, TRAIN, num_topics=1, eta=1.0)
    unigram = (TRAIN.counts.toarray().sum(0) + 1) / (TRAIN.counts.sum() + 40)
    scored = split_tokens(TEST.counts, 0.5, 0)[1].toarray().sum(0)
    assert fit.score(TEST).perplexity == pytest.approx(np.exp(-scored @ np.log(unigram) / scored.sum()), rel=1e-5)


def test_uniform_topics_have_the_vocabulary_size_as_perplexity():
    assert tz.fit(tz.models.lda, TRAIN, num_topics=3, alpha=1, eta=1e9).score(TEST).perplexity == pytest.approx(
        40, 1e-4
    )


def test_scored_tokens_do_not_inform_their_own_prediction(fit):
    noise = tz.Corpus.from_counts(np.random.default_rng(0).multinomial(4, np.full(40, 1 / 40), 500), VOCAB)
    assert fit.score(noise).perplexity > 40


def test_perplexity_falls_to_the_true_number_of_topics():
    scores = [tz.fit(tz.models.lda, TRAIN, num_topics=number).score(TEST).perplexity for number in (1, 2, 4, 8)]
    assert scores[0] > scores[1] > scores[2] > scores[3] / 1.1


def test_editing_the_metadata_after_a_fit_changes_nothing():
    corpus = full_corpus()
    fit, new = tz.fit(tz.models.dmr, corpus, num_topics=4, formula="party + year"), corpus[:5]
    before = fit.transform(new)
    corpus.meta["year"] *= 2
    np.testing.assert_array_equal(fit.transform(new), before)


def prior_from(covariate):
    def model(corpus, num_topics):
        weights = numpyro.sample("weights", dist.Normal(0.1, 0.01).expand([num_topics]).to_event(1))
        alpha = np.e ** (covariate(corpus)[:, None] * weights)
        tz.observe_words(
            corpus, tz.priors.doc_topic(corpus, num_topics, alpha), tz.priors.topic_word(corpus, num_topics)
        )

    return model


@pytest.mark.parametrize(
    ("covariate", "message"),
    [
        (lambda corpus: corpus.column("year") - corpus.column("year").mean(), "depends on which others"),
        (lambda corpus: np.zeros(300), "shape"),
    ],
)
def test_a_prior_that_would_shift_for_new_documents_is_refused(covariate, message):
    corpus = full_corpus()
    fit = tz.fit(prior_from(covariate), corpus, num_topics=4)
    with pytest.raises(ValueError, match=message):
        fit.transform(corpus[corpus.meta["year"] > 2010])


def test_new_documents_that_lack_a_covariate_are_refused():
    corpus = full_corpus()
    by_hand = tz.fit(prior_from(lambda corpus: corpus.column("year") - 2000), corpus, num_topics=4)
    for fit in (by_hand, tz.fit(tz.models.dmr, corpus, num_topics=4, formula="year")):
        with pytest.raises(ValueError, match="year"):
            fit.transform(["w01 w02"])


@pytest.mark.parametrize(
    ("model", "options", "error", "message"),
    [
        (tz.models.slda, {"num_topics": 2, "response": "ratings"}, ValueError, "Did you mean 'rating'"),
        (tz.models.mrf, {"num_topics": 2, "graph": "cite"}, ValueError, "Did you mean 'cites'"),
        (tz.models.mrf, {"num_topics": 2, "graph": "cites", "strength": -1}, ValueError, "not negative"),
        (tz.models.mrf, {"num_topics": 2, "graph": "cites", "distance": "cosine"}, ValueError, "no distance"),
        (tz.models.mrf, {"num_topics": 2, "graph": "rating"}, ValueError, "links no two"),
        (tz.models.mrf, {"num_topics": 2, "graph": [(0, 1)]}, TypeError, "graphs="),
        (tz.models.lda, {"num_topics": 0}, ValueError, "num_topics must be"),
        (tz.models.lda, {"num_topics": 2.5}, ValueError, "num_topics must be"),
        (tz.models.lda, {"num_topics": 2, "alpha": 0}, ValueError, "alpha must be positive"),
        (tz.models.lda, {"num_topics": 2, "alpha": [1, 2, 3]}, ValueError, "alpha has shape"),
        (tz.models.lda, {"num_topics": 2, "method": "gibbs"}, ValueError, "method must be"),
        (tz.models.lda, {"topics": 2}, TypeError, "options are: num_topics, alpha, eta"),
        ("lda", {"num_topics": 2}, TypeError, "tz.models.lda"),
    ],
)
def test_bad_options_are_refused_before_any_fitting(model, options, error, message, monkeypatch):
    monkeypatch.setattr("topiczoo.inference.svi.State", None)
    with pytest.raises(error, match=message):
        tz.fit(model, full_corpus(20), **options)


def test_a_response_may_be_called_topic():
    fit = tz.fit(tz.models.slda, plant(40).corpus(topic=list("ab") * 20), num_topics=2, response="topic")
    assert fit.estimates["topic_coefficients"].dims == ("topic",)


def test_an_unsupervised_model_cannot_predict(fit):
    with pytest.raises(ValueError, match="slda"):
        fit.predict(TEST)


def test_a_model_may_be_annotated_with_names_that_are_not_imported():
    def model(corpus: Documents, num_topics: Count):  # noqa: F821
        tz.models.lda(corpus, num_topics)

    assert tz.fit(model, full_corpus(), num_topics=2).topic_word.shape[0] == 2


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(tz.ConvergenceWarning) as caught:
        tz.fit(tz.models.lda, TRAIN, num_topics=2, method=tz.SVI(max_steps=2))
    assert [each.filename for each in caught] == [__file__]
