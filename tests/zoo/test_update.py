import numpy as np
import pandas as pd
import pytest
from catalogue import CORPUS, MODELS

import topiczoo as tz

TEXTS = ["apple pear plum apple pear", "car bus train car bus"] * 10


def test_an_update_reaches_the_fit_of_all_documents():
    corpus, truth = tz.datasets.bars(seed=1)
    whole, fit = (tz.fit(tz.models.lda, each, num_topics=10) for each in (corpus, corpus[:300]))
    before = fit.topic_word.to_numpy()
    assert fit.update(corpus[300:]) is fit
    after = fit.topic_word.to_numpy()

    def error(topics):
        return np.abs(truth[:, None] - topics).sum(2).min(1).mean()

    assert error(after) < 0.7 * error(before)
    assert error(after) == pytest.approx(error(whole.topic_word.to_numpy()), rel=0.15)
    np.testing.assert_array_equal(np.abs(before[:, None] - after).sum(2).argmin(1), range(10))
    assert fit.corpus.ids.equals(corpus.ids)
    assert not (fit.corpus.counts != corpus.counts).nnz


def test_texts_get_the_next_row_numbers_and_names_stay(tmp_path):
    tz.fit(tz.models.lda, tz.Corpus.from_texts(TEXTS), num_topics=2).save(tmp_path / "fit.nc")
    fit = tz.load(tmp_path / "fit.nc")
    fruit = int(fit.doc_topic[0].argmax("topic"))
    fit._given_names = {fruit: "fruit"}
    fit.update(["plum pear apple", "train bus"])
    assert fit.corpus.ids.tolist() == list(range(22))
    assert fit.corpus.texts[-1] == "train bus"
    assert fit.doc_topic[-2:].argmax("topic").values.tolist() == [fruit, 1 - fruit]
    fit.save(tmp_path / "more.nc")
    assert tz.load(tmp_path / "more.nc")._given_names == {fruit: "fruit"}


def test_links_among_new_documents_follow_their_new_numbers():
    old, new = (
        tz.Corpus.from_texts(TEXTS[::step], graphs={"cites": edges}) for step, edges in [(1, [(0, 2)]), (-1, [(1, 3)])]
    )
    fit = tz.fit(tz.models.mrf, old, num_topics=2, graph="cites", strength=1.0).update(new)
    assert fit.corpus.graphs["cites"].tolist() == [[0, 2], [21, 23]]


def test_parts_of_one_corpus_regain_the_links_between_them():
    corpus = tz.Corpus.from_texts(TEXTS, graphs={"cites": [(0, 18), (1, 3)]})
    fit = tz.fit(tz.models.mrf, corpus[:10], num_topics=2, graph="cites", strength=1.0).update(corpus[10:])
    assert fit.corpus.graphs["cites"].tolist() == [[0, 18], [1, 3]]


def test_a_refused_update_changes_nothing():
    ids, meta = [f"d{row}" for row in range(20)], pd.DataFrame({"x": range(20)})
    fit = tz.fit(tz.models.dmr, tz.Corpus.from_texts(TEXTS, ids=ids, meta=meta), num_topics=2, formula="x")
    for new, message in [
        (fit.corpus[:2], "id of an old one"),
        (TEXTS, "ids="),
        (tz.Corpus.from_texts(TEXTS[:2], ids=["a", "b"]), "'x'"),
        ([], "no "),
    ]:
        with pytest.raises(ValueError, match=message):
            fit.update(new)
    assert fit.doc_topic.shape == (20, 2)


@pytest.mark.parametrize("spare", [{}, {"num_topics": 3}])
def test_a_new_label_may_not_renumber_the_topics(spare):
    fit = tz.fit(
        tz.models.labeled, tz.Corpus.from_texts(TEXTS, meta={"tag": ["fruit", "travel"] * 10}), labels="tag", **spare
    )
    with pytest.raises(ValueError, match="by adding 'cars'"):
        fit.update(tz.Corpus.from_texts(["car bus"], meta={"tag": ["cars"]}))


@pytest.mark.parametrize(("old", "new"), [([1, 2], ["1", "2"]), (["1", "2"], [1, 2])])
def test_numbers_and_their_spellings_are_one_level(old, new):
    fit = tz.fit(tz.models.dmr, tz.Corpus.from_texts(TEXTS, meta={"x": old * 10}), num_topics=2, formula="C(x)")
    fit.update(tz.Corpus.from_texts(["plum", "bus"], meta={"x": new}))
    assert fit.corpus.meta["x"].tolist() == old * 11
    if old == [1, 2]:
        with pytest.raises(ValueError, match="holds numbers for the fit's documents, but 'n/a'"):
            fit.update(tz.Corpus.from_texts(["plum"], meta={"x": ["n/a"]}))


def test_the_fits_own_documents_are_not_counted_twice():
    fit = tz.fit(tz.models.lda, tz.Corpus.from_texts(TEXTS), num_topics=2)
    for again in ([*TEXTS, "plum"], fit.corpus[[3, 6]]):
        with pytest.raises(ValueError, match="would count twice"):
            fit.update(again)


def test_an_update_does_not_validate_on_what_it_now_trains_on():
    fit = tz.fit(tz.models.lda, tz.Corpus.from_texts(TEXTS), num_topics=2, method=tz.SVI(validation=["plum pear"] * 5))
    assert len(fit.validation)
    assert fit.update(["plum pear"] * 5).validation.empty


def test_many_unknown_words_are_reported():
    fit = tz.fit(tz.models.lda, tz.Corpus.from_texts(TEXTS), num_topics=2)
    with pytest.warns(UserWarning, match="2 of the 3 new tokens"):
        fit.update(["apple zebra yak"])


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_every_fast_model_keeps_its_topics_through_an_update(name):
    corpus = CORPUS
    fit = tz.fit(MODELS[name], corpus[:300], num_topics=4)
    if not fit.plan.fast:
        with pytest.raises(ValueError, match="fast SVI engine"):
            fit.update(corpus[len(fit.corpus) :])
        return
    before, used = fit.topic_word.to_numpy(), list(fit.used_topics)
    after = fit.update(corpus[len(fit.corpus) :]).topic_word.to_numpy()
    assert len(fit.doc_topic) == len(corpus)
    assert np.abs(before - after).sum(1)[used].max() / 2 < 0.2
