"""The command line. Heavy imports wait until the arguments are known to be good."""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout

from . import messages
from .arguments import parser

_ALLOCATIONS_PER_COLLECTION = 1_000_000


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    if arguments is None:  # the process is ours, and nearly all of its objects are the libraries', which last
        gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
        atexit.register(gc.freeze)  # so that Python does not go through them as it exits
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: messages.say("warning", str(message))
        try:
            from . import commands

            # What a user's model prints must not end up among the results.
            with nullcontext() if options.command == "demo" else redirect_stdout(sys.stderr):
                output, failure = getattr(commands, options.command)(options)
            print(output, end="", flush=True)
        except KeyboardInterrupt:
            return 130
        except BrokenPipeError:  # as after `| head`; Python would complain again when it flushes at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except Exception as error:
            if options.traceback:
                raise
            failure = messages.described(error)
    if failure:
        messages.say("error", failure)
    return 1 if failure else 0
