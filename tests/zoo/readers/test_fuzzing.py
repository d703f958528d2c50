"""Valid files with a few pieces replaced: each is read, or refused with its name."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import topiczoo as tz

VALID = {
    "f.mm": "%%MatrixMarket matrix coordinate real general\n% note\n2 3 2\n1 1 1.0\n2 3 2\n",
    "f.uci": "2\n3\n2\n1 1 1\n2 3 2\n",
    "f.ldac": "2 0:1 2:5\n0\n1 1:1\n",
    "f.svmlight": "1 qid:1 1:1 3:5 # note\n-1 2:1\n",
    "f.mallet": "a X apple pear\nb X plum\n",
    "f.csv": 'id,text,x\n01,"apple, pear",1.5\n02,plum,2\n',
    "f.jsonl": '{"id": 1, "text": "apple", "m": {"x": [1]}}\n{"id": 2, "text": "pear"}\n',
    "meta.csv": "id;x\na;1,5\nb;2\n",
    "edges.csv": "source,target,weight\n0,1,1.5\n1,0,2\n",
}
PIECES = [*" \t\n\r\0\x0c\xa0\"',;:.#%-{}[]019٣²é", "", "1e999", "nan", "null", "9" * 14, "9" * 400, "text", "id"]
EDITS = st.lists(st.tuples(st.integers(0, 99), st.integers(0, 3), st.sampled_from(PIECES)), min_size=1, max_size=3)
ABOUT_THE_WHOLE_FILE = "no documents|needs documents|No words"


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", VALID)
@settings(max_examples=100)
@given(edits=EDITS)
def test_only_clear_errors_come_out(name, edits, tmp_path_factory):
    folder = tmp_path_factory.getbasetemp()
    pieces = re.findall(r"\w+|\W", VALID[name])
    for start, length, piece in edits:
        start %= len(pieces)
        pieces[start : start + length] = [piece]
    (path := folder / name).write_bytes("".join(pieces).encode())
    (counts := folder / "two.ldac").write_text("1 0:1\n1 1:1\n")
    beside = {"meta.csv": {"meta": path}, "edges.csv": {"graphs": {"g": path}}}.get(name)
    try:
        tz.read(counts, **beside) if beside else tz.read(path)
    except ValueError as error:
        place = name if path.suffix in (".csv", ".jsonl") else rf"{name}, line \d+: "
        assert type(error) is ValueError  # noqa: PT017
        assert re.search(f"{place}|{ABOUT_THE_WHOLE_FILE}", str(error))  # noqa: PT017
