from pathlib import Path

import pytest

import topiczoo as tz

SHARED = Path(__file__).parents[4] / "shared"
FILES = SHARED / "user_files"

pytestmark = pytest.mark.skipif(not FILES.exists(), reason="needs the shared user files")


@pytest.mark.parametrize(
    ("name", "options", "size", "word", "columns"),
    [
        ("gadarian.csv", {"text": "open.ended.response"}, 341, "immigrants", ["MetaID", "treatment", "pid_rep"]),
        ("german_news_10kgnad.csv", {"columns": "label,text", "quote": "'"}, 1028, "österreich", ["label"]),
        ("chinese_reviews.txt", {"language": "chinese"}, 3000, "酒店", []),
        ("github_issue_titles.jsonl", {}, 830, "error", ["meta.source", "meta.url"]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*(language|stop word)")
def test_a_real_file_needs_only_the_options_that_its_error_names(name, options, size, word, columns):
    if options:
        with pytest.raises(ValueError, match=".*".join(f"{option}=" for option in options)):
            tz.read(FILES / name)
    corpus = tz.read(FILES / name, **options)
    assert (len(corpus), list(corpus.meta)) == (size, columns)
    assert word in corpus.vocab


@pytest.mark.parametrize("reader", ["Mm", "Blei", "Uci", "SvmLight", "Mallet"])
def test_the_count_formats_agree_with_gensim(reader, in_gensim):
    path = FILES / f"testcorpus.{reader.lower()}"
    theirs, words = in_gensim(
        f"read = corpora.{reader}Corpus({str(path)!r})\n"
        "result = list(read), list(read.id2word.items() if hasattr(read, 'id2word') else enumerate(range(12)))"
    )
    corpus, spelt = tz.read(path), {number: str(word) for number, word in words}
    ours = [{corpus.vocab[word]: row[word] for word in row.nonzero()[0]} for row in corpus.counts.toarray()]
    assert ours == [{spelt[word]: count for word, count in document} for document in theirs]


def test_a_folder_of_counts_is_read_in_one_call():
    corpus = tz.read(SHARED / "corpora" / "cora")
    assert (corpus.counts.shape, corpus.lengths.sum(), list(corpus.meta)) == ((2410, 2961), 136_394, ["title"])
    assert (len(corpus.graphs["edges"]), corpus.graphs["edges"][0].tolist()) == (4356, [0, 484])
