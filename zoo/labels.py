"""Names and labels for the axes of a model's sites."""

from typing import Any

import numpy as np
import xarray as xr

from topiczoo.inference.sampling.run import SIZES
from topiczoo.inference.sites import INPUT_DIMS, Survey
from topiczoo.models.corpus import Corpus

# What a sampler records beside the sites. An input is in brackets where another site has its name.
RECORDED_DIMS: dict[str, tuple[str, ...]] = {SIZES: ("topic",), **INPUT_DIMS}


def labelled_input(side: str, values: np.ndarray, corpus: Corpus) -> xr.DataArray:
    dims = INPUT_DIMS[side]
    return xr.DataArray(values, _coords(dims, values.shape, corpus, {}), dims, name=side)


def labelled_sites(values: dict[str, np.ndarray], survey: Survey, corpus: Corpus, *leading: str) -> xr.Dataset:
    arrays = {}
    for name, value in values.items():
        site = survey.sites.get(name)
        dims = (*leading, *(_dims(name, survey) if site else RECORDED_DIMS[name.strip("<>")]))
        arrays[name] = xr.DataArray(value, _coords(dims, value.shape, corpus, site.coords if site else {}), dims)
    return xr.Dataset(arrays)


def _dims(name: str, survey: Survey) -> list[str]:
    """The model's own names, else those that observe_words implies, else `<site>_dim_<axis>`."""
    taken = {other.name for other in survey.sites.values() if other.kind not in ("observed", "factor")}
    dims: list[str] = []
    for axis, dim in enumerate(survey.dims(name)):
        dims.append(f"{name}_dim_{axis}" if dim is None or dim in dims or dim in taken else dim)
    return dims


def _coords(dims: tuple[str, ...], shape: tuple[int, ...], corpus: Corpus, own: dict[str, Any]) -> dict[str, Any]:
    known = {"doc": corpus.ids.to_numpy(), "word": np.array(corpus.vocab, object), **own}
    return {
        dim: known[dim] if len(known.get(dim, ())) == size else np.arange(size)
        for dim, size in zip(dims, shape, strict=True)
    }
