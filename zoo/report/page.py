"""The HTML file: its style, its script and its data, and a policy that allows nothing else."""

import gzip
import html
import json
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

_SCRIPTS = ("dom", "parts", "charts", "topics", "documents", "search", "groups", "trends", "diagnostics", "app")
_HEAD = 4096  # bytes


def page(contents: dict[str, Any]) -> bytes:
    """The data goes in as base64, so no text of the user's can end the element that holds it."""
    style, script = _asset("style.css"), "\n".join(['"use strict";', *(_asset(f"{name}.js") for name in _SCRIPTS)])
    policy = f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}"
    text = json.dumps(contents, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    filled = Template(_asset("page.html")).substitute(
        policy=f"{policy}; base-uri 'none'; form-action 'none'",
        title=html.escape(contents["title"]),
        style=style,
        script=script,
        data=b64encode(gzip.compress(encoded(text), 5, mtime=0)).decode(),
    )
    return encoded(filled)


def is_report(path: Path, title: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return encoded(f'content="topiczoo">\n<title>{html.escape(title)}</title>') in file.read(_HEAD)


def encoded(text: str) -> bytes:
    """Half a surrogate pair becomes one question mark, which keeps every offset."""
    return text.encode(errors="replace")


def _asset(name: str) -> str:
    return (files("topiczoo.report") / "assets" / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
