import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from planted import plant
from reports import AUTHORS, MARKUP, bare_fit, data_of, fitted, marked_up_fit

import topiczoo as tz
from topiczoo.cli import main
from topiczoo.demo import write_report
from topiczoo.report import columns, diagnostics, limits


@pytest.fixture
def report(tmp_path):
    def written(fit, checks=False, **options):
        fit.report(tmp_path / "report.html", overwrite=True, checks=checks, **options)
        return data_of(tmp_path / "report.html")

    return written


def test_the_figures_are_those_of_the_queries_under_the_same_numbers(report):
    data = report(fit := marked_up_fit())
    spellings, (authors,) = np.array(data["words"]["spellings"]), data["groups"]
    for number, topic in enumerate(data["topics"]):
        assert topic["name"] == fit.topic_names[number]
        assert topic["share"] == pytest.approx(fit.topic_sizes[number], abs=1e-5)
        for step in (0, 6, 10):
            assert list(spellings[topic["rankings"][step]]) == list(
                fit.top_words(20, "relevance", step / 10).loc[number]
            )
        assert sum(topic["counts"].values()) == pytest.approx(120 * 30 * topic["share"], rel=0.05)
        assert list(fit.corpus.ids[topic["documents"]]) == list(fit.top_documents(number, 15).index)
        assert authors["names"][authors["leaders"][number][0]] == fit.experts(number, AUTHORS, ";").index[0]
    shares = fit.groups(AUTHORS, ";")["share"].unstack().loc[authors["names"]]
    np.testing.assert_allclose(authors["shares"], shares, atol=1e-3)
    np.testing.assert_allclose(data["trends"]["share"], fit.trends("year")["share"].unstack().T, atol=1e-4)
    assert data["trends"]["directions"][fit.topic_word.sel(word=MARKUP).to_numpy().argmax()] == "rising"


def test_words_are_tagged_as_the_query_tags_them(report):
    documents = report(fit := marked_up_fit())["documents"]
    gaps, lengths, topics = np.reshape(documents["tags"][7], (-1, 3)).T
    expected = fit.tag(fit.corpus.ids[7]).dropna(subset="topic")
    assert (list(np.cumsum(gaps + lengths)), list(topics)) == (list(expected["end"]), list(expected["topic"]))
    assert len(topics) == 30


def test_counts_give_each_document_its_words(report):
    data = report(fit := bare_fit())
    bag = {data["words"]["spellings"][word]: rest for word, *rest in np.reshape(data["documents"]["bags"][3], (-1, 3))}
    tagged = fit.tag(3).groupby("word")["topic"]
    assert bag == {word: [len(topics), topics.iloc[0]] for word, topics in tagged}
    assert (data["groups"], data["trends"], data["omissions"]) == ([], None, [])


def test_without_texts_no_words_of_a_document_and_no_other_metadata_remain(report):
    assert all(word in json.dumps(report(marked_up_fit())) for word in ("private7", "secret 7"))
    for fit in (bare_fit(), marked_up_fit()):
        data = report(fit, texts=False)
        assert not {"texts", "tags", "bags"} & data["documents"].keys()
        assert not any(word in json.dumps(data) for word in ("private", "secret"))
    assert [column["name"] for column in data["documents"]["columns"]] == ["year", AUTHORS]


def test_a_large_corpus_is_cut_and_the_page_says_so(report, monkeypatch):
    small = {"DOCUMENTS": 110, "TEXT_BYTES": 3000, "BAG_WORDS": 400, "GROUPS": 2, "METADATA_CHARACTERS": 5000}
    for name, value in {**small, "SEARCH_WORDS": 5, "COLUMNS": 1}.items():
        monkeypatch.setattr(limits, name, value)
    monkeypatch.setattr("topiczoo.report.contents._UNUSUAL", 5)
    data = report(fit := marked_up_fit())
    documents, said = data["documents"], " ".join(data["omissions"])
    assert 2500 < sum(len(text.encode()) for text in documents["texts"]) <= 3000
    assert len(documents["texts"]) <= 110
    for part in ["of the 120 documents", "cut short", "the 2 commonest", "metadata are cut", "the 5 commonest", "1 of"]:
        assert part in said
    best, held = fit.top_documents(2).index[0], data["topics"][2]["documents"][0]
    whole = fit.corpus.texts[fit.corpus.ids.get_loc(best)]
    assert whole[: -documents["cut"][held]] == documents["texts"][held]
    assert documents["titles"][held].startswith(fit.corpus.meta.loc[best, "headline"][:10])
    data = report(bare_fit())
    assert 300 < sum(map(len, data["documents"]["bags"])) / 3 <= 400
    assert "most telling words" in data["omissions"][-1]


def test_short_documents_stay_whole_and_favoured_ones_keep_more():
    sizes, favoured = np.array([5, 900, *[900] * 8]), np.arange(10) == 1
    assert limits.allowances(sizes, favoured, 600).tolist() == [5, 200, *[49] * 8]
    assert limits.allowances(sizes, favoured, 9000).tolist() == sizes.tolist()


def test_columns_are_chosen_from_their_values():
    rows = np.arange(60)
    meta = {
        "serial": 1000 + rows,
        "price": rows % 3 / 2,
        "day": rows % 30,
        "edition": 1990 + rows % 25,
        "sent": [f"2024-01-{1 + row % 28:02}" for row in rows],
        "constant": "same",
        "title": [f"On {row}" for row in rows],
        "abstract": ["long " * 20 + str(row % 2) for row in rows],
        "authors": [f"a{row % 7};b{row % 11}" for row in rows],
        "stars": rows % 5,
        "missing": np.nan,
    }

    def chosen(texts=True):
        return columns.choose(plant(60).corpus(**meta), None, None, None, None, texts)

    assert chosen() == ("sent", {"authors": ";", "stars": None}, "title")
    assert chosen(texts=False).label is None
    for best, following in [("sent", "edition"), ("edition", "day"), ("day", None)]:
        del meta[best]
        assert chosen().time == following


def test_awkward_metadata_is_shown_and_gaps_are_noted(report):
    rows = np.arange(120)
    meta = {
        "when": pd.Series(pd.date_range("2024-01-01", periods=120, freq="h", tz="Asia/Tokyo")).where(rows > 1),
        "topic": pd.Categorical(np.where(rows % 2, "odd", None), ["odd", "unused"]),
        "tags": [["a", "b"][: 1 + row % 2] for row in rows],
        "mixed": [1, "one", None] * 40,
        "flag": pd.array([True, False, None] * 40, "boolean"),
        "wait": pd.to_timedelta(rows, "D"),
        "size": np.where(rows, 0.1, np.inf).astype("float32"),
    }
    data = report(fit := fitted(plant(120, 30).corpus(**meta)))
    with pytest.raises(TypeError, match="'tags' holds lists"):
        report(fit, groups="tags")
    cells = {column["name"]: column["values"][:2] for column in data["documents"]["columns"]}
    assert (cells["size"], cells["topic"], cells["when"]) == (["inf", "0.1"], ["", "odd"], ["", ""])
    assert [each["column"] for each in data["groups"]] == ["mixed", "flag"]
    assert len(set(data["trends"]["labels"])) == len(data["trends"]["times"]) > 5
    assert "2 document(s) have no 'when'" in data["omissions"][0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "yaer"}, "Did you mean 'year'"),
        ({"time": "headline"}, "must hold numbers"),
        ({"groups": ["year", "nobody"]}, "nobody"),
        ({"label": "title"}, "title"),
        ({"checks": "yes"}, "checks must be"),
    ],
)
def test_a_wrong_option_leaves_the_old_file(options, message, tmp_path):
    (path := tmp_path / "report.html").write_text("old")
    with pytest.raises(FileExistsError):
        marked_up_fit().report(path)
    with pytest.raises((ValueError, TypeError, LookupError), match=message):
        marked_up_fit().report(path, overwrite=True, **options)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_checks_are_run_unasked_only_on_a_small_fit(report, monkeypatch):
    replicated = pd.DataFrame({"fine": np.arange(20.0), "odd": np.arange(20.0)})
    made = tz.Checks(replicated.assign(fine=10.0, odd=99.0), replicated, ["A note."])
    monkeypatch.setattr(tz.Fit, "check", lambda _: made)
    shown = report(bare_fit(), checks=None)["diagnostics"]["checks"]
    assert [row[0] for row in shown["table"]["rows"]] == ["odd", "fine"]
    assert [line[:6] for line in shown["about"]] == ["1 of 2", "odd: T", "A note"]
    monkeypatch.setattr(diagnostics, "_AFFORDABLE", 100)
    assert "slow" in report(bare_fit(), checks=None)["diagnostics"]["checks"]["about"][0]
    assert report(bare_fit(), checks=True)["diagnostics"]["checks"] == shown
    assert report(bare_fit(), checks=made)["diagnostics"]["checks"] == shown


def test_a_fit_loaded_without_its_code_says_what_is_missing(report, tmp_path):
    def own(corpus):
        tz.models.lda(corpus, 4, 0.1, 0.05)

    tz.fit(own, marked_up_fit().corpus).save(tmp_path / "own.nc")
    data = report(loaded := tz.load(tmp_path / "own.nc"), checks=None)
    assert "needs the model function" in data["diagnostics"]["checks"]["about"][0]
    assert "not tagged" in data["omissions"][0]
    assert data["documents"]["texts"] == list(loaded.corpus.texts)
    with pytest.raises(ValueError, match="needs the model function"):
        report(loaded, checks=True)


def test_the_commands_pass_on_their_options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(diagnostics, "_AFFORDABLE", 0)
    corpus = marked_up_fit().corpus
    corpus.meta.assign(text=corpus.texts).to_csv("texts.csv", index=False)
    fit = "fit texts.csv --topics 4 --alpha 0.1 --eta 0.05"
    assert main(f"{fit} --out bare.nc --report bare.html --no-texts".split()) == 0
    assert "texts" not in data_of(Path("bare.html"))["documents"]
    assert tz.load("bare.nc").corpus.texts is None
    flags = "--title Mine --time none --groups year --no-checks"
    assert main(f"report bare.nc --out bare.html --overwrite {flags}".split()) == 0
    data = data_of(Path("bare.html"))
    assert (data["title"], data["trends"], [each["column"] for each in data["groups"]]) == ("Mine", None, ["year"])
    assert data["documents"]["bags"]


def test_the_demo_replaces_only_its_own_report(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(diagnostics, "_AFFORDABLE", 0)
    bare_fit().report("topiczoo-demo.html", title="Mine")
    write_report(bare_fit())
    write_report(marked_up_fit())
    assert sorted(each.name for each in tmp_path.iterdir()) == ["topiczoo-demo-2.html", "topiczoo-demo.html"]
    assert data_of(Path("topiczoo-demo.html"))["title"] == "Mine"
    assert data_of(Path("topiczoo-demo-2.html"))["trends"]
    assert capsys.readouterr().out.endswith("/topiczoo-demo-2.html\n")
