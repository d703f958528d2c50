"""The command line. Heavy imports wait until the arguments are known to be good."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import topiczoo as tz

_MODEL_OPTIONS = ("response", "family", "formula", "graph", "distance", "strength", "alpha", "eta")
_SAMPLER_OPTIONS = ("chains", "warmup", "draws", "thin", "start")


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: print(f"topiczoo: warning: {message}", file=sys.stderr)
        try:
            options.run(options)
        except (ValueError, OSError, FloatingPointError, LookupError) as error:
            print(f"topiczoo: error: {error}", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="topiczoo", description="Fit topic models to text.")
    parser.add_argument("--version", action="version", version=tz.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    demo = commands.add_parser("demo", help="fit five models to the State of the Union addresses")
    demo.set_defaults(run=_demo)
    fit = commands.add_parser("fit", help="fit a model to the texts in a CSV file, and print its topics")
    fit.set_defaults(run=_fit)
    fit.add_argument("file", metavar="FILE", help="a CSV or TSV file with a header, one document in each row")
    fit.add_argument("--model", default="lda", help="lda (the default), plsi, slda, dmr or mrf")
    for command in (demo, fit):
        command.add_argument("--topics", type=int, default=20, metavar="K", help="number of topics (default: 20)")
        command.add_argument("--seed", type=int, default=0, help="same seed, same result (default: 0)")
    fit.add_argument("--words", type=int, default=10, metavar="N", help="words shown for each topic (default: 10)")
    reading = fit.add_argument_group("reading the file")
    reading.add_argument("--text", metavar="COLUMN", help="the column of texts (default: 'text')")
    reading.add_argument("--sep", help="the separator (default: comma, semicolon or tab, from the header)")
    reading.add_argument("--encoding", default="utf-8-sig", help="default: UTF-8")
    reading.add_argument("--min-df", type=int, metavar="N", help="keep words in at least N documents")
    reading.add_argument("--max-df", type=float, metavar="SHARE", help="keep words in at most this share of documents")
    method = fit.add_argument_group("inference")
    choices = ["svi", "mcmc", "nuts"]
    method.add_argument("--method", choices=choices, default="svi", help="mcmc adds intervals and diagnostics")
    for name, default in [("chains", 4), ("warmup", 500), ("draws", 500), ("thin", 1)]:
        method.add_argument(f"--{name}", type=int, metavar="N", help=f"mcmc and nuts: default {default}")
    method.add_argument("--start", choices=["fit", "apart"], help="start chains at one SVI fit (default), or apart")
    model = fit.add_argument_group("options of the model")
    model.add_argument("--response", metavar="COLUMN", help="slda: the column to predict")
    model.add_argument("--family", help="slda: normal, binary, categorical or count (default: from the values)")
    model.add_argument("--formula", help="dmr: for example 'party + bs(year, df=5)'")
    model.add_argument("--graph", metavar="COLUMN", action="append", help="mrf: link documents with the same value")
    model.add_argument("--distance", help="mrf: default squared_hellinger")
    model.add_argument("--strength", type=float, help="mrf: default tuned")
    for prior, site in [("--alpha", "documents"), ("--eta", "topics")]:
        model.add_argument(prior, type=_concentration, help=f"prior on {site}: a number, symmetric or asymmetric")
    return parser


def _concentration(text: str) -> str | float:
    return text if text.isalpha() else float(text)


def _demo(options: argparse.Namespace) -> None:
    from .demo import run_demo

    run_demo(options.topics, options.seed)


def _fit(options: argparse.Namespace) -> None:
    if options.model not in tz.models.__all__:
        raise ValueError(f"--model must be one of {', '.join(tz.models.__all__)}, not {options.model!r}.")
    if options.words < 1:
        raise ValueError(f"--words must be 1 or more, not {options.words}.")
    model = getattr(tz.models, options.model)
    given = {name: getattr(options, name) for name in _MODEL_OPTIONS if getattr(options, name) is not None}
    _check_options(model, given)
    settings = {name: getattr(options, name) for name in _SAMPLER_OPTIONS if getattr(options, name) is not None}
    if settings and options.method == "svi":
        raise ValueError(f"--{next(iter(settings))} is a setting of the samplers. Add --method mcmc, or leave it out.")
    method = getattr(tz, options.method.upper())(**settings)
    reading = {name: getattr(options, name) for name in ("sep", "encoding", "min_df", "max_df")}
    corpus = tz.read(options.file, options.text, **reading)
    with warnings.catch_warnings():
        if options.method != "svi":
            warnings.simplefilter("ignore", tz.ConvergenceWarning)  # the diagnosis says the same
        fit = tz.fit(model, corpus, num_topics=options.topics, method=method, seed=options.seed, **given)
        print(fit.summary(words=options.words))
        if options.method != "svi":
            print(f"\n90% intervals\n{fit.intervals().to_string(float_format='{:.4g}'.format)}\n\n{fit.diagnose()}")


def _check_options(model: Any, given: dict[str, Any]) -> None:
    import inspect

    parameters = inspect.signature(model).parameters
    for name in _MODEL_OPTIONS:
        if name in given and name not in parameters:
            raise ValueError(f"--model {model.__name__} takes no --{name}. Choose a model that does, or leave it out.")
        if name not in given and name in parameters and parameters[name].default is inspect.Parameter.empty:
            raise ValueError(f"--model {model.__name__} needs --{name}.")
