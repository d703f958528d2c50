"""A file's format and text, and the names of the files that belong beside it."""

import glob
import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from topiczoo.models.checks import not_found

_SUFFIXES = {
    "csv": ".csv",
    "tsv": ".tsv .tab",
    "excel": ".xlsx .xlsm .xlsb .xls .ods",
    "parquet": ".parquet .pq",
    "jsonl": ".jsonl .ndjson .json",
    "lines": ".txt .text",
    "folder": "",
    "mm": ".mm .mtx",
    "uci": ".uci",
    "ldac": ".ldac .lda-c .blei",
    "svmlight": ".svmlight .svm .libsvm",
    "mallet": ".mallet",
    "npz": ".npz",
    "mat": ".mat",
}
_TEXT_SUFFIXES = ("", ".txt", ".text", ".md")
FORMATS = list(_SUFFIXES)
META_SUFFIX, EDGES_SUFFIX, VOCAB_SUFFIX = ".meta.csv", ".edges.csv", ".vocab"


def is_zipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def unzipped(path: Path) -> Path:
    return path.with_suffix("") if is_zipped(path) else path


def format_of(path: Path, format: str | None = None) -> str | None:
    """The format that the user names, else the one that the file's name implies."""
    if format is not None:
        if format not in FORMATS:
            raise not_found("format", format, FORMATS)
        return format
    if path.is_dir():
        return "folder"
    if path.name.startswith("docword."):  # as the UCI repository names its files
        return "uci"
    suffix = unzipped(path).suffix.lower()
    return next((name for name, suffixes in _SUFFIXES.items() if suffix in suffixes.split()), None)


def with_mark(encoding: str) -> str:
    """UTF-8 may start with a byte order mark."""
    return "utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding


@contextmanager
def opened(path: Path, encoding: str, newline: str | None = None) -> Iterator[TextIO]:
    if path.suffix.lower() == ".zip":
        raise ValueError(f"{path} is a zip archive. Unzip it, and name the file or folder that it holds.")
    if path.suffix.lower() == ".nc":
        raise ValueError(f"{path} is a netCDF file, not a corpus. Open a saved fit with tz.load or `topiczoo infer`.")
    try:
        with (gzip.open if is_zipped(path) else open)(path, "rt", encoding=encoding, newline=newline) as file:
            yield file
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding.removesuffix('-sig')} text. Save it in UTF-8, or name its encoding, as in "
            'encoding="cp1252" or encoding="utf-16".'
        ) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file ({error}). Copy it again, or drop '.gz'.") from error


def read_text(path: Path, encoding: str) -> str:
    with opened(path, encoding) as file:
        return file.read()


def read_lines(path: Path, encoding: str) -> list[str]:
    """Only a newline ends a line: `str.splitlines` would also cut a text at a form feed or U+2028."""
    with opened(path, encoding) as file:
        return [line.removesuffix("\n") for line in file]


def line_error(path: Path, line: int, fault: str) -> ValueError:
    return ValueError(f"{path}, line {line}: {fault}")


@contextmanager
def library_errors(path: Path, kind: str) -> Iterator[None]:
    """Libraries raise errors of every type on a damaged file, and seldom name it."""
    try:
        yield
    except FileNotFoundError, PermissionError, ImportError:
        raise
    except Exception as error:
        raise ValueError(f"{path} cannot be read as {kind}: {error}") from error


def beside(path: Path, suffix: str) -> Path:
    return path.with_name(unzipped(path).name + suffix)


def vocab_beside(path: Path) -> Path | None:
    plain = unzipped(path)
    others = [plain.with_suffix(VOCAB_SUFFIX)]
    if plain.name.startswith("docword."):
        others.append(plain.with_name(plain.name.replace("docword", "vocab", 1)))
    return _first_file(beside(path, VOCAB_SUFFIX), *_in_bundle(path, "vocab.txt"), *others)


def meta_beside(path: Path) -> Path | None:
    return _first_file(beside(path, META_SUFFIX), *_in_bundle(path, "meta.csv"))


def graphs_beside(path: Path) -> dict[str, Path]:
    edges = _first_file(*_in_bundle(path, "edges.csv"))
    return own_graphs(path) or ({"edges": edges} if edges else {})


def own_graphs(path: Path) -> dict[str, Path]:
    prefix = beside(path, ".").name
    found = sorted(path.parent.glob(f"{glob.escape(prefix)}*{EDGES_SUFFIX}"))
    return {each.name.removeprefix(prefix).removesuffix(EDGES_SUFFIX): each for each in found}


def folder_files(path: Path) -> tuple[list[Path], list[Path]]:
    """The texts in a folder and its other visible files, by their relative paths."""
    names = [each.relative_to(path) for each in path.rglob("*") if each.is_file()]
    visible = sorted((name for name in names if not any(part.startswith(".") for part in name.parts)), key=str)
    texts = [name for name in visible if unzipped(name).suffix.lower() in _TEXT_SUFFIXES]
    return texts, sorted(set(visible) - set(texts), key=str)


def _in_bundle(path: Path, name: str) -> list[Path]:
    """A file called `counts` has its folder to itself, so its companions need no prefix."""
    return [path.with_name(name)] if unzipped(path).stem == "counts" else []


def _first_file(*paths: Path) -> Path | None:
    return next(filter(Path.is_file, paths), None)
