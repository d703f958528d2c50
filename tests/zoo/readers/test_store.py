import gzip
import json
import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import topiczoo as tz
from topiczoo.models import stored
from topiczoo.readers import batches, stored_corpus, streams

WORDS = ["the", "of", "and", "new", "york", "runs", "running", "Café", *(f"w{number}x" for number in range(150))]


def texts(number=80, seed=0):
    rng, weights = np.random.default_rng(seed), 1 / np.arange(1, len(WORDS) + 1)
    return [" ".join(rng.choice(WORDS, rng.integers(25), p=weights / weights.sum())) for _ in range(number)]


def counts(number=30, seed=0):
    return np.random.default_rng(seed).poisson(0.5, (number, 12)) * (np.arange(12) != 3)


def assert_same(found, expected):
    assert found.vocab == expected.vocab
    for name in ("data", "indices", "indptr"):
        np.testing.assert_array_equal(getattr(found.counts, name), getattr(expected.counts, name), strict=True)
    for name in ("lengths", "word_totals"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name), strict=True)
    pd.testing.assert_frame_equal(found.meta, expected.meta.infer_objects(), check_column_type=False)
    for name in ("has_ids", "preprocessing", "thresholds", "dropped"):
        assert getattr(found, name) == getattr(expected, name), name
    np.testing.assert_equal(found.graphs, expected.graphs)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "corpus"


OPTIONS = [{}, {"stem": True, "phrases": ["new york"]}, {"min_df": 4, "max_df": 0.3}, {"tokenizer": str.split}]


@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.integers(0, 99), st.integers(1, 9000), st.sampled_from(OPTIONS))
def test_texts_and_tokens_give_the_same_corpus_at_any_batch_size(tmp_path_factory, seed, size, options):
    root, documents = tmp_path_factory.mktemp("store"), texts(seed=seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "BATCH_SIZE", size)
        found = tz.store(iter([None, *documents]), root / "texts", **options)
        assert_same(found, tz.Corpus.from_texts([None, *documents], **options))
        assert_same(tz.read(root / "texts", tokenizer=options.get("tokenizer")), found)
        assert_same(
            tz.store(map(str.split, documents), root / "tokens"), tz.Corpus.from_tokens(map(str.split, documents))
        )


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 30), max_size=5), st.integers(1, 200), st.lists(st.integers(0, 29), max_size=20))
def test_counts_give_the_same_corpus_and_rows_however_they_are_cut(tmp_path_factory, cuts, block, rows):
    matrix, vocab = counts() * (np.arange(30) % 7 > 0)[:, None], list("lkjihgfedcba")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stored, "BLOCK_CELLS", block)
        chunks = map(sp.csr_matrix, np.split(matrix, sorted(cuts)))
        found = tz.store(chunks, tmp_path_factory.mktemp("store") / "counts", vocab=iter(vocab))
        np.testing.assert_array_equal(sp.vstack(list(found.stored.blocks())).toarray(), matrix)
        np.testing.assert_allclose(found.log_factorials, tz.Corpus.from_counts(matrix).log_factorials)
    assert_same(found, tz.Corpus.from_counts(matrix, vocab))
    np.testing.assert_array_equal(found.stored.rows(rows).toarray(), matrix[rows])


@pytest.mark.parametrize("ids", [None, [f"d{number}" for number in range(80)]])
@pytest.mark.parametrize("step", [80, 30])
def test_a_corpus_and_its_slices_keep_metadata_ids_and_graphs(folder, ids, step):
    meta = {"year": range(80), "side": pd.Categorical(["b", "a"] * 40, ["b", "a"]), 7: [("x", "y")] * 80}
    whole = tz.Corpus.from_texts(texts(), meta=meta, ids=ids, graphs={"cites": [(0, 79), (3, 4)]})
    assert_same(tz.store(whole, folder), whole)
    chunks = (tz.read(folder) if step == 80 else whole[start : start + step] for start in range(0, 80, step))
    assert_same(tz.store(chunks, folder, overwrite=True), whole if step == 80 else replace(whole, dropped=None))


def test_chunks_with_their_own_words_are_matched_by_spelling_and_pruned_on_request(folder):
    chunks = [tz.Corpus.from_tokens([["b", "c"]], meta={"x": [1]}), tz.Corpus.from_tokens([["a", "c", "c"]])]
    found = tz.store(chunks, folder)
    assert (found.vocab, found.counts.toarray().tolist()) == (["b", "c", "a"], [[1, 1, 0], [0, 2, 1]])
    assert found.ids.tolist() == [0, 1]
    assert tz.store(chunks, folder, vocab=list("abcd"), overwrite=True).word_totals.tolist() == [1, 1, 3, 0]
    assert tz.store(chunks, folder, min_df=2, overwrite=True).vocab == ["c"]


WRITERS = {
    "a.csv": lambda table, path: table.to_csv(path, index=False),
    "a.tsv.gz": lambda table, path: table.to_csv(path, index=False, sep="\t"),
    "a.jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "a.parquet": lambda table, path: table.to_parquet(path),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("alone", [False, True])
def test_a_file_gives_what_read_does(tmp_path, folder, monkeypatch, name, alone):
    monkeypatch.setattr(streams, "_ROWS", 7)
    # The types of `code` and `stars` show only in their last rows.
    others = {"id": [f"{row:03}" for row in range(80)], "code": ["1"] * 79 + ["x"], "stars": [1] * 79 + [None]}
    table = pd.DataFrame({"body": [None, 'a "quoted",\nline', *texts(78)], **({} if alone else others)})
    WRITERS[name](table, tmp_path / name)
    assert_same(tz.store(tmp_path / name, folder, text="body"), tz.read(tmp_path / name, text="body"))


def test_a_text_on_each_line(tmp_path, folder):
    (path := tmp_path / "lines.txt.gz").write_bytes(gzip.compress("\n".join(texts()).encode()))
    assert_same(tz.store(str(path), folder), tz.read(path))


def test_counts_are_mapped_until_they_are_replaced(folder):
    corpus = tz.store(counts(), folder)
    assert type(corpus.counts) is sp.csr_matrix
    assert not corpus.counts.data.flags.writeable
    assert not corpus.counts.indices.flags.owndata
    assert corpus.snapshot().stored is corpus.without_observations().stored is corpus.stored is not None
    for other in (corpus[::-1][::-1], replace(corpus, counts=corpus.counts.copy()), pickle.loads(pickle.dumps(corpus))):
        assert other.stored is None
        assert_same(other, corpus)
    with pytest.raises(IndexError, match="from 0 to 29"):
        corpus.stored.rows([30])


def test_wide_indices_work_alike(folder, monkeypatch):
    monkeypatch.setattr(stored_corpus, "index_type", lambda _: np.dtype("<i8"))
    corpus = tz.store(counts(), folder).snapshot()
    assert corpus.counts.indices.dtype == corpus.counts.indptr.dtype == np.int64
    assert_same(corpus[:], tz.Corpus.from_counts(counts()))


NAMED = tz.Corpus.from_counts(counts(2), ids=["a", "b"])
BAD = {
    "empty": (iter([]), {}, "no documents"),
    "no_words": ([[], []], {}, "needs documents and words"),
    "number": (3, {}, "not int"),
    "mixed": (["a text", ["tokens"]], {}, "item 1 is of type list"),
    "records": ([{"text": "a text"}], {}, "of type dict"),
    "learned_phrases": (["a text"], {"phrases": True}, "two passes"),
    "threshold": (["a text"], {"max_df": 5}, "a share of them"),
    "misspelt": (["a text"], {"stemm": True}, "stemm"),
    "stem_of_tokens": ([["a"]], {"stem": True}, "stem= does not apply"),
    "vocab_of_texts": (["a text"], {"vocab": ["text"]}, "vocab= does not apply"),
    "short_meta": (["a text", "more"], {"meta": {"x": [1]}}, "has 1 entries"),
    "negative": ([counts(), -counts()], {}, "starts at document 30.*negative"),
    "narrower": ([counts(), counts()[:, :5]], {}, "starts at document 30.*12 entries"),
    "repeated_ids": ([NAMED, NAMED], {}, "'a' is in the chunks' ids twice"),
    "some_ids": ([NAMED, tz.Corpus.from_counts(counts())], {}, "having ids"),
    "unlisted_word": ([NAMED], {"vocab": ["0"]}, "word '1'"),
    "unspaced": (["这是一个句子"] * 3, {}, "without spaces"),
}


@pytest.mark.parametrize(("source", "options", "message"), BAD.values(), ids=BAD)
def test_bad_input_is_refused_and_leaves_nothing(folder, source, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tz.store(source, folder, **options)
    assert not list(folder.parent.iterdir())


def test_strays_of_another_script_are_judged_over_all_batches(folder, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_SIZE", 500)
    with pytest.warns(UserWarning, match="2 document.s., first row 80,"):
        tz.store([*texts(), "这是一个句子", "这是一个句子"], folder)


def test_an_interrupted_build_leaves_the_old_corpus_and_a_finished_one_leaves_it_readable(folder):
    def interrupted():
        yield counts()
        raise KeyboardInterrupt

    old = tz.store(counts(5), folder)
    with pytest.raises(KeyboardInterrupt):
        tz.store(interrupted(), folder, overwrite=True)
    assert list(folder.parent.iterdir()) == [folder]
    assert_same(tz.read(folder), old)
    assert len(tz.store(counts(9, seed=1), folder, overwrite=True)) == 9
    assert list(folder.parent.iterdir()) == [folder]
    assert_same(old[:], tz.Corpus.from_counts(counts(5)))


def test_only_a_stored_corpus_is_ever_replaced(folder):
    tz.store(counts(), folder)
    (folder / "notes.txt").write_text("mine")
    for target, overwrite, message in [
        (folder, False, "overwrite=True"),
        (folder, True, "also holds notes.txt"),
        (folder.parent, True, "not a stored corpus"),
        (folder / "notes.txt", True, "not a stored corpus"),
    ]:
        with pytest.raises(FileExistsError, match=message):
            tz.store(counts(), target, overwrite=overwrite)
    assert (folder / "notes.txt").read_text() == "mine"


def test_every_file_is_missed_when_cut_short_or_changed(folder):
    tz.store(texts(), folder)
    for path in sorted(folder.iterdir()):
        whole = path.read_bytes()
        for broken in (whole[:-4], bytes([whole[0] ^ 2]) + whole[1:]):
            path.write_bytes(broken)
            with pytest.raises(ValueError, match=f"damaged: .*{path.name}"):
                tz.read(folder).snapshot()
        path.write_bytes(whole)


@pytest.mark.parametrize("word", [-1, 12])
def test_a_word_out_of_range_is_caught_when_read_and_not_when_opened(folder, word):
    tz.store(counts(), folder)
    (path := folder / "words.bin").write_bytes(path.read_bytes()[:-4] + np.int32(word).tobytes())
    corpus = tz.read(folder)
    assert corpus.lengths.sum() == corpus.word_totals.sum() == counts().sum()
    for use in (lambda: corpus.stored.rows([29]), lambda: corpus[29], corpus.snapshot, lambda: corpus.tokens):
        with pytest.raises(ValueError, match="not in the vocabulary"):
            use()


def test_a_newer_format_and_options_of_other_files_are_refused(folder):
    tz.store(counts(), folder)
    with pytest.raises(ValueError, match="stored corpus, so min_df= does not apply"):
        tz.read(folder, min_df=3)
    (folder / "topiczoo-corpus.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(ValueError, match="Upgrade topiczoo"):
        tz.read(folder)


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", ["texts", "counts", "jsonl", "csv"])
def test_memory_does_not_grow_with_the_tokens(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(batches, "BATCH_SIZE", 200_000)
    monkeypatch.setattr(streams, "_ROWS", 20)
    text = " ".join(f"word{number}x" for number in range(1000))

    def peak(number):
        source = (text + " " * row for row in range(number))
        if kind == "counts":
            source = (np.ones((20, 1000)) for _ in range(number // 20))
        elif kind != "texts":
            WRITERS[f"a.{kind}"](pd.DataFrame({"text": list(source), "x": 1}), source := tmp_path / f"a.{kind}")
        return peak_bytes(lambda: tz.store(source, tmp_path / "corpus", max_df=1.0, overwrite=True))

    few = peak(100)
    assert peak(500) < few + 1_000_000  # the further texts and counts each take over 3 MB
