"""JAX's distributed runtime: joining it, waiting on it, and leaving it when a process has failed.

JAX has no public way to its key-value store or to the address that gloo binds. Its private names are used only here.
"""

import atexit
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import cache
from queue import SimpleQueue
from typing import Any, TypeVar

import jax
from jax._src import distributed

Result = TypeVar("Result")

_FAILURE = "topiczoo/failure"
_POLL_SECONDS, _GRACE_SECONDS, _DAY = 0.25, 2, 86_400
_REMEDY = (
    "Look at that process's output, and at its memory and time limits. Then run the same command again on all "
    "processes: with checkpoint=PATH (--checkpoint) it resumes from the last checkpoint."
)


class LostProcessError(RuntimeError):
    """Another process of a distributed fit has failed, and this one cannot go on."""


def require_connection() -> None:
    if not jax.distributed.is_initialized():
        raise RuntimeError(
            "distributed=True needs JAX's distributed runtime, which is not running. Call tz.connect(...) or "
            "jax.distributed.initialize(...) in every process, before anything else uses JAX."
        )


class Link:
    """This process's tie to the others.

    A collective cannot be interrupted, and would wait for ever on a process that has raised an exception. So it runs
    on a thread of its own, while the caller watches the coordinator's store for word of a failure.
    """

    def __init__(self) -> None:
        self._client: Any = distributed.global_state.client
        self._rank, self._meetings, self._broken = distributed.global_state.process_id, 0, False
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()
        threading.Thread(target=self._serve, name="topiczoo-collectives", daemon=True).start()

    def wait(self, call: Callable[[], Result]) -> Result:
        """The result of a call that needs the other processes."""
        if self._broken:
            raise LostProcessError("An earlier failure has parted the processes. Start them all again.")
        future: Future[Result] = Future()
        try:
            self._calls.put((call, future))
            while not wait([future], _POLL_SECONDS).done:
                if self._reported():
                    raise self._lost("")
            return future.result()
        except jax.errors.JaxRuntimeError as error:
            raise self._lost(
                f"Process {self._rank} lost its connection to another, which has probably died."
            ) from error
        except KeyboardInterrupt:
            self._break(f"Process {self._rank} was interrupted.")
            raise

    def meet(self) -> None:
        """Wait for all to come. Gloo gives up on its first connection if one is half a minute late."""
        self._meetings += 1
        self.wait(lambda: self._client.wait_at_barrier(f"topiczoo/meeting/{self._meetings}", 1000 * _DAY))

    @contextmanager
    def shared_fate(self) -> Iterator[None]:
        """An exception on this process alone ends the others. One that all raise leaves the runtime fit for use."""
        try:
            yield
        except BaseException as error:
            if not self._broken and not self._all_failed():
                self._break(f"Process {self._rank} failed with {type(error).__name__}: {str(error).rstrip('.')}.")
            raise

    def _serve(self) -> None:
        while True:
            call, future = self._calls.get()
            try:
                future.set_result(call())
            except Exception as error:
                future.set_exception(error)

    def _all_failed(self) -> bool:
        self._meetings += 1
        with suppress(jax.errors.JaxRuntimeError):
            self._client.wait_at_barrier(f"topiczoo/failed/{self._meetings}", 1000 * _GRACE_SECONDS)
            return True
        return False

    def _reported(self) -> str | None:
        with suppress(jax.errors.JaxRuntimeError):
            return self._client.key_value_try_get(_FAILURE)
        return None

    def _lost(self, own_account: str) -> LostProcessError:
        self._break(cause := self._reported() or own_account)
        return LostProcessError(f"The distributed fit has stopped. {cause} {_REMEDY}")

    def _break(self, cause: str) -> None:
        self._broken = True
        atexit.register(self._leave)  # the last to be registered runs first
        with suppress(jax.errors.JaxRuntimeError):  # the first cause stands
            self._client.key_value_set(_FAILURE, cause)

    def _leave(self) -> None:
        """JAX's own exit would wait five minutes for processes that will never come."""
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        if self._rank == 0:  # JAX ends the others as soon as the coordinator goes: let them say why first
            time.sleep(_GRACE_SECONDS)
        os._exit(1)


@cache
def link() -> Link:
    return Link()
