"""The processes that share one fit. Each keeps the whole state, and sweeps its own share of the documents.

Every process must make the same calls on its team, in the same order.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache, partial

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from . import runtime

_AXIS = "process"


class Team:
    """A team of one, for which every exchange is the identity."""

    size, rank = 1, 0
    bytes_sent = 0  # by this process, if collectives pass their data round a ring
    seconds = 0.0  # in collectives, waiting for slower processes included

    def sum(self, array: np.ndarray) -> np.ndarray:
        """The sum of all processes' float32 or int32 arrays, with the same bits on each."""
        return array

    def joined(self, rows: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """The whole table, of which this process gives rows `bounds[rank]:bounds[rank + 1]`."""
        return rows

    def first(self, array: np.ndarray) -> np.ndarray:
        """Process 0's value. The others give any array of its shape and type."""
        return array

    def awaited[Result](self, collective: Callable[[], Result]) -> Result:
        """Run a collective of one's own. If a process dies meanwhile, this raises and does not hang."""
        return collective()


class _Processes(Team):
    """One device of each process makes the exchanges. Values that are only moved go as bytes, so 64 bits stay exact."""

    def __init__(self) -> None:
        self.size, self.rank = jax.process_count(), jax.process_index()
        devices = [jax.local_devices(rank)[0] for rank in range(self.size)]
        self._device, mesh = devices[self.rank], Mesh(np.array(devices), (_AXIS,))
        self._sharding = NamedSharding(mesh, PartitionSpec(_AXIS))
        spread = partial(
            jax.shard_map, mesh=mesh, in_specs=PartitionSpec(_AXIS), out_specs=PartitionSpec(), check_vma=False
        )
        self._add = jax.jit(spread(lambda own: jax.lax.psum(own, _AXIS)))
        self._gather = jax.jit(spread(lambda own: jax.lax.all_gather(own, _AXIS)))
        with runtime.output_to_stderr():  # gloo announces its first connection, which would spoil `--json`
            self.first(np.array(True))

    def sum(self, array: np.ndarray) -> np.ndarray:
        if array.dtype not in (np.float32, np.int32):
            raise TypeError(f"A team sums float32 or int32, not {array.dtype}.")
        if not array.size:
            return array
        with self._counting(2 * (self.size - 1) * array.nbytes // self.size):
            return self._exchange(self._add, array.ravel()).reshape(array.shape).copy()

    def joined(self, rows: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        if len(bounds) != self.size + 1 or len(rows) != bounds[self.rank + 1] - bounds[self.rank]:
            raise ValueError(f"Process {self.rank} of {self.size} has {len(rows)} rows, but the bounds are {bounds}.")
        sizes = np.diff(bounds).astype(int) * rows.itemsize * np.prod(rows.shape[1:], dtype=int)
        own = _padded_bytes(rows, int(sizes.max()))
        with self._counting((self.size - 1) * own.nbytes):
            whole = np.concatenate(
                [part[:size] for part, size in zip(self._exchange(self._gather, own), sizes, strict=True)]
            )
        return whole.view(rows.dtype).reshape(bounds[-1] - bounds[0], *rows.shape[1:])

    def first(self, array: np.ndarray) -> np.ndarray:
        array = np.asarray(array)
        own = _padded_bytes(array[None][: self.rank == 0], array.nbytes)  # the others add zeros
        return self.sum(own.view(np.int32)).view(np.uint8)[: array.nbytes].view(array.dtype).reshape(array.shape)

    def awaited[Result](self, collective: Callable[[], Result]) -> Result:
        return runtime.link().wait(collective)

    def _exchange(self, collective: Callable[[jax.Array], jax.Array], own: np.ndarray) -> np.ndarray:
        """A read-only view of the collective's result."""

        def run() -> np.ndarray:
            shards = [jax.device_put(own, self._device)]
            whole = jax.make_array_from_single_device_arrays((self.size * own.size,), self._sharding, shards)
            return np.asarray(collective(whole).addressable_data(0).block_until_ready())

        return self.awaited(run)

    @contextmanager
    def _counting(self, sent: int) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.bytes_sent, self.seconds = self.bytes_sent + sent, self.seconds + time.perf_counter() - started


def _padded_bytes(array: np.ndarray, least: int) -> np.ndarray:
    """Each length is compiled anew, so lengths are rounded up: by less than a sixteenth, or to 256 bytes."""
    step = 1 << max(least.bit_length() - 5, 8)
    padded = np.zeros(max(-(-least // step), 1) * step, np.uint8)
    padded[: array.nbytes] = array.ravel().view(np.uint8)
    return padded


_ALONE = Team()
_current: ContextVar[Team] = ContextVar("team", default=_ALONE)


def current() -> Team:
    return _current.get()


@contextmanager
def together() -> Iterator[Team]:
    """Make all processes the current team, for a block that all enter and leave at once. If one fails in it, all do."""
    runtime.require_connection()
    link = runtime.link()
    with link.shared_fate():
        link.meet()
        with _as_current(_everyone()) as team:
            yield team
        link.meet()


def alone() -> AbstractContextManager[Team]:
    """For work inside `together` that must not wait for the others."""
    return _as_current(_ALONE)


@cache
def _everyone() -> Team:
    """Its compiled collectives, and its counters, last from one fit to the next."""
    return _Processes() if jax.process_count() > 1 else _ALONE


@contextmanager
def _as_current(team: Team) -> Iterator[Team]:
    token = _current.set(team)
    try:
        yield team
    finally:
        _current.reset(token)
