"""The command line. Heavy imports wait until the arguments are known to be good."""

import argparse
import inspect
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import topiczoo as tz

_MODEL_OPTIONS = ("response", "family", "formula", "graph", "distance", "strength", "alpha", "eta")
_SAMPLER_OPTIONS = ("chains", "warmup", "draws", "thin", "start")
_MODELS = "lda, plsi, slda, dmr or mrf"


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
    fit = commands.add_parser("fit", help="fit a model to the texts in a CSV file, and print its topics")
    compare = commands.add_parser("compare", help="compare models and numbers of topics on held-out likelihood")
    for command, run in [(demo, _demo), (fit, _fit), (compare, _compare)]:
        command.set_defaults(run=run)
        command.add_argument("--seed", type=int, default=0, help="same seed, same result (default: 0)")
    for command in (demo, fit):
        command.add_argument("--topics", type=int, default=20, metavar="K", help="number of topics (default: 20)")
    fit.add_argument("--model", default="lda", help=f"{_MODELS} (default: lda)")
    fit.add_argument("--words", type=int, default=10, metavar="N", help="words shown for each topic (default: 10)")
    compare.add_argument("--models", "--model", nargs="+", default=["lda"], metavar="MODEL", help=f"any of {_MODELS}")
    compare.add_argument("--topics", type=int, nargs="+", default=[20], metavar="K", help="one or more (default: 20)")
    compare.add_argument("--repeats", type=int, default=3, metavar="N", help="seeds for each model (default: 3)")
    split = compare.add_argument_group(
        "what to hold out (default: a fifth of the documents)"
    ).add_mutually_exclusive_group()
    split.add_argument("--folds", type=int, metavar="N", help="every document once, in N folds")
    split.add_argument("--by-group", metavar="COLUMN", help="folds that keep each value's documents together")
    split.add_argument("--by-time", metavar="COLUMN", help="the latest documents")
    split.add_argument("--tokens", type=float, metavar="AMOUNT", help="a share or a number of each document's tokens")
    for command in (fit, compare):
        _add_shared_options(command)
    return parser


def _add_shared_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("file", metavar="FILE", help="a CSV or TSV file with a header, one document in each row")
    reading = command.add_argument_group("reading the file")
    reading.add_argument("--text", metavar="COLUMN", help="the column of texts (default: 'text')")
    reading.add_argument("--sep", help="the separator (default: comma, semicolon or tab, from the header)")
    reading.add_argument("--encoding", default="utf-8-sig", help="default: UTF-8")
    reading.add_argument("--min-df", type=int, metavar="N", help="keep words in at least N documents")
    reading.add_argument("--max-df", type=float, metavar="SHARE", help="keep words in at most this share of documents")
    method = command.add_argument_group("inference")
    method.add_argument("--method", choices=["svi", "mcmc", "nuts"], default="svi", help="mcmc gives intervals")
    for name, default in [("chains", 4), ("warmup", 500), ("draws", 500), ("thin", 1)]:
        method.add_argument(f"--{name}", type=int, metavar="N", help=f"mcmc and nuts: default {default}")
    method.add_argument("--start", choices=["fit", "apart"], help="start chains at one SVI fit (default), or apart")
    model = command.add_argument_group("options of the models")
    model.add_argument("--response", metavar="COLUMN", help="slda: the column to predict")
    model.add_argument("--family", help="slda: normal, binary, categorical or count (default: from the values)")
    model.add_argument("--formula", help="dmr: for example 'party + bs(year, df=5)'")
    model.add_argument("--graph", metavar="COLUMN", action="append", help="mrf: link documents with the same value")
    model.add_argument("--distance", help="mrf: default squared_hellinger")
    model.add_argument("--strength", type=float, help="mrf: default tuned")
    for prior, site in [("--alpha", "documents"), ("--eta", "topics")]:
        model.add_argument(prior, type=_concentration, help=f"prior on {site}: a number, symmetric or asymmetric")


def _concentration(text: str) -> str | float:
    return text if text.isalpha() else float(text)


def _demo(options: argparse.Namespace) -> None:
    from .demo import run_demo

    run_demo(options.topics, options.seed)


def _fit(options: argparse.Namespace) -> None:
    if options.words < 1:
        raise ValueError(f"--words must be 1 or more, not {options.words}.")
    model, method = _models([options.model], options)[options.model], _method(options)
    with warnings.catch_warnings():
        if options.method != "svi":
            warnings.simplefilter("ignore", tz.ConvergenceWarning)  # the diagnosis says the same
        settings = {"num_topics": options.topics, "method": method, "seed": options.seed}
        fit = tz.fit(model.func, _corpus(options), **settings, **model.keywords)
        print(fit.summary(words=options.words))
        if options.method != "svi":
            print(f"\n90% intervals\n{fit.intervals().to_string(float_format='{:.4g}'.format)}\n\n{fit.diagnose()}")


def _compare(options: argparse.Namespace) -> None:
    models = _models([name for names in options.models for name in names.split(",")], options)
    if options.tokens is not None and options.tokens.is_integer():
        options.tokens = int(options.tokens)
    kinds = _given(options, ("folds", "by_group", "by_time", "tokens"))
    split = next((getattr(tz.splits, kind)(value) for kind, value in kinds.items()), None)
    settings = {"repeats": options.repeats, "method": _method(options), "split": split, "seed": options.seed}
    topics = options.topics if len(options.topics) > 1 else options.topics[0]
    print(comparison := tz.compare(models, _corpus(options), topics, **settings))
    if comparison.errors:
        raise ValueError(f"{len(comparison.errors)} model(s) failed, and are not in the table.")


def _corpus(options: argparse.Namespace) -> Any:
    reading = {name: getattr(options, name) for name in ("sep", "encoding", "min_df", "max_df")}
    return tz.read(options.file, options.text, **reading)


def _method(options: argparse.Namespace) -> Any:
    settings = _given(options, _SAMPLER_OPTIONS)
    if settings and options.method == "svi":
        raise ValueError(f"--{next(iter(settings))} is a setting of the samplers. Add --method mcmc, or leave it out.")
    return getattr(tz, options.method.upper())(**settings)


def _models(names: list[str], options: argparse.Namespace) -> dict[str, partial[Any]]:
    """Each option goes to the models that take it."""
    given, models = _given(options, _MODEL_OPTIONS), {}
    for name in names:
        if name not in tz.models.__all__:
            raise ValueError(f"--model must be one of {', '.join(tz.models.__all__)}, not {name!r}.")
        parameters = inspect.signature(model := getattr(tz.models, name)).parameters
        for option in parameters.keys() & set(_MODEL_OPTIONS) - given.keys():
            if parameters[option].default is inspect.Parameter.empty:
                raise ValueError(f"--model {name} needs --{option}.")
        models[name] = partial(model, **{option: given[option] for option in given if option in parameters})
    for option in given:
        if not any(option in model.keywords for model in models.values()):
            raise ValueError(
                f"--model {' '.join(names)} takes no --{option}. Choose a model that does, or leave it out."
            )
    return models


def _given(options: argparse.Namespace, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names if getattr(options, name) is not None}
