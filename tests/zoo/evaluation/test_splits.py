"""Every token goes to one place, and nothing is learned from the held-out part."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import topiczoo as tz
from topiczoo.inference.splits import split_off

SPLITS = [
    tz.splits.documents(0.3),
    tz.splits.documents(seen=2),
    tz.splits.folds(3),
    tz.splits.by_group("group", 2),
    tz.splits.by_time("year"),
    tz.splits.tokens(0.3),
    tz.splits.tokens(2),
]


def random_corpus(seed):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(np.outer(rng.choice([0, 1, 1, 3], 30), np.geomspace(2, 0.01, 25)))
    meta = pd.DataFrame({"group": rng.choice(list("abcde"), 30), "year": rng.integers(2000, 2008, 30)})
    return tz.Corpus.from_counts(counts, meta=meta, ids=[f"d{row}" for row in range(30)])


@given(st.sampled_from(SPLITS), st.integers(0, 30))
def test_every_token_is_accounted_for(split, seed):
    corpus = random_corpus(seed)
    for fold in split(corpus, seed):
        parts = [fold.train.counts, fold.scored, *([fold.seen] if fold.test else [])]
        assert sum(part.sum() for part in parts) + fold.unknown_tokens == corpus.lengths.sum()
        assert np.asarray(fold.train.counts.sum(0)).all()
        if fold.test:
            assert sorted([*fold.train.ids, *fold.test.ids]) == sorted(corpus.ids)
            original = corpus.counts[corpus.ids.get_indexer(fold.test.ids)][:, list(map(int, fold.train.vocab))]
            assert (fold.seen + fold.scored != original).nnz == 0


def test_each_split_keeps_its_promise():
    corpus = random_corpus(1)
    assert sorted(doc for fold in tz.splits.folds(4)(corpus) for doc in fold.test.ids) == sorted(corpus.ids)
    for fold in tz.splits.by_group("group", 3)(corpus):
        assert not set(fold.train.meta["group"]) & set(fold.test.meta["group"])
    (fold,) = tz.splits.by_time("year")(corpus)
    assert fold.train.meta["year"].max() < fold.test.meta["year"].min()
    (fold,) = tz.splits.tokens(5)(corpus)
    np.testing.assert_array_equal(fold.train.lengths, np.maximum(corpus.lengths - 5, corpus.lengths > 0))
    (fold,) = tz.splits.documents(0.5, seen=3)(corpus)
    np.testing.assert_array_equal(np.ravel(fold.seen.sum(1)), np.minimum(fold.test.lengths, 3))


def test_a_fixed_number_of_tokens_is_drawn_evenly():
    counts = tz.Corpus.from_counts([[1, 3, 6]]).counts
    held = sum(split_off(counts, [4], seed)[1].toarray()[0] for seed in range(1000))
    np.testing.assert_allclose(held / 1000, [0.4, 1.2, 2.4], atol=0.08)


def test_the_held_out_texts_do_not_choose_the_vocabulary():
    texts = ["pear plum", "pear plum", "plum fig", "quince pear", "fig fig", "fig pear"]
    corpus = tz.Corpus.from_texts(texts, min_df=2, max_df=0.75, meta={"year": [1, 1, 1, 1, 2, 2]})
    assert set(corpus.vocab) == {"fig", "pear", "plum"}
    (fold,) = tz.splits.by_time("year", 0.3, seen=0.01)(corpus)
    assert (set(fold.train.vocab), fold.unknown_tokens) == ({"pear", "plum"}, 3)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tz.splits.documents(20), "between 0 and 1"),
        (lambda: tz.splits.tokens(1.5), "between 0 and 1"),
        (lambda: tz.splits.folds(1), "2 or more"),
        (lambda: tz.splits.by_time("yaer")(random_corpus(0)), "Did you mean 'year'"),
        (lambda: tz.splits.by_time("group")(random_corpus(0)), "numbers"),
        (lambda: tz.splits.documents()(random_corpus(0)[:1]), "none to train on"),
        (lambda: tz.splits.documents(seen=999)(random_corpus(0)), "no token to score"),
    ],
)
def test_a_bad_split_names_the_cause(make, message):
    with pytest.raises((ValueError, LookupError), match=message):
        make()
