import pytest

import topiczoo as tz

FILES = {
    "t.csv": "id,text\n007,apple\n07,pear\n7,plum\n",
    "c.ldac": "1 0:1\n1 1:1\n1 2:1\n",
    "c.mallet": "007 X apple\n07 X pear\n7 X plum\n",
    "keyless.csv": "name,text\n007,apple\n07,pear\n7,plum\n",
}


@pytest.fixture
def read(tmp_path):
    def read(name, meta=None, edges=None, **options):
        for file, content in {**FILES, "m.csv": meta or "", "e.csv": edges or ""}.items():
            (tmp_path / file).write_text(content)
        graphs = edges and {"g": tmp_path / "e.csv"}
        return tz.read(tmp_path / name, meta=meta and tmp_path / "m.csv", graphs=graphs, **options)

    return read


@pytest.mark.parametrize("name", ["t.csv", "c.mallet"])
@pytest.mark.parametrize(("column", "options"), [("ID", {}), ("key", {"id": "key"})])
def test_metadata_is_joined_by_id(read, name, column, options):
    corpus = read(name, f"x;{column}\n3,5;7\n9;other\n1,5;007\n2,5;07\n", **options)
    assert corpus.meta["x"].to_dict() == {"007": 1.5, "07": 2.5, "7": 3.5}


def test_documents_without_ids_take_rows_in_order_or_by_number(read):
    assert read("c.ldac", "id,x\n09,1\n08,2\n07,3\n").meta["x"].to_dict() == {"09": 1, "08": 2, "07": 3}
    assert read("c.ldac", "x,y\n1,1\n,\n3,3\n").meta["x"].isna().tolist() == [False, True, False]
    with pytest.warns(UserWarning, match="numbers, from 1"):
        assert read("c.ldac", "id,x\n3,30\n1,10\n2,20\n").meta["x"].tolist() == [10, 20, 30]


@pytest.mark.parametrize(
    ("name", "meta", "message"),
    [
        ("t.csv", "x\n1\n2\n3\n", "needs them too.*id="),
        ("t.csv", "id,x\n007,1\n07,2\n07,3\n", "row 3 of column 'id' repeats the id '07'"),
        ("t.csv", "id,x\n007,1\n,2\n7,3\n", "row 2 of column 'id' has no id"),
        ("t.csv", "id,x\n7,1\n8,2\n9,3\n", "no row for 2 of the documents: 007, 07"),
        ("c.ldac", "x\n1\n2\n", "2 rows under its header, but there are 3 documents"),
        ("keyless.csv", "name,x\n7,1\n07,2\n007,3\n", "different values in column 'name'.*id="),
        ("keyless.csv", "id,x\n7,1\n07,2\n007,3\n", "has no such column"),
    ],
)
def test_metadata_that_does_not_match_is_refused(read, name, meta, message):
    with pytest.raises(ValueError, match=message):
        read(name, meta)


@pytest.mark.parametrize(
    "edges",
    ["source,target\n007,7\n7,07\n", "Target;Source\n7;007\n07;7\n", "citing,cited\n007,7\n7,07\n", "007 7\n7 07\n"],
)
def test_edges_are_joined_by_id_with_or_without_a_header(read, edges):
    assert read("t.csv", edges=edges).graphs["g"].tolist() == [[0, 2], [2, 1]]


def test_edges_may_name_rows_and_have_weights(read):
    corpus = read("c.ldac", edges="source;target;weight\n0;2;0,5\n")
    assert (corpus.edges("g").tolist(), corpus.edge_weights("g").tolist()) == ([[0, 2]], [0.5])


@pytest.mark.parametrize(("name", "rule"), [("t.csv", "ids such as '007'"), ("c.ldac", "row numbers, 0 to 2")])
def test_an_edge_to_no_document_is_refused(read, name, rule):
    with pytest.raises(ValueError, match=f"edge 1 names '3', which no document has.*{rule}"):
        read(name, edges="source,target\n3,7\n")


def test_new_documents_may_link_to_the_training_ones(read):
    new = read("c.ldac", "id\na\nb\nc\n", "a,007\n", like=read("t.csv"))
    assert new.links["g"].ends.tolist() == [["a", "007"]]
