import subprocess
import sys

import numpy as np
import pytest
from planted import VOCAB, full_corpus

import topiczoo as tz
from topiczoo.cli import main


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
        ("", "which column holds the text"),
        ("--text bdy", "Did you mean 'body'"),
        ("--text body --model dmr", "needs --formula"),
        ("--text body --formula party", "takes no --formula"),
        ("--text body --model nmf", "must be one of"),
        ("--text body --topics 0", "whole number"),
        ("--text body --draws 10", "Add --method mcmc"),
        ("--text body --method mcmc --chains 0", "chains must be"),
        ("--text body --method nuts --topics 50", "Use tz.MCMC"),
    ],
)
def test_an_error_is_one_line(table, flags, message, capsys):
    assert main(["fit", table, *flags.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_mcmc_prints_intervals_and_a_diagnosis(table, capsys):
    flags = "--text body --topics 4 --method mcmc --chains 2 --warmup 10 --draws 10 --start apart"
    assert main(["fit", table, *flags.split()]) == 0
    printed = capsys.readouterr().out
    assert all(part in printed for part in ["2 chain(s) of 10 draws", "started apart", "alpha[3]", "Do not rely"])


def test_compare_gives_each_option_to_the_models_that_take_it(table, capsys):
    flags = "--text body --models lda,slda --response rating --topics 2 4 --repeats 1 --by-time year"
    assert main(["compare", table, *flags.split()]) == 0
    printed = capsys.readouterr().out
    assert all(part in printed for part in ["latest documents by 'year'", "rating_r2", "(4 topics) leads"])


def test_help_imports_nothing_heavy():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "topiczoo", "--help"], capture_output=True, text=True
    )
    assert "demo" in run.stdout
    assert "numpy" not in run.stderr


@pytest.mark.slow
def test_the_demo_scores_all_five_models(capsys):
    assert main(["demo"]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[-5:]]
    assert {row[0] for row in rows} == {"lda", "plsi", "slda", "dmr", "mrf"}
    assert all(1000 < float(row[1]) < 2500 for row in rows)
