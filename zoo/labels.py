"""Names and labels for a model's sites, their axes and its predictions."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from topiczoo.inference.sampling.record import SIZES, VERSIONS
from topiczoo.inference.sites import INPUT_DIMS, Survey
from topiczoo.models.checks import not_found
from topiczoo.models.corpus import Corpus

Sites = Sequence[str] | str | None

# What a sampler records beside the sites. An input is in brackets where another site has its name.
RECORDED_DIMS: dict[str, tuple[str, ...]] = {SIZES: ("topic",), VERSIONS: ("topic", "version_word"), **INPUT_DIMS}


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
    known = {
        "doc": corpus.ids.to_numpy(),
        "word": np.array(corpus.vocab, object),
        **own,
        "topic": (),
    }  # topics go by number
    return {
        dim: known[dim] if len(known.get(dim, ())) == size else np.arange(size)
        for dim, size in zip(dims, shape, strict=True)
    }


def site_names(sites: Sites, known: Collection[str] | None) -> list[str] | None:
    if not isinstance(sites, Iterable | None):
        raise TypeError(
            f"Expected the name of a site, or a list of names, not {sites!r}. Pass other settings by keyword."
        )
    names = None if sites is None else [sites] if isinstance(sites, str) else list(sites)
    for name in names or []:
        if known is not None and name not in known:
            raise not_found("site", name, list(known))
    return names


def prediction_table(predictions: np.ndarray, levels: list[Any] | None) -> pd.DataFrame:
    if predictions.ndim == 1 and levels is None:
        return pd.DataFrame({"mean": predictions})
    probabilities = predictions if predictions.ndim == 2 else np.column_stack([1 - predictions, predictions])
    classes = pd.Index(range(probabilities.shape[1]) if levels is None else levels)
    label = classes[probabilities.argmax(1)]
    columns = {f"p({level})": column for level, column in zip(classes, probabilities.T, strict=True)}
    return pd.DataFrame({"mean": label if predictions.ndim == 2 else predictions, "label": label, **columns})
