"""A bounded folder of byte strings, private to the user. Whatever goes wrong with it is a miss."""

import os
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

MAX_BYTES = 100 * 2**20

_SUFFIX = ".entry"


def read(key: str) -> bytes | None:
    with suppress(OSError, zlib.error):
        path = _folder() / f"{key}{_SUFFIX}"
        content = zlib.decompress(path.read_bytes())  # which has a checksum
        with suppress(OSError):
            os.utime(path)
        return content
    return None


def write(key: str, content: bytes) -> None:
    """Other processes see the whole entry or none of it. Those used longest ago make room."""
    with suppress(OSError):
        folder = _folder()
        handle, partial = tempfile.mkstemp(_SUFFIX, dir=folder)  # if it is left behind, it ages like an entry
        with open(handle, "wb") as file:
            file.write(zlib.compress(content, 1))
        os.replace(partial, folder / f"{key}{_SUFFIX}")
        _evict(folder)


def _folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.cache"
    chosen = os.environ.get("TOPICZOO_CACHE_DIR", os.path.join(base, "topiczoo"))
    if not chosen or (chosen := os.path.expanduser(chosen)).startswith("~"):
        raise FileNotFoundError("The cache is turned off, or there is no home folder.")
    folder = Path(chosen, "programs")
    folder.mkdir(0o700, parents=True, exist_ok=True)
    status = folder.stat()
    # Entries are machine code, so whoever can write one can act as the user.
    if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o022):
        raise PermissionError(f"Others can write to {folder}.")
    return folder


def _evict(folder: Path) -> None:
    entries = []
    for entry in os.scandir(folder):
        if entry.name.endswith(_SUFFIX):
            with suppress(FileNotFoundError):  # another process is evicting too
                entries.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.path))
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        if (total := total + size) > MAX_BYTES:
            Path(path).unlink(missing_ok=True)
