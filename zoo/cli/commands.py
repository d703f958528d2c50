"""What each command does. It returns its standard output, and a message if it failed in part."""

import inspect
import json
import sys
import warnings
from argparse import Namespace
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pandas as pd

import topiczoo as tz
from topiczoo.destinations import require_writable
from topiczoo.inference import team
from topiczoo.readers.files import read_text
from topiczoo.readers.reading import implied_files
from topiczoo.readers.spreadsheets import as_csv, separator_for, write_table

from .arguments import DEFAULT_TOPICS, PROCESSES, READING, REPORT, SAMPLER, SPLITS, TEXT, given
from .model_choice import model_file, model_function, models_with_options, takes

Outcome = tuple[str, str | None]

_DECIMALS = 6  # all that single precision holds


def demo(options: Namespace) -> Outcome:
    from ..demo import run_demo

    run_demo(options.topics, options.seed)
    return "", None


def models(options: Namespace) -> Outcome:
    width = max(map(len, tz.models.__all__))
    about = {name: (inspect.getdoc(model_function(name)) or "").partition("\n")[0] for name in tz.models.__all__}
    return "".join(f"{name:{width}}  {line}\n" for name, line in about.items()), None


def fit(options: Namespace) -> Outcome:
    if options.words < 1:
        raise ValueError(f"--words must be 1 or more, not {options.words}.")
    writes = _process_number(options) == 0
    with team.together() if options.distributed else nullcontext():  # the others are told why process 0 stops
        if writes:
            _require_destinations(options)
    model, sampled = models_with_options([options.model], options)[options.model], options.method != "svi"
    settings = {"method": _method(options), "seed": options.seed, "checkpoint": options.checkpoint}
    if takes(model, "num_topics"):
        settings["num_topics"] = DEFAULT_TOPICS if options.topics is None else options.topics
    corpus = _corpus(options)
    if corpus.dropped:
        print(corpus.dropped, file=sys.stderr)
    if sampled:
        warnings.simplefilter("ignore", tz.ConvergenceWarning)  # the diagnosis says the same
    result = tz.fit(model.func, corpus, **settings, **model.keywords)
    if not writes:
        return "", None
    if options.out:
        result.save(options.out, options.overwrite, options.texts)
    if options.report:
        result.report(options.report, options.overwrite, options.texts, title=Path(options.file).name)
    if options.json:
        return _json(_fit_record(result, options)), None
    parts = [result.summary(words=options.words)]
    if sampled:
        intervals = result.intervals().to_string(float_format="{:.4g}".format)
        parts += [f"90% intervals\n{intervals}", str(result.diagnose())]
    return "\n\n".join(parts) + "\n", None


def compare(options: Namespace) -> Outcome:
    models = models_with_options([name for names in options.models or ["lda"] for name in names.split(",")], options)
    if options.tokens is not None and options.tokens.is_integer():
        options.tokens = int(options.tokens)
    split = next((getattr(tz.splits, kind)(value) for kind, value in given(options, SPLITS).items()), None)
    settings = {"repeats": options.repeats, "method": _method(options), "split": split, "seed": options.seed}
    topics = options.topics or [DEFAULT_TOPICS]
    result = tz.compare(models, _corpus(options), topics if len(topics) > 1 else topics[0], **settings)
    failure = f"{len(result.errors)} model(s) failed, and are not in the table." if result.errors else None
    if not options.json:
        return f"{result}\n", failure
    errors = {str(key): str(error) for key, error in result.errors.items()}
    record = {"table": _records(result.table), "decisive": result.decisive, "verdict": result.verdict}
    return _json({**record, "errors": errors}), failure


def infer(options: Namespace) -> Outcome:
    _require_destinations(options)
    if options.out:
        separator_for(Path(options.out))
    result = _loaded(options)
    new = _corpus(options, like=result.corpus)
    if result.corpus.has_ids and not new.has_ids:
        warnings.warn(
            f"The fit's documents have ids, but those of {options.file} get row numbers. Name their column with --id.",
            stacklevel=1,
        )
    doc_topic = result.transform(new)
    if unknown := doc_topic.attrs["unknown_tokens"]:
        print(f"{unknown:,} of {new.lengths.sum():,} tokens are not in the fit's vocabulary.", file=sys.stderr)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # transform has given them
        predictions = [result.predict(new, name).add_prefix(f"{name}_") for name in result.responses]
    shares = pd.DataFrame(doc_topic.to_numpy(), new.ids).add_prefix("topic_")
    table = pd.concat([shares, *predictions], axis=1).rename_axis("id")
    table = table.astype(dict.fromkeys(table.select_dtypes("float32"), float)).round(_DECIMALS)
    if options.out:
        write_table(table, options.out, overwrite=options.overwrite)
    if options.json:
        return _json({"documents": _records(table), "unknown_tokens": unknown}), None
    return "" if options.out else as_csv(table), None


def report(options: Namespace) -> Outcome:
    _require_destinations(options)
    _loaded(options).report(options.out, options.overwrite, options.texts, **given(options, REPORT))
    return "", None


def _process_number(options: Namespace) -> int:
    """Joins the other processes, if there are to be any."""
    if not options.distributed:
        if flags := given(options, PROCESSES):
            raise ValueError(f"--{next(iter(flags)).replace('_', '-')} has no effect without --distributed.")
        return 0
    if options.method != "svi":
        raise ValueError(f"Only SVI is distributed. Leave out --distributed or --method {options.method}.")
    return tz.connect(options.coordinator, options.processes, options.process_id, options.address)


def store(options: Namespace) -> Outcome:
    corpus = tz.store(options.file, options.folder, overwrite=options.overwrite, **_reading_settings(options))
    print(corpus.dropped, file=sys.stderr)
    return f"{corpus}\n", None


def _loaded(options: Namespace) -> tz.Fit:
    return tz.load(options.fit, options.model and model_function(options.model), formulas=options.formula or ())


def _require_destinations(options: Namespace) -> None:
    """Before any work: an output must be writable, and must be no other file of this command."""
    inputs = given(options, ("file", "fit", "vocab", "meta", "stop_words")).values()
    taken = [*inputs, *dict(getattr(options, "edges", ())).values(), model_file(options.model or "")]
    outputs = given(options, ("checkpoint", "out", "report"))
    if "file" in options and any(_resolved(path).is_file() for path in outputs.values()):
        taken += implied_files(Path(options.file).expanduser(), options.format)
    for name, path in outputs.items():
        if _resolved(path) in map(_resolved, filter(None, taken)):
            raise ValueError(
                f"--{name} {path} is a file that this command reads or writes already. Choose another name."
            )
        require_writable(path, options.overwrite or name == "checkpoint")
        taken.append(path)


def _resolved(path: str | Path) -> Path:
    return Path(path).expanduser().resolve()


def _corpus(options: Namespace, like: tz.Corpus | None = None) -> tz.Corpus:
    settings = _reading_settings(options)
    return tz.read(options.file, graphs=dict(options.edges), transpose=options.transpose, like=like, **settings)


def _reading_settings(options: Namespace) -> dict[str, Any]:
    settings = given(options, (*READING, *TEXT))
    if (stop_words := settings.get("stop_words")) == "none":
        settings["stop_words"] = None
    elif stop_words and (set(stop_words) & set("./") or _resolved(stop_words).is_file()):
        settings["stop_words"] = read_text(_resolved(stop_words), "utf-8-sig").split()
    return settings


def _method(options: Namespace) -> Any:
    settings = given(options, SAMPLER)
    if settings and options.method == "svi":
        raise ValueError(f"--{next(iter(settings))} is a setting of the samplers. Add --method mcmc, or leave it out.")
    if batching := given(options, ["batch_size"]):
        if options.method != "svi":
            raise ValueError(f"Only SVI has minibatches. Leave out --batch-size or --method {options.method}.")
        settings |= batching
    if getattr(options, "distributed", False):
        settings["distributed"] = True
    return getattr(tz, options.method.upper())(**settings)


def _fit_record(result: tz.Fit, options: Namespace) -> dict[str, Any]:
    corpus, words = result.corpus, result.top_words(options.words).to_numpy().tolist()
    topics = pd.DataFrame({"share": result.topic_sizes, "words": words})
    record = {
        **{name: getattr(options, name) for name in ("model", "method", "seed", "out", "report")},
        "corpus": {"documents": corpus.num_docs, "words": corpus.num_words, "tokens": int(corpus.lengths.sum())},
        "converged": bool(result.converged),
        "topics": _records(topics.rename_axis("topic")),
    }
    if options.method != "svi":
        intervals = result.intervals().rename_axis("parameter")
        record |= {"intervals": _records(intervals), "problems": result.diagnose().problems}
    return record


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return json.loads(table.reset_index().to_json(orient="records", date_format="iso"))  # NaN becomes null


def _json(record: dict[str, Any]) -> str:
    return json.dumps(record) + "\n"
