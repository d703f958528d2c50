"""The commands and their options. An option that is not given is None, and the library's default holds."""

import argparse
import json
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import topiczoo as tz

READING = ("text", "format", "id", "vocab", "meta", "columns", "sep", "quote", "decimal", "sheet", "encoding")
TEXT = ("language", "stop_words", "stem", "phrases", "min_df", "max_df")
SAMPLER = ("chains", "warmup", "draws", "thin", "start")
MODEL = ("response", "family", "formula", "graph", "distance", "strength", "alpha", "eta")
SPLITS = ("folds", "by_group", "by_time", "tokens")
REPORT = ("title", "checks", "time", "groups", "sep", "label")
PROCESSES = ("coordinator", "processes", "process_id", "address")
DEFAULT_TOPICS = 20

_MODELS = "a name from `topiczoo models`, or your own as FILE.py:FUNCTION"
_TOPICS = f"(default: the model's own, or else {DEFAULT_TOPICS})"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"topiczoo: error: {message}. See {self.prog} --help.\n")


def given(options: argparse.Namespace, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names if getattr(options, name, None) is not None}


def parser() -> argparse.ArgumentParser:
    root = _Parser(prog="topiczoo", description="Fit topic models to text.")
    root.add_argument("--version", action="version", version=tz.__version__)
    commands = root.add_subparsers(required=True, metavar="COMMAND", dest="command")
    demo = commands.add_parser("demo", help="fit five models to the State of the Union addresses")
    fit = commands.add_parser("fit", help="fit a model to the documents in a file, and print its topics")
    compare = commands.add_parser("compare", help="compare models and numbers of topics on held-out likelihood")
    infer = commands.add_parser("infer", help="the topics of new documents under a saved fit, as CSV")
    report = commands.add_parser("report", help="write a saved fit as one HTML file, to browse offline")
    store = commands.add_parser("store", help="count a file too large for memory into a folder, which `fit` reads")
    models = commands.add_parser("models", help="list the built-in models")
    demo.add_argument("--topics", type=int, default=DEFAULT_TOPICS, metavar="K", help="default: %(default)s")
    _add_fit_options(fit)
    _add_compare_options(compare)
    _add_store_options(store)
    for command in (infer, report):
        add = command.add_argument
        add("fit", metavar="FIT", help="a file from `topiczoo fit --out`")
        add("--model", metavar="FILE.py:FUNCTION", help="the model again, if it is your own")
        add("--formula", help="the fit's formula again, if it calls functions that a saved one may not")
    _add_report_options(report)
    infer.add_argument(
        "--out", metavar="PATH", help="write a .csv or .tsv file, perhaps .gz (default: standard output)"
    )
    for command in (fit, infer, report):
        command.add_argument("--overwrite", action="store_true", help="replace an output file that exists")
    for command in (fit, report):
        command.add_argument("--no-texts", dest="texts", action="store_false", help="write no text of the documents")
    for command in (demo, fit, compare):
        command.add_argument("--seed", type=int, default=0, help="same seed, same result (default: 0)")
    for command in (fit, compare, infer):
        command.add_argument("--json", action="store_true", help="print only JSON on standard output")
        _add_reading_options(command)
    for command in (fit, compare):
        _add_text_options(command)
        _add_model_options(command)
    for command in (demo, fit, compare, infer, report, store, models):
        command.add_argument("--traceback", action="store_true", help="show where an error comes from")
    return root


def _add_fit_options(fit: argparse.ArgumentParser) -> None:
    fit.add_argument("--model", default="lda", help=f"{_MODELS} (default: lda)")
    fit.add_argument("--topics", type=int, metavar="K", help=f"number of topics {_TOPICS}")
    fit.add_argument("--words", type=int, default=10, metavar="N", help="words shown for each topic (default: 10)")
    fit.add_argument("--out", metavar="PATH", help="save the fit, as netCDF")
    fit.add_argument("--report", metavar="PATH", help="write an HTML report; `topiczoo report` has more options")
    fit.add_argument("--batch-size", type=int, metavar="N", help="documents in a minibatch (default: by corpus size)")
    fit.add_argument("--checkpoint", metavar="PATH", help="save progress here; the same command resumes from it")
    add = fit.add_argument_group("several processes (default: from Slurm or Open MPI)").add_argument
    add("--distributed", action="store_true", help="share the fit with other processes; only process 0 writes")
    add("--coordinator", metavar="HOST:PORT", help="where process 0 listens")
    add("--processes", type=int, metavar="N", help="how many there are")
    add("--process-id", type=int, metavar="I", help="this one's number, from 0")
    add("--address", help="the address of this machine to listen on (default: that of its name)")


def _add_report_options(report: argparse.ArgumentParser) -> None:
    add = report.add_argument
    add("--out", metavar="PATH", required=True, help="the HTML file. It holds the documents' text, unless --no-texts")
    add("--title", help="the page's heading")
    add("--checks", action=argparse.BooleanOptionalAction, help="run predictive checks (default: if the fit is small)")
    add = report.add_argument_group("metadata (default: chosen from the columns' values)").add_argument
    add("--time", type=_column_or_none, metavar="COLUMN|none", help="numbers or dates, for the trends")
    add("--groups", nargs="*", metavar="COLUMN", help="authors or other groups; name no column for none")
    add("--sep", help="what separates several groups in one cell (default: ;)")
    add("--label", metavar="COLUMN", help="the documents' titles")


def _add_compare_options(compare: argparse.ArgumentParser) -> None:
    compare.add_argument("--models", "--model", nargs="+", action="extend", metavar="MODEL", help=f"each {_MODELS}")
    compare.add_argument("--topics", type=int, nargs="+", metavar="K", help=f"one or more {_TOPICS}")
    compare.add_argument("--repeats", type=int, default=3, metavar="N", help="seeds for each model (default: 3)")
    group = compare.add_argument_group("what to hold out (default: a fifth of the documents)")
    split = group.add_mutually_exclusive_group()
    split.add_argument("--folds", type=int, metavar="N", help="every document once, in N folds")
    split.add_argument("--by-group", metavar="COLUMN", help="folds that keep each value's documents together")
    split.add_argument("--by-time", metavar="COLUMN", help="the latest documents")
    split.add_argument("--tokens", type=float, metavar="AMOUNT", help="a share or a number of each document's tokens")


def _add_store_options(store: argparse.ArgumentParser) -> None:
    store.add_argument("file", metavar="INPUT", help="a table of texts, or a text on each line")
    store.add_argument("folder", metavar="FOLDER", help="where the corpus goes")
    store.add_argument("--overwrite", action="store_true", help="replace a stored corpus that exists")
    add = store.add_argument_group("reading the file").add_argument
    _add_table_options(add, "csv, tsv, parquet, jsonl or lines")
    add("--encoding", help="default: UTF-8")
    _add_text_options(store, phrases=False)


def _add_table_options(add: Callable[..., Any], formats: str) -> None:
    add("--format", help=f"{formats} (default: from the name)")
    add("--text", metavar="COLUMN", help="the column of texts (default: 'text')")
    add("--id", metavar="COLUMN", help="the column of ids (default: 'doc_id' or 'id', if it has no repeats)")
    add("--columns", metavar="A,B", help="the names of the columns, for a table without a header")
    add("--sep", help="the separator (default: comma, semicolon or tab, from the first rows)")
    add("--quote", metavar="MARK", help='the quotation mark, or none (default: ")')
    add("--decimal", metavar="MARK", help="the decimal mark, point or comma (default: from the numbers)")


def _add_reading_options(command: argparse.ArgumentParser) -> None:
    sources = "a table, a folder of texts, a text on each line, counts, or a folder from `topiczoo store`"
    command.add_argument("file", metavar="FILE", help=sources)
    add = command.add_argument_group("reading the file").add_argument
    formats = "csv, tsv, excel, parquet, jsonl, lines, folder, mm, uci, ldac, svmlight, mallet, npz or mat"
    _add_table_options(add, formats)
    add("--sheet", metavar="NAME", help="the sheet of a workbook (default: the first)")
    add("--encoding", help="of FILE, and of its metadata, edges and vocabulary (default: UTF-8)")
    add("--vocab", metavar="PATH", help="counts: a word on each line (default: FILE.vocab)")
    add("--transpose", action="store_true", help="counts: swap documents and words")
    add("--meta", metavar="PATH", help="a table of metadata, joined by id")
    add("--edges", type=_pair, action="append", default=[], metavar="NAME=PATH", help="a graph: source, target, weight")


def _add_text_options(command: argparse.ArgumentParser, phrases: bool = True) -> None:
    add = command.add_argument_group("from text to words").add_argument
    add("--language", help="a name or ISO code, for stop words, stems and Chinese segmentation (default: english)")
    add("--stop-words", metavar="LANGUAGE|FILE|none", help="default: those of --language")
    add("--stem", action="store_true", default=None, help="reduce words to their stems")
    if phrases:
        add("--phrases", action="store_true", default=None, help="join words that often come together")
    add("--min-df", type=int, metavar="N", help="keep words in at least N documents")
    add("--max-df", type=float, metavar="SHARE", help="keep words in at most this share of documents")


def _add_model_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("inference").add_argument
    add("--method", choices=["svi", "mcmc", "nuts"], default="svi", help="mcmc gives intervals")
    for name, default in [("chains", 4), ("warmup", 500), ("draws", 500), ("thin", 1)]:
        add(f"--{name}", type=int, metavar="N", help=f"mcmc and nuts: default {default}")
    add("--start", choices=["fit", "apart"], help="start chains at one SVI fit (default), or apart")
    add = command.add_argument_group("options of the models").add_argument
    add("--response", metavar="COLUMN", help="the column that a supervised model predicts")
    add("--family", help="of the response: normal, binary, categorical or count (default: from the values)")
    add("--formula", help="the covariates, for example 'party + bs(year, df=5)'")
    add("--graph", metavar="NAME", action="append", help="a graph, or a column whose equal values link documents")
    add("--distance", help="between linked documents (default: squared_hellinger)")
    add("--strength", type=float, help="of the links (default: tuned)")
    for prior, site in [("--alpha", "documents"), ("--eta", "topics")]:
        add(prior, type=concentration, help=f"prior on {site}: a number, symmetric or asymmetric")
    add("--option", type=_option, action="append", default=[], metavar="NAME=VALUE", help="any other; JSON or a string")


def concentration(text: str) -> str | float:  # argparse shows this name in its error
    return text if text.isalpha() else float(text)


def _column_or_none(text: str) -> str | bool:
    return text != "none" and text


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"expected a name, '=' and a value, not {text!r}")
    return name, value


def _option(text: str) -> tuple[str, Any]:
    name, value = _pair(text)
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value
