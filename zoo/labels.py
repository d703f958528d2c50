"""Names and labels for the axes of a model's sites."""

from typing import Any

import numpy as np
import xarray as xr

from topiczoo.inference.sites import Site, Survey
from topiczoo.models.corpus import Corpus

_INPUT_DIMS = {"doc_topic": ("doc", "topic"), "topic_word": ("topic", "word")}


def labelled_input(side: str, values: np.ndarray, corpus: Corpus) -> xr.DataArray:
    dims = _INPUT_DIMS[side]
    return xr.DataArray(values, _coords(dims, values.shape, corpus, {}), dims, name=side)


def labelled_sites(values: dict[str, np.ndarray], survey: Survey, corpus: Corpus, *leading: str) -> xr.Dataset:
    arrays = {}
    for name, value in values.items():
        site = survey.sites[name]
        dims = (*leading, *_dims(site, survey))
        arrays[name] = xr.DataArray(value, _coords(dims, value.shape, corpus, site.coords), dims)
    return xr.Dataset(arrays)


def _dims(site: Site, survey: Survey) -> list[str]:
    """The model's own names, else those that observe_words implies, else `<site>_dim_<axis>`."""
    implied = next((_INPUT_DIMS[side] for side, name in survey.direct.items() if name == site.name), site.dims)
    taken = {name for name, other in survey.sites.items() if other.kind not in ("observed", "factor")}
    dims: list[str] = []
    for axis, dim in enumerate(implied):
        dims.append(f"{site.name}_dim_{axis}" if dim is None or dim in dims or dim in taken else dim)
    return dims


def _coords(dims: tuple[str, ...], shape: tuple[int, ...], corpus: Corpus, own: dict[str, Any]) -> dict[str, Any]:
    known = {"doc": corpus.ids.to_numpy(), "word": np.array(corpus.vocab, object), **own}
    return {
        dim: known[dim] if len(known.get(dim, ())) == size else np.arange(size)
        for dim, size in zip(dims, shape, strict=True)
    }
