from pathlib import Path

import numpy as np
import pytest

import topiczoo as tz

CLEAN = 'id,text,score\n007,"null, apple",1.5\n010,nan,NA\n011,,3\n'
SAVED_AS = {
    "clean": CLEAN,
    "bom_and_crlf": "\N{BYTE ORDER MARK}" + CLEAN.replace("\n", "\r\n"),
    "semicolons": "id;text;score\n007;null, apple;1.5\n010;nan;NA\n011;;3\n",
    "tabs": "id\ttext\tscore\n007\tnull, apple\t1.5\n010\tnan\tNA\n011\t\t3\n",
    "blank_rows": "\n" + CLEAN.replace("010", "\n,,\n010") + ",,\n",
    "other_case": CLEAN.replace("id,text", "ID, Text"),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_a_table_reads_alike_however_it_was_saved(content, tmp_path):
    (tmp_path / "t.csv").write_bytes(content.encode())
    corpus = tz.read(tmp_path / "t.csv", text="text", id="id")
    assert (corpus.vocab, corpus.lengths.tolist()) == (["apple", "nan", "null"], [2, 1, 0])
    assert corpus.ids.tolist() == ["007", "010", "011"]
    np.testing.assert_array_equal(corpus.column("score", missing_ok=True), [1.5, np.nan, 3])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a table"),
        (b"text\n", "No words"),
        (b"text,n\napple, pear,1\nplum, fig,2\n", "more fields than its header"),
        (b"text,n\napple,1\nplum, fig,2\n", "line 3"),
        (b"My survey\ntext,n\napple,1\n", "first line"),
        ("text\ncafé\n".encode("cp1252"), "encoding"),
    ],
)
def test_a_broken_table_names_its_cause(content, message, tmp_path):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        tz.read(tmp_path / "t.csv", text="text")


SURVEY = Path(__file__).parents[3] / "shared" / "user_files" / "gadarian.csv"


@pytest.mark.skipif(not SURVEY.exists(), reason="needs the shared user files")
def test_a_real_survey_keeps_every_answer():
    corpus = tz.read(SURVEY, text="open.ended.response")
    assert corpus.num_docs == 341
    assert set(corpus.column("treatment")) == {0, 1}
    assert "immigrants" in corpus.vocab
