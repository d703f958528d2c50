"""`jax.jit` whose compiled programs outlive the process.

JAX's own persistent cache is one setting for the whole process, so it would take in the user's other programs, and any
data that they close over. It also writes entries in place, and warns of a damaged one forever.
"""

import hashlib
import math
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import jax
import jaxlib
import llvmlite.binding as llvm
from jax.experimental.serialize_executable import deserialize_and_load, serialize
from jax.stages import Compiled, Lowered

from . import disk_cache

_ARRAY_CONSTANT = re.compile(r'stablehlo\.constant dense<["\[][^>]*> : tensor<((?:\d+x)+)')
_MAX_CONSTANT = 8  # elements; JAX's own are lists of axes and the like


class Jitted:
    """A function of arrays, compiled for each set of shapes unless the disk cache has the program."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any] | None = None) -> None:
        self._jit, self._options = jax.jit(function, compiler_options=options), options
        self._programs: dict[Any, Compiled] = {}

    def __call__(self, *arguments: Any) -> Any:
        leaves, tree = jax.tree.flatten(arguments)
        if _user_has_settings() or any(map(_is_bound, leaves)):
            return self._jit(*arguments)
        types = tree, *map(jax.typeof, leaves)
        if (program := self._programs.get(types)) is None:
            program = self._programs[types] = self._load_or_compile(self._jit.lower(*arguments))
        return program(*arguments)

    def _load_or_compile(self, lowered: Lowered) -> Compiled:
        if (key := _key(lowered, self._options)) is None:
            return lowered.compile()
        if entry := disk_cache.read(key):
            with suppress(Exception):  # as everywhere here: the cache may cost time, but never a fit
                device = jax.local_devices()[0]
                return deserialize_and_load(entry, lowered.in_tree, lowered.out_tree, device.client, [device])
        program = lowered.compile()
        with suppress(Exception):
            disk_cache.write(key, serialize(program)[0])
        return program


def _user_has_settings() -> bool:
    config: Any = jax.config
    chosen = config.jax_compilation_cache_dir or config.jax_default_device or config.jax_disable_jit
    return bool(chosen or config.jax_debug_nans or not config.jax_enable_compilation_cache)


def _is_bound(leaf: Any) -> bool:
    """Whether the value belongs to an outer trace, or has been placed on devices."""
    return isinstance(leaf, jax.core.Tracer) or getattr(leaf, "committed", False)


def _key(lowered: Any, options: dict[str, Any] | None) -> str | None:
    """A digest of all that decides the machine code. None if the program holds data, or calls back into Python."""
    text = lowered.as_text()
    sizes = (math.prod(map(int, shape.split("x")[:-1])) for shape in _ARRAY_CONSTANT.findall(text))
    # The text leaves out unused arguments, so it does not say which of two alike is read.
    used = getattr(lowered._lowering, "compile_args", {}).get("kept_var_idx")
    # Large constants are arguments in the text, but are stored with the program all the same.
    if used is None or "callback" in text or "jax.const" in text or max(sizes, default=0) > _MAX_CONSTANT:
        return None
    types = jax.tree.leaves((lowered.args_info, lowered.out_info))
    facts = text, sorted(used), types, options, _machine()
    return hashlib.sha256(repr(facts).encode()).hexdigest()


@cache
def _machine() -> tuple[Any, ...]:
    """Unlike machines can share a home folder."""
    device = jax.local_devices()[0]
    versions = sys.version, jax.__version__, jaxlib.__version__, device.client.platform_version
    flags = [(name, value) for name, value in sorted(os.environ.items()) if name.startswith(("XLA_", "JAX_"))]
    processor = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), _cores()
    return versions, flags, processor, device.device_kind, device.id


def _cores() -> int | None:
    """XLA splits loops among them."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
