import pandas as pd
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


@pytest.mark.filterwarnings("error:.*e.csv")
@pytest.mark.parametrize("header", ['"","from","to"', ",citing,cited", ",a,b", ",0,1", "Unnamed: 0,a,b"])
def test_a_saved_index_is_not_an_end_of_the_edges(read, header):
    assert read("c.ldac", edges=f"{header}\n0,1,2\n1,2,0\n").graphs["g"].tolist() == [[1, 2], [2, 0]]


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ("0,1,2\n", "three columns"),
        ("row,a,b\n0,1,2\n", "three columns"),
        ("to,from,n\n1,0,2\n", "n is left out"),
        ("from;to;weight\n0;1;1.200\n", "may mean 1200"),
    ],
)
def test_doubtful_edges_are_read_with_a_warning(read, edges, message):
    with pytest.warns(UserWarning, match=message):
        assert read("c.ldac", edges=edges).graphs["g"].tolist() == [[0, 1]]


def test_edges_under_a_short_header_are_refused(read):
    with pytest.raises(ValueError, match="short of a field"):
        read("c.ldac", edges="from to\n1 0 2\n")


def test_metadata_holds_no_copy_of_the_texts(read):
    meta = "id,Text,body,x\n7,plum,plum,3\n007,apple,apple,1\n07,pear,pear,2\n"
    assert list(read("t.csv", meta).meta) == ["id", "x"]
    with pytest.warns(UserWarning, match="'Text' .* differs"):
        assert list(read("t.csv", meta.replace("7,plum", "7,Plums")).meta) == ["id", "x"]


@pytest.mark.parametrize("indexed", [False, True])
def test_a_frame_is_joined_by_id_and_keeps_its_own_encoding(tmp_path, indexed):
    (tmp_path / "t.csv").write_text("id,text\n1,café\n2,pear\n", "cp1252")
    meta = pd.DataFrame({"id": [2, 1], "town": ["Łódź", "Köln"]})
    corpus = tz.read(tmp_path / "t.csv", meta=meta.set_index("id") if indexed else meta, encoding="cp1252")
    assert corpus.meta["town"].tolist() == ["Köln", "Łódź"]


def test_new_documents_take_their_ids_from_the_column_of_the_training_ones(read, tmp_path):
    (tmp_path / "new.csv").write_text("id,name,text\na,1.50,apple\nb,2,pear\n")
    assert read("new.csv", like=read("keyless.csv", id="name")).ids.tolist() == ["1.50", "2"]
