import json
import os
import subprocess
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import topiczoo as tz
from topiczoo.models import new_documents
from topiczoo.models.text import Dropped, Preprocessing, Tokens, checked_texts, phrases, split_words, tokens

USER_FILES = Path(__file__).parents[3] / "shared" / "user_files"
CHINESE = ["这本书非常好看值得推荐", "酒店的房间很干净服务很好"]
ENGLISH = [f"the navy sailed with ship{row % 7}" for row in range(100)]
NEWS = [f"Interest rates of bank{row % 9} rose in New York; ships{row % 4} sailed{row}" for row in range(30)]
PIECES = ["ab", "C", "İ", "I", "Σ", "s", "l", "é", "\u0301", "\u200c", "'", "\u2019", "1", ".", "http://", "集", "집"]
PIECES += ["ﬁ", "¨", "\ud83d", "\0", " ", " ", "\n", "\r", "\xa0", "\u2028", "\x1c", "\x85"]


def bags(corpus):
    return [
        {corpus.vocab[word]: count for word, count in zip(row.indices, row.data, strict=True)} for row in corpus.counts
    ]


def lists(run):
    return [list(run.words[part]) for part in np.split(run.numbers, run.bounds[1:-1])]


@pytest.mark.parametrize(
    ("text", "language", "words"),
    [
        ("The Nation's 3 B2B plans; don\u2019t!", None, ["the", "nation", "b2b", "plans", "don't"]),
        ("Cafe\u0301 Größe Donau\xadschiff", None, ["café", "größe", "donauschiff"]),
        ("null NaN None", None, ["null", "nan", "none"]),
        ("see https://example.org/page now", None, ["see", "now"]),
        ("हिन्दी भाषा।", None, ["हिन्दी", "भाषा"]),
        ("اللُّغَة، العـــربية", None, ["اللُّغَة", "العربية"]),
        ("می\u200cروم\u200c كتاب", "persian", ["می\u200cروم", "کتاب"]),
        ("İSTANBUL istanbul", None, ["istanbul", "istanbul"]),
        ("İzmir'de IRMAK", "turkish", ["izmir", "\u0131rmak"]),
        ("L\u2019homme jusqu'ici d'aujourd'hui", "french", ["homme", "ici", "aujourd'hui"]),
        ("dell'Italia un'altra", "italian", ["dell", "italia", "un", "altra"]),
        ("집 그리고 학교", None, ["집", "그리고", "학교"]),
        ("酒店房间很好iPhone café", "chinese", ["酒店", "房间", "很", "好", "iphone", "café"]),
    ],
)
def test_words_in_any_script(text, language, words):
    assert split_words(text, language) == words


@settings(max_examples=100)
@given(
    st.lists(st.lists(st.sampled_from(PIECES), max_size=20).map("".join) | st.text(), min_size=1),
    st.sampled_from(["english", "french", "italian", "turkish", "chinese"]),
)
def test_splitting_distinct_chunks_in_batches_equals_splitting_each_document(texts, language):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tokens, "_BATCH_CHARACTERS", 30)
        patch.setattr(tokens, "_BATCH_CHUNKS", 3)
        run = Tokens.from_texts(checked_texts(texts), language)
    expected = [split_words(text, language) for text in texts]
    assert lists(run) == expected
    counts, vocab = run.counts()
    assert [list(np.repeat(vocab, row)) for row in counts.toarray()] == list(map(sorted, expected))


@settings(max_examples=100)
@given(st.lists(st.text("abc", max_size=12), min_size=1), st.sets(st.text("abcd", min_size=2, max_size=4)))
def test_phrases_are_joined_from_the_left_longest_first_within_documents(documents, known):
    def plainly(rest):
        while rest:
            match = max(filter(rest.startswith, known), key=len, default=rest[0])
            yield "_".join(match)
            rest = rest[len(match) :]

    run = phrases.joined(Tokens.from_lists(map(list, documents)), set(map(tuple, known)))
    assert lists(run) == [list(plainly(document)) for document in documents]


def test_phrases_are_learned_from_neighbours_in_several_documents():
    rng = np.random.default_rng(0)
    filler = [" ".join(f"w{word}" for word in rng.integers(8, size=20)) for _ in range(40)]
    texts = [f"last {each} new york {each} bank of england {each} first" for each in filler] + ["tick tock " * 9]
    corpus = tz.Corpus.from_texts(texts, phrases=True, stop_words=["of"])
    assert corpus.preprocessing.phrases == {("new", "york")}
    assert bags(new_documents.from_texts(["New York, york new"], corpus)) == [{"new_york": 1, "york": 1, "new": 1}]


def test_own_phrases_may_hold_stop_words_and_are_stemmed():
    corpus = tz.Corpus.from_texts(
        ["The Bank of England's rates", "rated banks"], phrases=["bank of England"], stem=True
    )
    assert bags(corpus) == [{"bank_of_england": 1, "rate": 1}, {"rate": 1, "bank": 1}]


@pytest.mark.parametrize("options", [{"language": "German"}, {"language": "de-AT"}, {"stop_words": "de"}])
def test_a_language_brings_its_stop_list_and_stemmer(options):
    assert bags(tz.Corpus.from_texts(["Die Häuser und das Haus"], stem=True, **options)) == [{"haus": 2}]


def test_a_stop_list_is_spelled_as_the_tokenizer_spells():
    assert tz.Corpus.from_texts(["café isn't the"], stop_words=["CAFE\u0301", "isn\u2019t"]).vocab == ["the"]
    assert tz.Corpus.from_texts(["US us"], stop_words=["US"], tokenizer=str.split).vocab == ["us"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"language": "germn"}, "Did you mean 'german'"),
        ({"language": "korean", "stem": True}, "no stemmer for korean"),
        ({"language": "tamil"}, "no stop list for tamil"),
        ({"stem": "german"}, "language='german'"),
        ({"tokenizer": "jieba"}, "must be a function"),
        ({"phrases": ["navy"]}, "two or more"),
        ({"phrases": "new york"}, "a list such as"),
    ],
)
def test_a_bad_option_names_its_cause(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tz.Corpus.from_texts(ENGLISH, **options)


@pytest.mark.parametrize(
    ("texts", "language"),
    [
        (CHINESE, None),
        (["很好", "不错", "差"], None),
        (ENGLISH + CHINESE * 3, None),
        (["ภาษาไทยไม่มีช่องว่าง"], "thai"),
        (["これはとても面白い本です"], "chinese"),
    ],
)
def test_an_unspaced_script_is_refused(texts, language):
    with pytest.raises(ValueError, match=r'language="chinese".*tokenizer='):
        tz.Corpus.from_texts(texts, language=language)


@pytest.mark.parametrize("trained", [tz.Corpus.from_texts(ENGLISH), tz.Corpus.from_tokens([["酒店", "房间"]])])
def test_unspaced_new_documents_are_refused(trained):
    with pytest.raises(ValueError, match="without spaces"):
        new_documents.from_texts(CHINESE, trained)


def test_a_stray_unspaced_document_warns_and_a_quoted_name_does_not():
    with pytest.warns(UserWarning, match="1 document.*row 100") as caught:
        tz.Corpus.from_texts([*ENGLISH, CHINESE[0], "The capital is written 北京 in Chinese"])
    assert len(caught) == 1


def test_another_language_under_the_english_stop_list_warns():
    texts = ["Der Hund und die Katze sind nicht in dem Haus, weil es dort zu kalt ist und sie das wissen."]
    with pytest.warns(UserWarning, match='language="german"'):
        tz.Corpus.from_texts(texts)
    with warnings.catch_warnings(action="error"):
        tz.Corpus.from_texts(texts, language="english")
        tz.Corpus.from_texts(["tariff trade navy army war peace land bank gold silver tax die"])


@pytest.mark.skipif(not USER_FILES.exists(), reason="needs the shared files")
def test_real_texts_in_three_languages():
    german = pd.read_csv(USER_FILES / "german_news_10kgnad.csv", sep=";", quotechar="'", header=None)[1][:200]
    with pytest.warns(UserWarning, match='language="german"'):
        tz.Corpus.from_texts(german)
    reviews = (USER_FILES / "chinese_reviews.txt").read_text(encoding="utf-8").splitlines()[:300]
    with pytest.warns(UserWarning, match="10 document.*without spaces") as caught:
        tz.Corpus.from_texts(pd.read_json(USER_FILES / "github_issue_titles.jsonl", lines=True)["text"])
    assert len(caught) == 1
    with warnings.catch_warnings(action="error"):
        vocab = tz.Corpus.from_texts(reviews, language="zh").vocab
    assert "喜欢" in vocab
    assert "的" not in vocab


def test_what_was_dropped_adds_up():
    texts = ["the apple pear fig", "the apple pear", "of apple quince quince", "plum pear apple", "the"]
    corpus = tz.Corpus.from_texts(texts, min_df=2, max_df=0.8)
    expected = Dropped(15, 2, 4, ["the", "of"], 3, 4, ["quince", "fig", "plum"], 1, 4, ["apple"], 2)
    assert Dropped(*json.loads(json.dumps(corpus.dropped))) == expected
    assert str(corpus.dropped) == (
        "Dropped 12 of 15 tokens: 2 stop words (the, of), 3 rare words (quince, fig, plum), 1 common word (apple). "
        "2 document(s) have no word left."
    )


def test_texts_stay_in_step():
    corpus = tz.Corpus.from_texts(iter(["Apple pie", None, "null nan"]))
    assert corpus[[2, 1, 0]].texts.tolist() == ["null nan", "", "Apple pie"]
    assert bags(corpus[2]) == [{"null": 1, "nan": 1}]


def test_preprocessing_survives_as_plain_data():
    made = tz.Corpus.from_texts(NEWS, language="fr", stem=True, phrases=True).preprocessing
    assert ("new", "york") in made.phrases
    assert Preprocessing.from_json(json.loads(json.dumps(made.to_json()))) == made


def test_without_its_own_tokenizer_only_new_strings_fail():
    trained, new = (tz.Corpus.from_texts([text], tokenizer=str.split) for text in ("A-1 B-2", "B-2 C-3"))
    data = trained.preprocessing.to_json()
    trained.preprocessing = Preprocessing.from_json(data)
    assert trained.preprocessing.to_json() == data
    assert bags(new_documents.in_vocabulary(new, trained)[0]) == [{"B-2": 1}]
    with pytest.raises(ValueError, match=r"tz.load\(path, tokenizer=...\)"):
        new_documents.from_texts(["B-2"], trained)
    trained.preprocessing = Preprocessing.from_json(data, str.split)
    assert bags(new_documents.from_texts(["B-2"], trained)) == [{"B-2": 1}]


def test_a_corpus_made_another_way_is_tokenised_again():
    trained = tz.Corpus.from_texts(NEWS, stem=True, phrases=True)
    new, unknown = new_documents.in_vocabulary(tz.Corpus.from_texts(NEWS[:2], ids="ab"), trained)
    assert (bags(new), unknown, list(new.ids)) == (bags(trained[:2]), 0, ["a", "b"])


@given(st.lists(st.sampled_from([None, "", "the", "12", "navy zebra"]), min_size=1))
def test_new_documents_may_be_few_or_empty(texts):
    new, unknown = new_documents.in_vocabulary(texts, tz.Corpus.from_texts(["navy army"]))
    assert new.lengths.tolist() == [text == "navy zebra" for text in texts]
    assert unknown == Counter(texts)["navy zebra"]


@pytest.mark.parametrize(("index", "ids"), [("yx", ["y", "x"]), ([7, 3], [7, 3]), ([7, 7], [0, 1])])
def test_a_series_of_new_documents_keeps_a_unique_index(index, ids):
    new, _ = new_documents.in_vocabulary(
        pd.Series(["navy", "army"], list(index)), tz.Corpus.from_texts(ENGLISH, max_df=1)
    )
    assert list(new.ids) == ids


@pytest.mark.slow
def test_the_words_do_not_depend_on_the_hash_seed():
    script = (
        f"from topiczoo.models.corpus import Corpus; c = Corpus.from_texts({NEWS}, stem=True, phrases=True); "
        "print(c.vocab, c.counts.indices.tolist(), c.preprocessing.to_json(), tuple(c.dropped))"
    )
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first == second
