"""Topic models as a few lines of NumPyro, fitted by one fast engine. The public names are listed in `api.py`."""

import gc
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import *  # noqa: F403
    from .estimator import TopicModel as TopicModel

__version__ = "0.1.0"

# Reading does not wait for the engine, and nothing else waits for scikit-learn.
_APART = {"read": ".readers", "store": ".readers", "Corpus": ".models.corpus", "TopicModel": ".estimator"}


def __getattr__(name: str) -> Any:
    if name in _APART:
        return getattr(import_module(_APART[name], __name__), name)
    if name.isidentifier() and not name.startswith("_") and find_spec(f".{name}", __name__):
        return import_module(f".{name}", __name__)
    # JAX takes a second to import, and `topiczoo --help` should not wait for it.
    api = _api()
    if name == "__all__" or name in api.__all__:
        return getattr(api, name)
    raise AttributeError(f"module 'topiczoo' has no attribute {name!r}")


@cache
def _api() -> Any:
    """The libraries make 250,000 lasting objects, which the garbage collector would go through many times."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        return import_module(".api", __name__)
    finally:
        if collecting:
            if 0 < gc.get_threshold()[0] < gc.get_count()[0]:
                gc.collect()  # once, and not again for each generation that they pass through
            gc.enable()


def __dir__() -> list[str]:
    return [*__getattr__("__all__"), "TopicModel"]
