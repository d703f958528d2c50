"""How far a fit has come, as plain data: enough for a fresh process to go on exactly as this one would have.

A class lists in `CHANGING` the attributes that its constructor cannot rebuild. Saved files hold those names.
"""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

Progress = dict[str, Any]


class Checkpoints:
    """Hands the progress to `write` every so many seconds. `resumed` is where an earlier process stopped."""

    def __init__(self, write: Callable[[Progress], None], seconds: float, resumed: Progress | None) -> None:
        self._write, self._seconds, self.resumed = write, seconds, resumed
        self._last = time.monotonic()

    @property
    def due(self) -> bool:
        return time.monotonic() - self._last >= self._seconds

    def write(self, progress: Progress) -> None:
        self._write(progress)
        self._last = time.monotonic()


def capture(value: Any) -> Any:
    """Arrays are not copied: write the result out before the fit goes on."""
    if hasattr(value, "CHANGING"):
        return {name.lstrip("_"): capture(getattr(value, name)) for name in value.CHANGING}
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, dict):
        return {name: capture(each) for name, each in value.items()}
    if isinstance(value, list | tuple | deque):
        return [capture(each) for each in value]
    return np.asarray(value) if isinstance(value, jax.Array) else value


def restore(fresh: Any, saved: Any) -> Any:
    """`fresh`, as it was when `saved` was captured. A class that must then catch up has a method `restored`."""
    if hasattr(fresh, "CHANGING"):
        if saved is None:
            raise ValueError("The saved progress fits this model's sites by other rules. Delete it, and start afresh.")
        for name in fresh.CHANGING:
            setattr(fresh, name, restore(getattr(fresh, name), saved[name.lstrip("_")]))
        getattr(fresh, "restored", lambda: None)()
        return fresh
    if isinstance(fresh, np.random.Generator):
        fresh.bit_generator.state = saved
        return fresh
    if isinstance(fresh, dict):
        fresh.update({name: restore(fresh.get(name), each) for name, each in saved.items()})
        return fresh
    if isinstance(fresh, deque):
        return deque(saved, fresh.maxlen)
    if isinstance(fresh, tuple):
        return type(fresh)(*map(restore, fresh, saved, strict=True))
    if isinstance(fresh, list) and len(fresh) == len(saved):
        return list(map(restore, fresh, saved, strict=True))
    # The kernels do not check bounds.
    if isinstance(fresh, np.ndarray) and np.shape(saved) != fresh.shape:
        raise ValueError(f"The saved progress does not fit this model: it has {np.shape(saved)} for {fresh.shape}.")
    return saved


def leaves(tree: Any) -> list[np.ndarray]:
    """The arrays of a JAX tree, such as the state of NumPyro's SVI or NUTS."""
    return [np.asarray(jax.random.key_data(leaf) if _is_key(leaf) else leaf) for leaf in jax.tree.leaves(tree)]


def with_leaves(tree: Any, saved: list[np.ndarray]) -> Any:
    own, structure = jax.tree.flatten(tree)
    pairs = zip(own, map(jax.numpy.asarray, saved), strict=True)
    return jax.tree.unflatten(structure, [jax.random.wrap_key_data(new) if _is_key(old) else new for old, new in pairs])


def require_topics(topics: np.ndarray, least: int, num_topics: int) -> None:
    if topics.size and not least <= topics.min() <= topics.max() < num_topics:
        raise ValueError("The saved progress is damaged: it assigns tokens to topics that the model does not have.")


def _is_key(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)
