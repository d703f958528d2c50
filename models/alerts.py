"""Warnings that point at the caller's own line, however deep they arise."""

import os
import warnings
from functools import cache
from importlib.util import find_spec


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    warnings.warn(message, category, skip_file_prefixes=_own_folders())


@cache
def _own_folders() -> tuple[str, ...]:
    """In a checkout they lie side by side."""
    specs = map(find_spec, ("topiczoo", "topiczoo.models", "topiczoo.inference"))
    return tuple(os.path.dirname(spec.origin) + os.sep for spec in specs if spec and spec.origin)
