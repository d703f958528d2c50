"""Where output goes: refused before the work if it cannot be written, and never left half written."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


def require_writable(path: PathLike, overwrite: bool) -> Path:
    path = Path(path).expanduser()
    folder = path.resolve().parent
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Give the name of a file in it.")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists. Choose another name, or replace it with overwrite=True (--overwrite).")
    if path.exists() and not path.is_file():
        raise OSError(f"{path} is a device or a pipe, and cannot be replaced. Give the name of a file.")
    if not folder.is_dir():
        raise FileNotFoundError(f"There is no folder {folder} to write {path.name} in. Create it, or choose another.")
    if not os.access(folder, os.W_OK | os.X_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise PermissionError(f"You may not write {path}. Choose another place.")
    return path


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """A temporary file beside `path`, with the same ending, that takes its place if the block succeeds."""
    path = Path(path).resolve()  # a link keeps pointing at the file
    temporary = path.with_name(f".partial-{secrets.token_hex(4)}-{path.name[-100:]}")
    temporary.touch(path.stat().st_mode & 0o777 if path.exists() else 0o666, exist_ok=False)  # private stays private
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
