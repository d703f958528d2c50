"""The folder of a stored corpus: its files, and how it takes another's place."""

import json
import os
import secrets
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from topiczoo.destinations import PathLike
from topiczoo.models.stored import damaged

FORMAT_VERSION = 1
MANIFEST = "topiczoo-corpus.json"  # the version, and every other file's size and checksum
WORDS, COUNTS = "words.bin", "counts.bin"  # the matrix's indices and data
SIZES, RECORD, META, LINKS = "sizes.npz", "corpus.json", "meta.parquet", "links.npz"
FILES = (WORDS, COUNTS, SIZES, RECORD, META, LINKS)


def is_stored(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def checksums(folder: Path) -> dict[str, int]:
    """Each file's checksum, once the sizes of all and the contents of the small ones are found right."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        newer = manifest["format"] > FORMAT_VERSION
        listed = {} if newer else {name: (manifest[name]["bytes"], manifest[name]["crc32"]) for name in FILES}
    except (ValueError, LookupError, TypeError) as error:
        raise damaged(folder / MANIFEST, "cannot be read") from error
    if newer:
        raise ValueError(
            f"{folder} is in format {manifest['format']}, and this topiczoo reads formats up to {FORMAT_VERSION}. "
            "Upgrade topiczoo."
        )
    for name, (size, checksum) in listed.items():
        if not (path := folder / name).is_file():
            raise damaged(path, "is missing")
        if path.stat().st_size != size:
            raise damaged(path, f"has {path.stat().st_size:,} bytes, not {size}")
        if name not in (WORDS, COUNTS) and _checksum(path) != checksum:
            raise damaged(path, "has changed since it was written")
    return {name: checksum for name, (_, checksum) in listed.items()}


@contextmanager
def building(folder: PathLike, overwrite: bool) -> Iterator[Path]:
    """An empty folder beside `folder`. If the block succeeds, it gets its manifest and takes that one's place."""
    folder = Path(folder).expanduser().resolve()  # a link keeps pointing at the corpus
    _require_free(folder, overwrite)
    mark = f"{secrets.token_hex(4)}-{folder.name[-100:]}"
    new, old = folder.with_name(f".partial-{mark}"), folder.with_name(f".replaced-{mark}")
    new.mkdir((folder.stat().st_mode & 0o777 | 0o700) if folder.exists() else 0o777)  # private stays private
    try:
        yield new
        _seal(new)
        _require_free(folder, overwrite)  # hours may have passed
        if folder.exists():
            folder.rename(old)
        new.rename(folder)
    finally:
        if old.exists() and new.exists():
            old.rename(folder)
        for each in (new, old):
            shutil.rmtree(each, ignore_errors=True)


def _require_free(folder: Path, overwrite: bool) -> None:
    if not folder.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {folder.parent} to put {folder.name} in. Create it.")
    if not os.access(folder.parent, os.W_OK | os.X_OK):
        raise PermissionError(f"You may not write {folder}. Choose another place.")
    if not folder.exists():
        return
    if not folder.is_dir() or (not is_stored(folder) and any(folder.iterdir())):
        raise FileExistsError(f"{folder} exists and is not a stored corpus, so it is never replaced. Use another name.")
    if not overwrite:
        raise FileExistsError(f"{folder} exists. Choose another name, or replace it with overwrite=True (--overwrite).")
    if others := sorted({each.name for each in folder.iterdir()} - {MANIFEST, *FILES}):
        raise FileExistsError(f"{folder} also holds {others[0]}, which would be lost. Move it, or use another name.")


def _seal(folder: Path) -> None:
    files = {name: {"bytes": (folder / name).stat().st_size, "crc32": _checksum(folder / name)} for name in FILES}
    (folder / MANIFEST).write_text(json.dumps({"format": FORMAT_VERSION, **files}, indent=1))
    for path in folder.iterdir():
        with path.open("rb+") as file:
            os.fsync(file.fileno())


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        for block in iter(partial(file.read, 2**18), b""):
            checksum = zlib.crc32(block, checksum)
    return checksum
