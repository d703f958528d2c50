import datetime
import gzip
import json

import numpy as np
import pandas as pd
import pytest

import topiczoo as tz
from topiczoo.readers import write_table

CLEAN = 'id,text,score\n007,"null, apple",1.5\n010,nan,NA\n011,,3\n'
ROWS = [["007", "null, apple", 1.5], ["010", "nan", None], ["011", None, 3]]
FRAME = pd.DataFrame(ROWS, columns=["id", "text", "score"])
JSON_LINES = "\n\n".join(json.dumps(dict(zip(FRAME, row, strict=True))) for row in ROWS)
SAVED_AS = {
    "clean.csv": CLEAN,
    "bom_and_crlf.csv": "\N{BYTE ORDER MARK}" + CLEAN.replace("\n", "\r\n"),
    "old_mac.csv": CLEAN.replace("\n", "\r"),
    "semicolons.csv": "id;text;score\n007;null, apple;1.5\n010;nan;NA\n011;;3\n",
    "decimal_commas.csv": "id;text;score\n007;null, apple;1,5\n010;nan;NA\n011;;3\n",
    "tabs.tsv": "id\ttext\tscore\n007\tnull, apple\t1.5\n010\tnan\tNA\n011\t\t3\n",
    "table.txt": CLEAN,
    "blank_rows.csv": "\n,,\n" + CLEAN.replace("010", "\n,,\n \n010") + ",,\n",
    "blank_columns.csv": CLEAN.replace("\n", ",,\n"),
    "other_case.csv": CLEAN.replace("id,text", "ID, Text"),
    "title.csv": "Survey; spring; 2024\n\n" + CLEAN,
    "title_like_a_column.csv": "Text,,\n" + CLEAN,
    "zipped.csv.gz": CLEAN,
    "objects.jsonl": JSON_LINES,
    "array.json": "\n" + FRAME.to_json(orient="records", indent=1),
    "zipped.jsonl.gz": JSON_LINES,
    "sheet.xlsx": lambda path: FRAME.to_excel(path, index=False, startrow=2, startcol=1),
    "columns.parquet": FRAME.to_parquet,
    "indexed.parquet": FRAME.set_index("id").to_parquet,
}


def saved(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if callable(content):
        content(path)
    else:
        data = content if isinstance(content, bytes) else content.encode()
        path.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return path


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_table_reads_alike_however_it_was_saved(name, tmp_path, recwarn):
    corpus = tz.read(saved(tmp_path, name, SAVED_AS[name]))
    assert (corpus.vocab, corpus.lengths.tolist()) == (["apple", "nan", "null"], [2, 1, 0])
    assert corpus.ids.tolist() == ["007", "010", "011"]
    assert corpus.meta.shape == (3, 2)
    np.testing.assert_array_equal(corpus.meta["score"].to_numpy(), [1.5, np.nan, 3], strict=True)
    assert any("title" in str(each.message) for each in recwarn) == name.startswith("title")
    assert any('format="lines"' in str(each.message) for each in recwarn) == name.endswith(".txt")
    assert not any("load_merged_cells" in str(each.message) for each in recwarn)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "not a table"),
        ("t.csv", "text\n", "No words"),
        ("t.csv", "text,n\napple, pear,1\nplum, fig,2\n", "line 2: this row has more fields than its header"),
        ("t.csv", 'n,text\n1,apple\n2,"pear\n3,plum\n', "line 3: a quote opens"),
        ("t.csv", 'n,text\n1,"apple\n2,pear\n3,"plum, fig"\n', "line 2: a quote opens"),
        ("t.csv", 'n,text\n1,apple\n2,"pear', "line 3: a quote opens"),
        ("t.csv", 'n,text\n"1" a,"apple\n2,pear\n', "line 2: a quote opens"),
        ("t.tsv", 'n\ttext\n1\t"Apple\n2\t"Pear" she said\n', 'line 2: .*quote="none"'),
        ("t.csv", 'text,n\n"Apple" pie,1\n"a\nb",2\n\nplum,fig,3\n', "line 6: this row has more"),
        ("t.csv", "sport,a fine match\nweb,a new site\n", "columns="),
        ("t.csv", "text\ncafé\n".encode("cp1252"), "encoding="),
        ("t.jsonl", '{"text": "apple"}\n\n{"text": "pear"\n', "line 3: this is not a JSON object"),
        ("t.json", '[{"text": "apple"}, "pear"]', "item 2 is not an object"),
        ("t.csv.zip", "PK", "Unzip it"),
        ("t.tsv", '"text"\t"n"\n"1"\t"apple"\t5\n', "header is one field short"),
        ("t.csv", '"text" "n"\n"1" "apple" 5\n', 'sep=" "'),
        ("t.csv", "text\napple\npear, plum\n", 'format="lines"'),
        ("t.csv", "apple\npear, plum\n", 'format="lines"'),
        ("t.xlsx", "text\napple\n", "cannot be read as a spreadsheet"),
        ("t.parquet", "text\napple\n", "cannot be read as Parquet"),
        ("t.csv.gz", lambda path: path.write_bytes(gzip.compress(CLEAN.encode())[:-9]), "not a whole gzip"),
        ("t.dat", "1 0:1\n", "format="),
    ],
)
def test_a_broken_table_names_its_cause(name, content, message, tmp_path):
    with pytest.raises(ValueError, match=message) as caught:
        tz.read(saved(tmp_path, name, content))
    assert name in str(caught.value)


@pytest.mark.parametrize(
    ("content", "message", "texts", "numbers"),
    [
        ('text,n\n"apple\npear",1\n\nplum\nfig\n', "line 5: .* too few", ["apple\npear", "plum", "fig"], [1, -1, -1]),
        ('n,text\n1,"Apple" pie\n2,"pear, fig"\n', 'line 2: .*quote="none"', ["Apple pie", "pear, fig"], [1, 2]),
        ("text;n;m\napple;1.234;0,5\n", "'1.234' .* may mean 1234.*decimal=", ["apple"], [1.234]),
        ("text;n\napple;1.200\npear;950\n", "may mean 1200.*semicolons.*decimal=", ["apple", "pear"], [1.2, 950]),
        ("id,text,n\na,apple,1\na,pear,2\n", "row 2 of column 'id' repeats", ["apple", "pear"], [1, 2]),
        ("doc_id,text,n\n,apple,1\na,pear,2\n", "row 1 of column 'doc_id' has no id", ["apple", "pear"], [1, 2]),
    ],
)
def test_a_doubtful_table_is_read_with_a_warning(content, message, texts, numbers, tmp_path):
    with pytest.warns(UserWarning, match=message):
        corpus = tz.read(saved(tmp_path, "t.csv", content))
    assert (list(corpus.texts), corpus.meta["n"].fillna(-1).tolist()) == (texts, numbers)


@pytest.mark.parametrize("content", ["text,n\napple,1.200\n", "text;n;m\napple;1.200;0.5\n"])
def test_an_evident_decimal_point_needs_no_warning(content, tmp_path, recwarn):
    assert tz.read(saved(tmp_path, "t.csv", content)).meta["n"].tolist() == [1.2]
    assert not recwarn


@pytest.mark.parametrize(("name", "sep"), [("t.csv.gz", ","), ("t.tsv", "\t"), ("t.tsv.gz", "\t")])
def test_a_table_is_written_as_its_name_says(name, sep, tmp_path):
    write_table(FRAME.set_index("id"), tmp_path / name)
    assert list(pd.read_csv(tmp_path / name, sep=sep)) == list(FRAME)


def test_a_quote_inside_a_text_is_part_of_it(tmp_path, recwarn):
    assert list(tz.read(saved(tmp_path, "t.csv", 'text\n5" disk\n3" nail\n')).texts) == ['5" disk', '3" nail']
    assert not recwarn


def test_repeated_and_empty_names_are_numbered(tmp_path):
    corpus = tz.read(saved(tmp_path, "t.csv", ",text,n,n,n.1,text\n0,apple,1,2,3,pear\n"))
    assert corpus.meta.to_dict("records") == [{"Unnamed: 0": 0, "n": 1, "n.2": 2, "n.1": 3, "text.1": "pear"}]


@pytest.mark.parametrize("cells", [("1,500", "2,500"), ("1 500", "2 500"), ("1,5 €", "2,5 €")])
def test_unclear_numbers_are_refused_only_when_used(cells, tmp_path):
    corpus = tz.read(saved(tmp_path, "t.csv", "text;x\napple;{}\npear;{}\n".format(*cells)))
    with pytest.raises(ValueError, match=r"'x' must hold numbers.*decimal="):
        corpus.design("x")


def test_padded_codes_are_numbers_unless_named_as_categories(tmp_path):
    corpus = tz.read(saved(tmp_path, "t.csv", "text,code\napple,01\npear,02\n"))
    assert corpus.design_info("code").names == ["Intercept", "code"]
    assert corpus.design_info("C(code)").names == ["Intercept", "C(code)[T.02]"]


def test_two_stray_quotes_that_make_a_valid_file_are_reported(tmp_path, recwarn):
    assert len(tz.read(saved(tmp_path, "prose.csv", 'n,text\n1,"Dear Ann, hello\nYours, Bo"\n'))) == 1
    assert not recwarn
    path = saved(tmp_path, "t.csv", 'n,text\n1,"apple\n2,pear, ripe\n3,nails of 5"\n')
    with pytest.warns(UserWarning, match="line 2: .* look like rows"):
        tz.read(path)


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1,234", "5"], {"decimal": ","}, [1.234, 5]),
        (["1,234", "5"], {"decimal": "."}, [1234, 5]),
        (["1.234", "5"], {}, [1.234, 5]),
        (["1,234", "0,125"], {}, [1.234, 0.125]),
        (["1.234,5", "-2"], {}, [1234.5, -2]),
        (["1,234.5", " 2e3"], {}, [1234.5, 2000]),
        (["01234", "90210"], {}, ["01234", "90210"]),
        (["12345678901234567", "1"], {}, ["12345678901234567", "1"]),
        (["192.168.100.200", "1"], {}, ["192.168.100.200", "1"]),
        (["TRUE", "FALSE"], {}, [True, False]),
    ],
)
def test_cells_become_numbers_only_if_nothing_is_lost(cells, options, expected, tmp_path):
    path = saved(tmp_path, "t.csv", "text;x\n" + "".join(f"apple;{cell}\n" for cell in cells))
    assert tz.read(path, **options).meta["x"].tolist() == expected


def test_other_columns_settle_an_ambiguous_one(tmp_path):
    assert tz.read(saved(tmp_path, "t.csv", "text;x;y\napple;1,234;0,5\n")).meta["x"].tolist() == [1.234]


def test_a_file_without_a_header_keeps_its_first_row(tmp_path):
    path = saved(tmp_path, "t.csv", "sport;'goal; it''s won, at last'\nweb;site, new\n")
    with pytest.raises(ValueError, match="2 columns, but columns= names 3"):
        tz.read(path, columns="label,text,year", quote="'")
    corpus = tz.read(path, columns=["label", "text"], quote="'")
    assert (corpus.meta["label"].tolist(), corpus.texts[0]) == (["sport", "web"], "goal; it's won, at last")


def test_a_text_may_be_long(tmp_path):
    assert tz.read(saved(tmp_path, "t.csv", "text\n" + "apple " * 50_000)).lengths.tolist() == [50_000]


def test_a_sheet_is_chosen_by_name_and_keeps_its_types(tmp_path):
    day = datetime.datetime(2024, 5, 1)
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        pd.DataFrame({"note": ["see the next sheet"]}).to_excel(book, sheet_name="About", index=False)
        table = {"id": [1, 2], "text": ["apple", 42], "zip": ["01234", 90210], "x": ["1.5", 2], "day": [day, None]}
        pd.DataFrame(table).to_excel(book, sheet_name="Data", index=False)
    with pytest.warns(UserWarning, match="sheet=: About, Data"), pytest.raises(ValueError, match="text="):
        tz.read(path)
    corpus = tz.read(path, sheet="data")
    assert corpus.meta[["zip", "x"]].to_dict("index") == {
        "1": {"zip": "01234", "x": 1.5},
        "2": {"zip": "90210", "x": 2},
    }
    assert (corpus.meta["day"].dtype.kind, list(corpus.texts)) == ("M", ["apple", "42"])


def test_nested_objects_are_flattened(tmp_path):
    records = [{"text": "apple", "by": {"name": "Ann", "at": {"zip": "01"}}, "tags": ["a", "b"]}]
    lines = json.dumps({**records[0], "text": "apple \ud83d"})
    for path in saved(tmp_path, "t.jsonl", lines), saved(tmp_path, "t.parquet", pd.DataFrame(records).to_parquet):
        assert tz.read(path).meta.to_dict("records") == [{"by.name": "Ann", "by.at.zip": "01", "tags": "a;b"}]


def test_every_line_is_a_document(tmp_path):
    corpus = tz.read(saved(tmp_path, "t.txt.gz", 'apple, "pear\r\n\r\nplum\u2028fig\x0cnull\r\n'))
    assert corpus.lengths.tolist() == [2, 0, 3]


def test_a_folder_gives_ids_and_labels(tmp_path):
    for name in ["sport/2.txt", "sport/001", "web/a.txt.gz", "web/.DS_Store", "web/logo.png"]:
        saved(tmp_path, name, "apple")
    with pytest.warns(UserWarning, match=r"1 file.*logo\.png"):
        corpus = tz.read(tmp_path)
    assert corpus.meta["label"].to_dict() == {"sport/001": "sport", "sport/2.txt": "sport", "web/a.txt.gz": "web"}


def test_new_documents_are_read_like_the_training_ones(tmp_path):
    trained = tz.read(saved(tmp_path, "a.csv", "text,code\nrunning apples,007\npears,12\n"), stem=True)
    new = tz.read(saved(tmp_path, "b.csv", "text,code\nruns,12\n"), like=trained)
    assert (new.vocab, new.meta["code"].tolist()) == (["run"], ["12"])
