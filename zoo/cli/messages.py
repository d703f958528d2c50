"""The library's errors and warnings as one line each, in the command line's terms."""

import re
import sys
import traceback
from collections.abc import Callable

from .arguments import READING, TEXT

MODEL_MODULE = "topiczoo_model_"  # how the module of a user's model file begins

_KEYWORDS = "|".join([*READING, *TEXT, "response", "family", "formula", "graph", "checkpoint"])
_SPELLINGS: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"\b(overwrite|distributed|checkpoint)=(?:True|PATH) \(--\1\)", r"--\1"),
    (r"tz\.load\(path, model=.*\), or --model", "--model"),
    (r"\btz\.(MCMC|NUTS|SVI)\b(?![(.])", lambda match: f"--method {match[1].lower()}"),
    (r"\bnum_topics\b(?= must)", "--topics"),
    (r"(?<!')\b(min|max)_df\b(?![='])", r"--\1-df"),
    (r"(?<![\w(])`?(?:stem|phrases|transpose)(?:=True`?|`)", lambda match: _flag(match[0])),
    (rf"(?<![\w(/-])`?({_KEYWORDS})(?:=`?|`)(?=(\"?))", lambda match: _flag(match[1]) + " " * len(match[2])),
]


def say(kind: str, message: str) -> None:
    line = next(filter(str.strip, message.splitlines()), "").strip()  # JAX adds pages to its first line
    for pattern, spelling in _SPELLINGS:
        line = re.sub(pattern, spelling, line)
    print(f"topiczoo: {kind}: {line}", file=sys.stderr)


def described(error: BaseException) -> str:
    """An error's message, with its place if that is in the user's model file."""
    places = [
        f"{frame.f_code.co_filename}, line {line}: "
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").startswith(MODEL_MODULE)
    ]
    clear = isinstance(error, ValueError | TypeError | OSError | FloatingPointError) or type(error) is LookupError
    expected = clear and str(error) and not places
    return str(error) if expected else f"{''.join(places[-1:])}{type(error).__name__}: {error}"


def _flag(keyword: str) -> str:
    return "--" + keyword.strip("`").removesuffix("=True").replace("_", "-")
