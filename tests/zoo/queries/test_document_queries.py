import numpy as np
import pytest

import topiczoo as tz
from topiczoo.models.text.spans import located_words
from topiczoo.queries.documents import standard_scores


def test_top_documents_are_on_the_topic_and_not_short(fit, true):
    table = fit.top_documents(true[3], 40)
    assert "d20" in table.index
    assert table["tokens"].min() == 30
    assert table["share"].tolist() == fit.doc_topic.sel(doc=table.index.tolist(), topic=true[3]).values.tolist()
    assert table["year"].equals(fit.corpus.meta["year"][table.index])
    assert "d31" not in fit.top_documents(0, 5000).index


def test_similar_documents_share_topics_and_exclude_the_one_asked_about(fit, true):
    table = fit.similar("d11")
    assert "d11" not in table.index
    assert (fit.doc_topic.sel(doc=table.index.tolist(), topic=true[1]) > 0.95).all()


def test_search_finds_rare_words_themselves_and_common_ones_by_topic(fit, true):
    assert fit.search("Odd3, unheard of").index[0] == "d30"
    table = fit.search("w10", 1199)
    lacking = table[fit.corpus.counts[fit.corpus.ids.get_indexer(table.index), 10].toarray().ravel() == 0]
    assert fit.doc_topic.sel(doc=lacking.index[0], topic=true[1]) > 0.8
    assert table["score"].iloc[0] > 0 > table["score"].iloc[-1]


def test_the_planted_outliers_are_found(fit, true):
    odd = fit.unusual()
    assert odd.index[0] == "d30"
    assert odd["words"].iloc[0].count("odd") == 5
    counts = fit.corpus.counts[30].toarray().ravel()
    by_hand = counts @ np.log(fit.doc_topic.to_numpy()[30] @ fit.topic_word.to_numpy()) / counts.sum()
    assert odd["perplexity"].iloc[0] == pytest.approx(np.exp(-by_hand), rel=1e-3)
    authors = fit.unusual(by="authors", sep=";", number=500)
    assert (authors.index[0], authors["topic"].iloc[0]) == ("Expert", true[3])
    assert "Once" not in authors.index
    members = fit.unusual(within="authors", sep=";")
    assert (members.index[0], members["within"].iloc[0]) == ("d11", "Expert")
    assert members.index.is_unique


def test_short_documents_are_no_likelier_to_seem_unusual():
    rng, lengths = np.random.default_rng(0), np.repeat([3, 300], 5000)
    scores = standard_scores(rng.normal(7 - 1 / lengths, np.sqrt(0.05 + 4 / lengths)), lengths)
    assert (lengths[np.argsort(scores)[-200:]] == 3).mean() == pytest.approx(0.5, abs=0.12)


def test_a_text_is_tagged_in_order(fit, true):
    table = fit.tag("W01, what? w35 w02")
    assert table["text"].tolist() == ["W01", "what", "w35", "w02"]
    assert table["start"].tolist() == [0, 5, 11, 15]
    assert table["topic"].fillna(-1).tolist() == [true[0], -1, true[3], true[0]]
    assert (table["probability"].dropna() > 0.7).all()
    assert fit.tag("").empty
    assert fit.tag(text="d11")["word"].tolist() == ["d11"]


def test_a_document_without_text_is_tagged_from_its_counts(fit, true):
    table = fit.tag("d11")
    assert table["topic"].tolist() == [true[1]] * 30
    assert table["start"].isna().all()
    assert fit.tag("d31").empty


@pytest.mark.parametrize(
    ("text", "options", "pieces"),
    [
        (
            "The United  States' ponies, at https://a.org/ponies, ran; a pony's ﬁelds",
            {"stem": True, "phrases": ["united states"]},
            ["The", "United  States", "ponies", "at", "ran", "pony", "ﬁelds"],
        ),
        ("Bank of England of old", {"phrases": ["bank of england"]}, ["Bank of England", "of", "old"]),
        ("我们研究ＡＢ经济发展。", {"language": "chinese"}, ["我们", "研究", "ＡＢ", "经济", "发展"]),  # noqa: RUF001
        ("İzmir'de de IRMAK", {"language": "turkish"}, ["İzmir", "de", "IRMAK"]),
        ("L'e\u0301te\u0301 ΟΔΟΣ so\u00adleil", {"language": "french"}, ["e\u0301te\u0301", "ΟΔΟΣ", "so\u00adleil"]),
        (
            "Cats were here, be Glad",
            {"tokenizer": lambda text: text.replace("were", "be").replace(",", "").split(), "stop_words": None},
            ["Cats", None, "here", "be", "Glad"],
        ),
    ],
)
def test_words_are_located_under_the_stored_preprocessing(text, options, pieces):
    corpus = tz.Corpus.from_texts([text], **options)
    found = located_words(text, corpus.preprocessing, ())
    assert [None if start is None else text[start:end] for _, start, end in found] == pieces
    assert sorted(word for word, _, _ in found if word) == sorted(np.array(corpus.vocab)[corpus.tokens])


def test_an_ambiguous_word_takes_the_topic_of_its_context():
    texts = ["The river bank, water and fish"] * 30 + ["Money in the bank: loans and cash"] * 30
    fit = tz.fit(tz.models.lda, tz.Corpus.from_texts(texts, max_df=1.0), num_topics=2, alpha=0.1, eta=0.05)
    river, money = fit.tag(0).set_index("text")["topic"], fit.tag(59).set_index("text")["topic"]
    assert river["bank"] == river["fish"] != money["bank"]
    assert fit.tag("cash loans bank")["topic"].tolist() == [money["bank"]] * 3
    assert fit.tag("fish bank")["topic"].tolist() == [river["bank"]] * 2
    assert fit.search("loans", 1)["text"].tolist() == texts[-1:]


@pytest.mark.parametrize(
    ("query", "arguments", "message"),
    [
        ("similar", [5], "No document has the id 5.*'d0'"),
        ("similar", ["d31"], "has no word"),
        ("search", ["nothing known"], "No word of"),
        ("top_documents", [0, 0], "number must be"),
        ("unusual", [None, ";"], "Name that column"),
        ("unusual", ["authors", ";", 3, "authors"], "not both"),
    ],
)
def test_mistakes_are_named(fit, query, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(fit, query)(*arguments)
