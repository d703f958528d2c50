"""The netCDF file: labelled groups for any reader, and a JSON record that points to them and to plain arrays."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import xarray as xr

import topiczoo

from .values import decode, encode

FORMAT_VERSION = 1
_OWN_GROUP = "topiczoo"

File = Path | IO[bytes]


def write(file: File, record: dict[str, Any], groups: dict[str, xr.Dataset]) -> None:
    """An array of `record` that is also in a group is stored once."""
    import h5netcdf  # slow to import

    with h5netcdf.File(file, "w") as root:
        root.attrs.update(topiczoo_format=FORMAT_VERSION, topiczoo_version=topiczoo.__version__)
        places: dict[Any, tuple[str, np.ndarray]] = {}  # holding each array keeps its address its own
        for name, dataset in groups.items():
            group = root.create_group(name)
            group.attrs.update(dataset.attrs)
            for label, variable in dataset.variables.items():
                values = variable.to_numpy()
                places[_identity(values)] = _put(group, str(label), values, list(map(str, variable.dims))), values
        own = root.create_group(_OWN_GROUP)

        def store(array: np.ndarray) -> str:
            if _identity(array) not in places:
                name = f"array_{len(places)}"
                places[_identity(array)] = _put(own, name, array, [f"{name}_{i}" for i in range(array.ndim)]), array
            return places[_identity(array)][0]

        text = json.dumps(encode(record, store), ensure_ascii=False).encode(errors="surrogatepass")
        _put(own, "record", np.frombuffer(text, np.uint8), ["record_byte"])


def read(file: File) -> dict[str, Any]:
    import h5py

    if isinstance(file, Path):
        file.open("rb").close()  # the system's own words for a file that is missing or locked away
    with damage_reported(file), h5py.File(file, "r") as root:
        if "topiczoo_format" not in root.attrs:
            raise LookupError("it has no format version")
        if (version := int(root.attrs["topiczoo_format"].item())) <= FORMAT_VERSION:
            return decode(json.loads(_get(root, f"{_OWN_GROUP}/record").tobytes()), lambda place: _get(root, place))
    raise ValueError(
        f"{file} is in format {version}, and this topiczoo reads formats up to {FORMAT_VERSION}. Upgrade topiczoo."
    )


@contextmanager
def damage_reported(file: File) -> Iterator[None]:
    try:
        yield
    except (OSError, LookupError, ValueError, TypeError, AttributeError, RuntimeError) as error:
        cause = str(error).partition("\n")[0][:150]
        raise ValueError(
            f"{file} is not a fit that topiczoo saved, or is damaged ({cause}). Check the path, or copy it again."
        ) from error


def _put(group: Any, name: str, values: np.ndarray, dims: list[str]) -> str:
    import h5py

    name, dims = _legal(name), list(map(_legal, dims))
    for dim, size in zip(dims, values.shape, strict=True):
        if dim not in group.dimensions:
            group.dimensions[dim] = size
    if values.dtype.kind not in "biuf":
        labels = [str(label).replace("\0", "").encode(errors="replace").decode() for label in values]
        return group.create_variable(name, dims, h5py.string_dtype(), np.array(labels, object)).name
    options = {"fletcher32": True, "chunks": _chunks(values)} if values.ndim and values.size else {}
    is_bool = values.dtype.kind == "b"
    variable = group.create_variable(name, dims, data=values.view(np.int8) if is_bool else values, **options)
    if is_bool:
        variable.attrs["dtype"] = "bool"  # as xarray marks them
    return variable.name


def _get(root: Any, place: str) -> np.ndarray:
    import h5py

    node = root
    for name in place.strip("/").split("/"):
        if not isinstance(node.get(name, getlink=True), h5py.HardLink):
            raise LookupError(f"{place} is missing")
        node = node[name]
    # HDF5 can draw an array from other files, or make up a huge one from nothing.
    if node.external or node.is_virtual or node.dtype.kind not in "iuf" or node.nbytes > root.id.get_filesize():
        raise ValueError(f"{place} is not an array of numbers within the file")
    return node[...]


def _chunks(values: np.ndarray) -> tuple[int, ...]:
    """Whole trailing axes, about a million cells at a time."""
    room, chunks = 2**20, []
    for size in reversed(values.shape):
        chunks.append(-(-size // -(-size // room)))
        room = max(room // size, 1)
    return tuple(reversed(chunks))


def _legal(name: str) -> str:
    return name.replace("%", "%25").replace("/", "%2F")


def _identity(array: np.ndarray) -> Any:
    return array.ctypes.data, array.shape, array.strides, array.dtype
