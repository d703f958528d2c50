"""JAX's distributed runtime: joining it, waiting on it, and leaving it when a process has failed.

JAX has no public way to its key-value store or to the address that gloo binds. Its private names are used only here.
"""

import atexit
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import cache
from queue import SimpleQueue
from typing import Any

import jax
from jax._src import distributed, xla_bridge
from jaxlib import _jax

_FAILURE = "topiczoo/failure"
_POLL_SECONDS, _GRACE_SECONDS, _SILENT_SECONDS, _PATIENCE_SECONDS = 0.25, 2, 10, 7 * 86_400
_LOOPBACK = "127.0.0.1"
_REMEDY = (
    "Look at that process's output. Then run the same command again on all processes: with checkpoint=PATH "
    "(--checkpoint) it resumes from the last checkpoint."
)
_USUAL_CAUSE = "A limit on memory or time is the usual cause."


class LostProcessError(RuntimeError):
    """Another process of a distributed fit has failed, and this one cannot go on."""


def connect(
    coordinator: str | None = None,
    num_processes: int | None = None,
    process_id: int | None = None,
    address: str | None = None,
) -> int:
    """Join the other processes of a distributed fit, before anything else uses JAX. Returns this process's number.

    Under Slurm or Open MPI it needs no arguments.
    coordinator: "HOST:PORT", where process 0 is to listen; by default the variable JAX_COORDINATOR_ADDRESS.
    address: the address of this machine to listen on; by default 127.0.0.1 if the coordinator is there, and otherwise
    that of the host's name.
    """
    coordinator = coordinator or os.environ.get("JAX_COORDINATOR_ADDRESS")
    host, _, port = (coordinator or "").rpartition(":")
    if coordinator and not (host and port.isdigit() and 0 < int(port) < 2**16):
        raise ValueError(f"The coordinator must be HOST:PORT, such as {_LOOPBACK}:7070, not {coordinator!r}.")
    address = address or (_LOOPBACK if host in (_LOOPBACK, "localhost") else None)
    jax.config.update("jax_enable_preemption_service", False)  # it would swallow SIGTERM
    try:
        jax.distributed.initialize(
            coordinator,
            num_processes,
            process_id,
            cluster_detection_method=None if None in (coordinator, num_processes, process_id) else "deactivate",
            heartbeat_timeout_seconds=_SILENT_SECONDS,
            coordinator_bind_address=f"{address}:{port}" if address and coordinator else None,
        )
    except ValueError as error:
        raise ValueError(
            f"Cannot join the other processes: {error} Start under srun or mpirun, or give the coordinator's "
            "HOST:PORT, the number of processes and this one's number from 0 (--coordinator, --processes, "
            "--process-id)."
        ) from None
    if address and jax.config.values["jax_cpu_collectives_implementation"] == "gloo":
        gloo = _jax.make_gloo_tcp_collectives(_client(), hostname=address)
        xla_bridge.register_backend_factory("cpu", lambda: xla_bridge.make_cpu_client(gloo), fail_quietly=False)
    rank = jax.process_index()  # starts the backend, which takes all processes
    link()
    return rank


def require_connection() -> None:
    if not jax.distributed.is_initialized():
        raise RuntimeError(
            "distributed=True needs JAX's distributed runtime, which is not running. Call tz.connect(...) or "
            "jax.distributed.initialize(...) in every process, before anything else uses JAX."
        )


@contextmanager
def output_to_stderr() -> Iterator[None]:
    """For what compiled code prints."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


class Link:
    """This process's tie to the others.

    A collective cannot be interrupted, and would wait for ever on a process that has raised an exception. So it runs
    on a thread of its own, while the caller watches the coordinator's store for word of a failure.
    """

    def __init__(self) -> None:
        self._rank, self._meetings = distributed.global_state.process_id, 0
        self._broken = self._deserted = False
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()
        threading.Thread(target=self._serve, name="topiczoo-collectives", daemon=True).start()
        self._witness = _witness(self._rank)
        atexit.register(self._leave)  # the last to be registered runs first, so this precedes JAX's

    def wait[Result](self, call: Callable[[], Result]) -> Result:
        """The result of a call that needs the other processes."""
        if self._broken or self._deserted:
            raise LostProcessError("An earlier failure has parted the processes. Start them all again.")
        future: Future[Result] = Future()
        try:
            self._calls.put((call, future))
            while not wait([future], _POLL_SECONDS).done:
                if _read(_FAILURE):
                    raise self._lost("")
            return future.result()
        except (jax.errors.JaxRuntimeError, ValueError) as error:  # gloo's errors come as either
            if "RESOURCE_EXHAUSTED" in str(error):
                raise
            raise self._lost(
                f"Process {self._rank} lost its connection to another, which has probably died. {_USUAL_CAUSE}"
            ) from error
        except KeyboardInterrupt:
            self._break(f"Process {self._rank} was interrupted.")
            raise

    def meet(self) -> None:
        """Wait for all to come. Gloo gives up on its first connection if one is half a minute late."""
        self._meetings += 1
        self.wait(lambda: _client().wait_at_barrier(f"topiczoo/meeting/{self._meetings}", 1000 * _PATIENCE_SECONDS))
        if cause := _read(f"topiczoo/leaving/{self._meetings}"):
            self._deserted = True
            raise LostProcessError(f"The distributed fit cannot start. {cause} {_REMEDY}")

    @contextmanager
    def shared_fate(self) -> Iterator[None]:
        """An exception on this process alone ends the others. One that all raise leaves the runtime fit for use."""
        try:
            yield
        except BaseException as error:
            if not (self._broken or self._deserted or self._all_failed()):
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
            _client().wait_at_barrier(f"topiczoo/failed/{self._meetings}", 1000 * _GRACE_SECONDS)
            return True
        return False

    def _lost(self, own_account: str) -> LostProcessError:
        self._break(cause := _read(_FAILURE) or own_account)
        return LostProcessError(f"The distributed fit has stopped. {cause} {_REMEDY}")

    def _break(self, cause: str) -> None:
        self._broken = True
        _post(_FAILURE, cause)

    def _leave(self) -> None:
        """JAX's own exit waits five minutes for the others, whether they are busy or dead, and then kills them."""
        if _client() and not (self._broken or self._deserted):
            # The others come to this meeting when they too exit, or at a fit that this process will never join.
            _post(f"topiczoo/leaving/{self._meetings + 1}", f"Process {self._rank} has ended.")
            with suppress(LostProcessError, KeyboardInterrupt):
                self.meet()
        self._witness.communicate(b"\n")
        if not self._broken:
            return
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        if self._rank == 0:  # JAX ends the others as soon as the coordinator goes: let them say why first
            time.sleep(_GRACE_SECONDS)
        os._exit(1)


@cache
def link() -> Link:
    return Link()


def _witness(rank: int) -> subprocess.Popen[bytes]:
    """A shell that speaks for this process if it dies without a word. JAX aborts it, and no handler runs."""
    last_words = (
        f"topiczoo: error: Process {rank} of the distributed fit was ended abruptly. If JAX reports fatal errors "
        f"above, another has died, most likely process 0; if not, this one was killed. {_USUAL_CAUSE} {_REMEDY}"
    )
    script = 'read -r _ || printf "%s\\n" "$0" >&2'
    return subprocess.Popen(["sh", "-c", script, last_words], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)


def _client() -> Any:
    return distributed.global_state.client


def _post(key: str, text: str) -> None:
    with suppress(jax.errors.JaxRuntimeError):  # the first to be posted stands
        _client().key_value_set(key, text)


def _read(key: str) -> str | None:
    with suppress(jax.errors.JaxRuntimeError):
        return _client().key_value_try_get(key)
    return None
