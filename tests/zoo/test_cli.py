import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from planted import VOCAB, full_corpus

import topiczoo as tz
from topiczoo.cli import main

OWN_MODELS = """
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
import topiczoo as tz

print("noise from the model file")

def one_word_each(corpus, prior):
    with numpyro.plate("doc", corpus.num_docs):
        doc_topic = numpyro.sample("doc_topic", dist.Dirichlet(jnp.array(prior)))
    tz.observe_words(corpus, doc_topic, jnp.eye(3))

def broken(corpus, num_topics):
    return undefined

def three(corpus, num_topics=3):
    tz.models.lda(corpus, num_topics, 0.1, 0.05)

def chosen(corpus, num_topics=None):
    assert num_topics is None
    three(corpus)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("own.py").write_text(OWN_MODELS)
    Path("typo.py").write_text("def model(:")


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    corpus, path = full_corpus(), tmp_path_factory.mktemp("cli") / "texts.csv"
    corpus.meta.assign(body=[" ".join(np.repeat(VOCAB, row)) for row in corpus.counts.toarray()]).to_csv(path)
    return str(path)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"model": "slda", "response": "party"},
        {"model": "dmr", "formula": "party"},
        {"model": "mrf", "graph": "party"},
    ],
    ids=lambda options: options.get("model", "lda"),
)
def test_fit_prints_the_topics_that_the_library_finds(table, options, capsys):
    flags = [f"--{name}={value}" for name, value in options.items()]
    assert main(["fit", table, "--text", "body", "--topics", "4", *flags]) == 0
    options = dict(options)
    fit = tz.fit(getattr(tz.models, options.pop("model", "lda")), tz.read(table, "body"), num_topics=4, **options)
    printed = capsys.readouterr().out
    assert all(" ".join(words) in printed for words in fit.top_words().to_numpy())
    assert ("weights[party[T.b]]" in printed) == ("formula" in options)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", 'Name it with --text. If the first line is not a header, name the columns, as in --columns "label'),
        ("--text bdy", "Did you mean 'body'"),
        ("--text body --model dmr", "needs --formula"),
        ("--text body --formula party", "takes no --formula"),
        ("--text body --model nosuch", "a name from `topiczoo models`"),
        ("--text body --model ldaa", "Did you mean 'lda'?"),
        ("--text body --topics 0", "whole number"),
        ("--text body --draws 10", "Add --method mcmc"),
        ("--text body --method mcmc --chains 0", "chains must be"),
        ("--text body --batch-size 0", "batch_size must be"),
        ("--text body --batch-size 9 --method mcmc", "Only SVI has minibatches"),
        ("--text body --method nuts --topics 50", "Use --method mcmc"),
        ("--text body --vocab own.py", "so --vocab does not apply"),
        ("--text body --quote ab", '--sep and --quote take one character each (or --quote "none")'),
        ("--text body --min-df 0", "--min-df is a number"),
        ("--text body --stop-words absent.txt", "absent.txt"),
        ("--text body --option colour=red", "takes no --option colour="),
        ("--text body --model own.py:one_word_each", "needs --option prior=VALUE"),
        ("--text body --model own.py:brokn", "Did you mean 'broken'"),
        ("--text body --model own.py:broken", "own.py, line 15: NameError: name 'undefined'"),
        ("--text body --model typo.py:model", "(typo.py, line 1)"),
        ("--text body --model absent.py:model", "absent.py"),
    ],
)
def test_an_error_is_one_line(table, flags, message, capsys):
    assert main(["fit", table, *flags.split()]) == 1
    printed = capsys.readouterr()
    (line,) = [line for line in printed.err.splitlines() if not line.startswith(("noise", "Dropped"))]
    assert message in line
    assert not printed.out


def test_a_wrong_argument_is_one_line(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["fit", "t.csv", "--edges", "cites.csv"])
    assert capsys.readouterr().err.count("\n") == 1


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit t.csv --out typo.py", "exists. Choose another name, or replace it with --overwrite."),
        ("fit t.csv --out absent/model.nc", "no folder"),
        ("fit t.csv --checkpoint absent/model.nc", "no folder"),
        ("fit t.csv --out . --overwrite", "is a folder"),
        ("fit t.csv --out ./t.csv --overwrite", "this command reads"),
        ("fit t.csv --checkpoint t.csv", "this command reads"),
        ("fit t.csv --model own.py:broken --out own.py --overwrite", "this command reads"),
        ("fit t.csv --report typo.py", "exists"),
        ("fit t.csv --out same --report same", "reads or writes already"),
        ("report t.csv --out typo.py", "exists"),
        ("infer typo.py t.csv --out x.xlsx", "End its name in .csv"),
        ("infer typo.py t.csv --out x.csv.zip", "End its name in .csv"),
        ("report t.csv --out t.csv --overwrite", "this command reads"),
        ("infer typo.py t.csv --out typo.py --overwrite", "this command reads"),
    ],
)
def test_a_bad_output_path_is_refused_before_anything_is_read(command, message, capsys):
    Path("t.csv").write_text("")
    assert main(command.split()) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("file", "out"),
    [
        *[("c.uci", f"c.uci.{name}") for name in ("vocab", "meta.csv", "g.edges.csv")],
        *[("bundle", f"bundle/{name}") for name in ("counts.mm", "meta.csv")],
        ("texts", "texts/a.txt"),
    ],
)
def test_an_input_that_is_not_named_is_never_replaced(file, out, capsys):
    for path in map(Path, ["c.uci", "bundle/counts.mm", out]):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    assert main(["fit", file, "--out", out, "--overwrite"]) == 1
    assert "this command reads" in capsys.readouterr().err


def test_infer_keeps_the_ids_of_the_fit_or_warns(capsys):
    Path("t.csv").write_text("resp,text\n007,apple pear\n010,plum pear\n")
    Path("other.csv").write_text("who,text\n007,apple\n")
    model = "--model own.py:one_word_each"
    assert main(f"fit t.csv --id resp {model} --option prior=[1.0,1.0,1.0] --out m.nc --no-texts".split()) == 0
    capsys.readouterr()
    for file, first in [("t.csv", "007,"), ("other.csv", "0,")]:
        assert main(f"infer m.nc {file} {model}".split()) == 0
        printed = capsys.readouterr()
        assert printed.out.splitlines()[1].startswith(first)
        assert ("--id" in printed.err) == (file == "other.csv")


def test_a_model_of_ones_own_is_saved_and_infers_the_golden_file(capsys):
    Path("train.txt").write_text("apples and apples\npears of the plum zebra\nplums pear apple\n")
    Path("stop.txt").write_text("and\nof\nthe\n")
    Path("new.csv").write_text("id,text\n007,Apples of plums\n=1+1,pears\nc,unheard\n")
    flags = "--model own.py:one_word_each --option prior=[1.0,1.0,1.0] --stem --stop-words stop.txt --min-df 2"
    assert main(f"fit train.txt {flags} --out model.nc --json --words 1".split()) == 0
    printed = capsys.readouterr()
    assert [topic["words"] for topic in json.loads(printed.out)["topics"]] == [["appl"], ["pear"], ["plum"]]
    assert "1 rare word (zebra)" in printed.err
    assert main(["infer", "model.nc", "new.csv", "--model", "lda"]) == 1
    assert "as it was fitted: --model FILE.py:one_word_each" in capsys.readouterr().err
    infer, golden = "infer model.nc new.csv --model own.py:one_word_each", Path(__file__).with_name("inferred.csv")
    assert main(infer.split()) == 0
    assert capsys.readouterr().out == golden.read_text()
    Path("out.csv").write_text("old")
    assert main(f"{infer} --out out.csv --overwrite --json".split()) == 0
    assert [row["id"] for row in json.loads(capsys.readouterr().out)["documents"]] == ["007", "=1+1", "c"]
    assert Path("out.csv").read_text() == golden.read_text()


def test_infer_predicts_from_counts_with_metadata_beside_them(capsys):
    tz.write(corpus := full_corpus(), "train.uci")
    tz.write(corpus[[5, 3]], "new.mm")
    flags = "--model slda --response rating --topics 4 --out model.nc --checkpoint progress.nc"
    assert main(f"fit train.uci {flags}".split()) == 0
    assert Path("progress.nc").exists()
    capsys.readouterr()
    assert main(["infer", "model.nc", "new.mm"]) == 0
    table, fit = pd.read_csv(io.StringIO(capsys.readouterr().out), index_col="id"), tz.load("model.nc")
    assert (table.index.tolist(), table.columns[-1]) == ([5, 3], "rating_mean")
    expected = np.column_stack([fit.transform(corpus[[5, 3]]), fit.predict(corpus[[5, 3]])])
    np.testing.assert_allclose(table, expected, atol=1e-5)


def test_compare_prints_json_and_fails_if_a_model_does(table, capsys):
    flags = "--text body --model lda --model own.py:broken --topics 4 --repeats 1 --json"
    assert main(["compare", table, *flags.split()]) == 1
    record = json.loads(capsys.readouterr().out)
    assert [(row["model"], row["seed_sd"]) for row in record["table"]] == [("lda", None)]
    assert list(record["errors"]) == ["own.py:broken"]


def test_mcmc_prints_intervals_and_a_diagnosis(table, capsys):
    flags = "--text body --topics 4 --method mcmc --chains 2 --warmup 10 --draws 10 --start apart"
    assert main(["fit", table, *flags.split()]) == 0
    printed = capsys.readouterr().out
    assert all(part in printed for part in ["2 chain(s) of 10 draws", "started apart", "alpha[3]", "Do not rely"])
    assert main(["fit", table, *flags.split(), "--json"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert "alpha[3]" in [row["parameter"] for row in record["intervals"]]
    assert record["problems"]


def test_compare_gives_each_option_to_the_models_that_take_it(table, capsys):
    flags = "--text body --models lda,slda --response rating --topics 2 4 --repeats 1 --by-time year"
    assert main(["compare", table, *flags.split()]) == 0
    printed = capsys.readouterr().out
    assert all(part in printed for part in ["latest documents by 'year'", "rating_r2", "(4 topics) leads"])


def test_models_lists_the_catalogue(capsys):
    assert main(["models"]) == 0
    rows = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert list(rows) == tz.models.__all__
    assert rows["lda"].startswith("Latent Dirichlet allocation")


def test_a_models_own_number_of_topics_holds_unless_one_is_given(table, capsys):
    def printed(command):
        assert main([*command.split(), "--text", "body", "--json", "--", table]) == 0
        return json.loads(capsys.readouterr().out)

    assert len(printed("fit --model own.py:chosen")["topics"]) == 3
    assert len(printed("fit --model own.py:three --topics 4")["topics"]) == 4
    assert len(printed("fit --alpha 0.1 --eta 0.05")["topics"]) == 20
    assert not printed("compare --models own.py:chosen --repeats 1")["errors"]


def test_help_imports_nothing_heavy():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "topiczoo", "--help"], capture_output=True, text=True
    )
    assert "demo" in run.stdout
    assert "numpy" not in run.stderr


@pytest.mark.slow
def test_the_demo_scores_all_five_models(capsys):
    assert main(["demo"]) == 0
    *lines, _, last = capsys.readouterr().out.splitlines()
    assert last.endswith(Path("topiczoo-demo.html").resolve(strict=True).as_uri())
    rows = [line.split() for line in lines[-5:]]
    assert {row[0] for row in rows} == {"lda", "plsi", "slda", "dmr", "mrf"}
    assert all(1000 < float(row[1]) < 2500 for row in rows)
