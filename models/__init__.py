"""The models, and the parts that they are made of."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .catalogue import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # Reading a corpus should not wait for JAX.
    if name.isidentifier() and not find_spec(f".{name}", __name__):
        catalogue = import_module(".catalogue", __name__)
        if name == "__all__" or name in catalogue.__all__:
            return getattr(catalogue, name)
    raise AttributeError(f"module 'topiczoo.models' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __getattr__("__all__")
