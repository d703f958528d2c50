"""Model functions from their names on the command line, each with the options that it takes."""

import argparse
import atexit
import gc
import sys
from collections.abc import Callable
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import topiczoo as tz
from topiczoo.models.checks import not_found

from ..summaries import model_signature
from .arguments import MODEL, given
from .messages import MODEL_MODULE


def model_file(name: str) -> str:
    """The file in FILE.py:FUNCTION. It is empty for a built-in model."""
    return name.rpartition(":")[0]


def model_function(name: str) -> Callable[..., Any]:
    if name in tz.models.__all__:
        return getattr(tz.models, name)
    if not model_file(name):
        close = "".join(f" Did you mean {each!r}?" for each in get_close_matches(name, tz.models.__all__, 1))
        raise ValueError(f"--model must be a name from `topiczoo models`, or FILE.py:FUNCTION, not {name!r}.{close}")
    path, function = Path(model_file(name)).expanduser(), name.rpartition(":")[2]
    atexit.unregister(gc.freeze)  # the user's code may leave files open, for the collector to close
    code = compile(path.read_bytes(), path, "exec")
    module = sys.modules[MODEL_MODULE + path.stem] = ModuleType(MODEL_MODULE + path.stem)
    module.__file__ = str(path)
    sys.path.append(str(path.resolve().parent))  # the file may import its neighbours
    exec(code, vars(module))
    functions = {key: value for key, value in vars(module).items() if callable(value)}
    if function not in functions:
        raise not_found(f"function in {path}", function, functions)
    return functions[function]


def models_with_options(names: list[str], options: argparse.Namespace) -> dict[str, partial[Any]]:
    """Each option goes to the models that take it."""
    values, models = given(options, MODEL) | dict(options.option), {}
    if "num_topics" in values:
        raise ValueError("Give the number of topics with --topics.")
    for name in names:
        model = model_function(name)
        for option, parameter in list(model_signature(model).parameters.items())[1:]:
            variadic = parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
            if parameter.default is parameter.empty and not variadic and option not in {*values, "num_topics"}:
                raise ValueError(f"--model {name} needs {_flag(option)}.")
        models[name] = partial(model, **{option: values[option] for option in values if takes(model, option)})
        if options.topics is None:
            _keep_own_number_of_topics(models[name])
    for option in [*values, *["num_topics"] * (options.topics is not None)]:
        if not any(takes(model.func, option) for model in models.values()):
            known = dict.fromkeys(
                name for each in models.values() for name in list(model_signature(each.func).parameters)[1:]
            )
            raise ValueError(
                f"--model {' '.join(names)} takes no {_flag(option)}. Choose a model that does, or leave it out. "
                f"The options are: {', '.join(known)}."
            )
    return models


def takes(model: Callable[..., Any], option: str) -> bool:
    parameters = model_signature(model).parameters
    return option in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())


def _keep_own_number_of_topics(model: Any) -> None:
    """A `num_topics` that has a default leaves the signature, so that nothing passes another."""
    signature = model_signature(model)
    if (own := signature.parameters.get("num_topics")) and own.default is not own.empty:
        others = [each for each in signature.parameters.values() if each is not own and each.kind != each.VAR_KEYWORD]
        model.__signature__ = signature.replace(parameters=others)


def _flag(option: str) -> str:
    return f"--{option}" if option in MODEL else "--topics" if option == "num_topics" else f"--option {option}=VALUE"
