"""A model function in a file: a built-in one by name, and the user's own by what it computes."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

from topiczoo import models
from topiczoo.inference.signature import difference, signature
from topiczoo.inference.sites import Model, layers
from topiczoo.models.corpus import Corpus
from topiczoo.models.formula_rules import restricted

from ..summaries import model_name
from .values import can_save

Function = Callable[..., Any]


@dataclass
class _Restricted:
    """A model whose options and metadata come from a file, and so may hold any formula."""

    func: Function
    formulas: Collection[str]

    def __call__(self, corpus: Corpus, **options: Any) -> Any:
        with restricted(but=self.formulas):
            return self.func(corpus, **options)


class Absent:
    """Stands for a model of the user's own that was not passed in again."""

    absent = True

    def __init__(self, record: dict[str, Any]) -> None:
        self.record, self.__name__ = record, record["name"]

    def __call__(self, *_: Any, **__: Any) -> None:
        raise ValueError(f"This needs the model function, and code is never saved. {_remedy(self.record)}")


def describe(model: Model) -> dict[str, Any]:
    if isinstance(model.function, Absent):
        return model.function.record
    function, saved, missing = split_options(model)
    name = model_name(function)
    built_in = name in models.__all__ and getattr(models, name) is function
    record = {"name": name, "built_in": built_in, "options": saved, "missing": missing}
    return record | {"signature": signature(model) if missing or not built_in else None}


def split_options(model: Model) -> tuple[Function, dict[str, Any], list[str]]:
    """The bare function, the options that can be saved, and the names of those that cannot."""
    function, options = _unwrapped(model.function, model.options)
    saved = {name: value for name, value in options.items() if can_save(value)}
    return function, saved, sorted(options.keys() - saved.keys())


def rebuild(record: dict[str, Any], corpus: Corpus, given: Function | None, formulas: Collection[str]) -> Model:
    def bound(function: Function) -> Model:
        function, own = _unwrapped(function, {})
        if not own.keys() >= set(record["missing"]):
            raise ValueError(f"The fit had options that could not be saved. {_remedy(record)}")
        return Model(_Restricted(function, formulas), corpus, record["options"] | own)

    if record["signature"] is None and record["name"] not in models.__all__:
        raise ValueError(f"This topiczoo has no model named {record['name']!r}. Upgrade it.")
    saved = bound(getattr(models, record["name"])) if record["signature"] is None else None
    if given is None:
        return saved or Model(Absent(record), corpus, record["options"])
    model = bound(given)
    try:
        site = difference(signature(saved) if saved else record["signature"], signature(model))
    except TypeError as error:
        raise ValueError(f"That model fails with the saved options ({error}). {_remedy(record)}") from error
    if site:
        raise ValueError(f"That is not the model that was fitted: it differs at {site!r}. {_remedy(record)}")
    return model


def _unwrapped(wrapped: Function, options: dict[str, Any]) -> tuple[Function, dict[str, Any]]:
    def sets_only_options(function: Function) -> bool:
        return isinstance(function, _Restricted) or (isinstance(function, partial) and not function.args)

    return next((function, own | options) for function, own in layers(wrapped) if not sets_only_options(function))


def _remedy(record: dict[str, Any]) -> str:
    model = "tz.models." * record["built_in"] + record["name"]
    if record["missing"]:
        model = f"partial({model}, {', '.join(f'{name}=...' for name in record['missing'])})"
    return f"Pass it as it was fitted: tz.load(path, model={model}), or --model FILE.py:{record['name']}."
