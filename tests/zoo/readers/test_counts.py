import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp

import topiczoo as tz
from topiczoo.readers import write_table

COUNTS, VOCAB = np.array([[1, 0, 5, 0], [0, 2, 1, 0], [0, 0, 0, 0]]), ["null", "nan", "café", "unused"]
BANNER = "%%MatrixMarket matrix coordinate real general\n"


@pytest.mark.parametrize("suffix", ["mm", "uci", "ldac", "svmlight", "mallet", "npz", "mtx.gz"])
@pytest.mark.parametrize("ids", [None, ["007", "-1", "'=A1"]])
def test_a_corpus_comes_back_as_it_was_written(suffix, ids, tmp_path):
    meta = pd.DataFrame({"label": [1.234, np.nan, -2], "@note": ["=1+1", None, "01"]})
    corpus = tz.Corpus.from_counts(COUNTS, VOCAB, meta=meta, ids=ids, graphs={"cites": [(2, 1, 0.5)]})
    tz.write(corpus, tmp_path / f"c.{suffix}")
    back = tz.read(tmp_path / f"c.{suffix}")
    assert (back.counts.toarray().tolist(), back.vocab) == (COUNTS.tolist(), VOCAB)
    assert list(map(str, back.ids)) == list(map(str, corpus.ids))
    pd.testing.assert_frame_equal(back.meta[list(meta)].reset_index(drop=True), meta)
    assert (back.edges("cites").tolist(), back.edge_weights("cites").tolist()) == ([[1, 2]], [0.5])


def test_ldac_is_written_with_whole_counts(tmp_path):
    tz.write(tz.Corpus.from_counts([[1.0, 0, 5.0]]), tmp_path / "c.ldac")
    assert (tmp_path / "c.ldac").read_bytes() == b"2 0:1 2:5\n"
    with pytest.raises(ValueError, match="not a whole number"):
        tz.write(tz.Corpus.from_counts([[0.5]]), tmp_path / "d.ldac")


@pytest.mark.parametrize(
    ("suffix", "reader"), [("mm", "Mm"), ("uci", "Uci"), ("ldac", "Blei"), ("svmlight", "SvmLight")]
)
def test_gensim_reads_what_is_written(suffix, reader, tmp_path, in_gensim):
    tz.write(tz.Corpus.from_counts(COUNTS, VOCAB), path := tmp_path / f"c.{suffix}")
    theirs = in_gensim(f"result = list(corpora.{reader}Corpus({str(path)!r}))")
    assert theirs == [[[0, 1], [2, 5]], [[1, 2], [2, 1]], []]


def test_nothing_is_overwritten_unasked_and_nothing_stale_is_left(tmp_path):
    path, plain = tmp_path / "c.uci", tz.Corpus.from_counts(COUNTS)
    tz.write(tz.Corpus.from_counts(COUNTS, meta={"x": [1, 2, 3]}, graphs={"g": [(0, 1)]}), path)
    with pytest.raises(FileExistsError, match=r"c\.uci exists"):
        tz.write(plain, path)
    with pytest.raises(ValueError, match="space"):
        tz.write(tz.Corpus.from_counts([[1]], ["new york"]), tmp_path / "c.mallet")
    path.unlink()
    with pytest.raises(FileExistsError, match="vocab exists"):
        tz.write(plain, path)
    tz.write(plain, path, overwrite=True)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["c.uci", "c.uci.vocab"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("c.mm", BANNER + "% note\n1 1 1.0\n2 2 1.0\n", "line 3: expected the size line"),
        ("c.mm", BANNER + "1 1 1\n2 2 1\n1 2 1\n", "line 2: it announces 1 entries, but 2 follow"),
        ("c.mm", "2 2 1\n1 1 1\n", "line 1: expected '%%MatrixMarket"),
        ("c.mm", BANNER + "2 2 2\n1 1 1\n\n1 2 0.5\n", "line 5: 0.5 is not a count"),
        ("c.mm", BANNER + "2 2 1\n0 1 1\n", "line 3: there is no document 0"),
        ("c.uci", "2\n2\n1\n1 3 1\n", "line 4: there is no word 3"),
        ("c.uci", "2\n2\n2\n1 1 1\n2 2\n", "line 5: expected 'document word count'"),
        ("c.ldac", "1 0:1\n2 0:1\n", "line 2: it announces 2 words, but has 1"),
        ("c.ldac", "1 0:1\n\n1 0:1\n", "line 2: expected"),
        ("c.svmlight", "# note\n1 1:1\n1 1:1 2:-1\n", "line 3: -1 is not a count"),
        ("c.svmlight", "1:1 2:1\n", "line 1: expected a label"),
        ("c.mallet", "a X apple\na X pear\n", "line 2: expected a name that no other"),
    ],
)
def test_a_malformed_file_is_named_with_its_line(name, content, message, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(ValueError, match=f"{name}, {message}"):
        tz.read(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.mm", BANNER + "1000000000 2 1\n1 1 1\n"),
        ("c.mm", BANNER + "2 1000000000 1\n1 1 1\n"),
        ("c.mm", BANNER + "2 2 1000000000\n1 1 1\n"),
        ("c.uci", "1000000000\n2\n1\n1 1 1\n"),
        ("c.ldac", "1 1000000000:1\n"),
        ("c.svmlight", "0 1000000000:1\n"),
        ("c.npz", lambda path: sp.save_npz(path, sp.coo_matrix(([1], ([0], [0])), (10**9, 2)))),
        ("c.mat", lambda path: scipy.io.savemat(path, {"counts": sp.csc_matrix(([1.0], [0], [0, 1, 1]), (10**9, 2))})),
    ],
)
def test_a_claim_of_a_billion_is_refused_before_memory_is_taken(name, content, tmp_path):
    content(tmp_path / name) if callable(content) else (tmp_path / name).write_text(content)
    read = tz.read
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=f"{name}.*1,000,000,00"):
            read(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


def test_memory_grows_in_proportion_to_the_file(tmp_path):
    peaks = []
    for size in (300, 3000):
        tz.write(tz.Corpus.from_counts(sp.eye(size) + sp.eye(size, k=1)), path := tmp_path / f"{size}.ldac")
        tracemalloc.start()
        tz.read(path)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 15 * peaks[0]


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("name", ["arrays.npz", "plain.npz", "plain.mat"])
def test_nothing_is_unpickled(name, tmp_path):
    payload = Touch(tmp_path / "ran")
    np.savez(tmp_path / "arrays.npz", counts=COUNTS, vocab=np.array([payload]))
    if name.startswith("plain"):
        (tmp_path / name).write_bytes(pickle.dumps(payload))
    with pytest.raises(ValueError, match=f"{name} cannot be read"):
        tz.read(tmp_path / name)
    assert not payload.path.exists()


def test_an_index_outside_a_sparse_matrix_is_refused(tmp_path):
    np.savez(tmp_path / "c.npz", format="csc", shape=[2, 2], data=[1], indices=[10**6], indptr=[0, 1, 1])
    with pytest.raises(ValueError, match=r"c\.npz cannot be read"):
        tz.read(tmp_path / "c.npz")


@pytest.mark.parametrize(("matrix", "strings"), [(sp.csc_matrix, object), (np.array, str)])
def test_matlab_has_words_as_rows_and_names_for_both(matrix, strings, tmp_path):
    names = {"wl": VOCAB, "titles": ["01", "two", "three"], "authors": ["Ann", "Bo"]}
    variables = {name: np.array(values, strings) for name, values in names.items()}
    scipy.io.savemat(tmp_path / "c.mat", {"X": matrix(COUNTS.T * 1.0), "n": 3, "year": [1, 2, 3], **variables})
    corpus = tz.read(tmp_path / "c.mat")
    assert (corpus.counts.toarray().tolist(), corpus.vocab) == (COUNTS.tolist(), VOCAB)
    assert corpus.meta["year"].to_dict() == {"01": 1, "two": 2, "three": 3}


def test_words_as_rows_are_noticed(tmp_path):
    scipy.io.mmwrite(tmp_path / "c.mtx", sp.coo_matrix(COUNTS.T))
    (tmp_path / "c.vocab").write_text("\n".join(VOCAB), "utf-8")
    with pytest.raises(ValueError, match=r"4 documents and 3 words.*transpose=True"):
        tz.read(tmp_path / "c.mtx")
    assert tz.read(tmp_path / "c.mtx", transpose=True).counts.toarray().tolist() == COUNTS.tolist()


def test_svmlight_from_scikit_learn_numbers_words_from_zero(tmp_path):
    datasets = pytest.importorskip("sklearn.datasets")
    datasets.dump_svmlight_file(COUNTS, [1, -1, 1], str(tmp_path / "c.txt"), comment="note", query_id=[1, 1, 2])
    corpus = tz.read(tmp_path / "c.txt", format="svmlight")
    assert (corpus.counts.toarray().tolist(), corpus.meta["label"].tolist()) == (COUNTS[:, :3].tolist(), [1, -1, 1])


def test_mallet_is_tokenised_only_on_request(tmp_path):
    (tmp_path / "c.mallet").write_text("doc one\tX\tThe apple, the pear\n")
    assert tz.read(tmp_path / "c.mallet").vocab == ["The", "apple,", "pear", "the"]
    corpus = tz.read(tmp_path / "c.mallet", language="english")
    assert (corpus.vocab, corpus.ids.tolist()) == (["apple", "pear"], ["doc one"])


def test_exported_text_is_never_a_formula(tmp_path):
    texts = ["=1+1", "+1", "-1", "@a", "\tb", "\r=c", "a=b"]
    frame = pd.DataFrame({"=x": texts, "kind": pd.Categorical(texts), "n": -1.5, "mixed": [-2, *texts[1:]]}, texts)
    write_table(frame.rename_axis("@id"), tmp_path / "t.csv")
    back = pd.read_csv(tmp_path / "t.csv", dtype=str)
    guarded = [*(f"'{text}" for text in texts[:-1]), "a=b"]
    expected = {"'@id": guarded, "'=x": guarded, "kind": guarded, "n": ["-1.5"] * 7, "mixed": ["-2", *guarded[1:]]}
    assert back.to_dict("list") == expected
