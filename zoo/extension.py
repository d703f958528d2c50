"""A corpus with more documents after its own, for a fit to go on with."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from numbers import Real
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

from topiczoo.models.alerts import warn
from topiczoo.models.corpus import Corpus
from topiczoo.models.graphs import Links
from topiczoo.models.new_documents import in_vocabulary, joined_meta

_COMPARED = 1000  # documents
_MANY_UNKNOWN = 0.25  # of the new tokens; pruning alone leaves a tenth or so


def extended(old: Corpus, new: Corpus | Iterable[str]) -> Corpus:
    if not (isinstance(new, Corpus) and new.stored and new.vocab == old.vocab):
        new, unknown = in_vocabulary(new, old)
        if unknown > _MANY_UNKNOWN * (total := unknown + new.lengths.sum()):
            warn(
                f"{unknown:,} of the {total:,} new tokens are not in the fit's vocabulary, and are left out. To learn "
                "new words, build one corpus of all the documents and fit it afresh."
            )
    if not new.observed:
        raise ValueError("The new documents' words are hidden by without_observations, so there is nothing to fit.")
    ids = _new_ids(old, new)
    meta = joined_meta(old, new).set_axis(old.ids.append(ids))
    _unite_types(meta, old)
    links = {name: _joined_links(name, old, new, ids) for name in old.links}
    if old.texts is not None and new.texts is None:
        warn("The new documents have no texts, so the updated fit keeps none of the old ones.")
    texts = None if old.texts is None or new.texts is None else np.concatenate([old.texts, new.texts])
    return replace(old, counts=_stacked(old, new), meta=meta, links=links, texts=texts, pruned=None, dropped=None)


def _unite_types(meta: pd.DataFrame, old: Corpus) -> None:
    """One file's 1 is another's "1". Left so, they would be two levels."""
    for name in meta.columns:
        values = meta[name].astype(object)
        if meta[name].dtype.kind == "O" and set(map(type, values.dropna())) > {str}:
            numbers = pd.to_numeric(values, errors="coerce")
            if old.meta[name].dtype.kind not in "iuf":
                meta[name] = values.map(lambda value: str(value) if isinstance(value, Real) else value, "ignore")
            elif (odd := values[numbers.isna() & values.notna()]).empty:
                meta[name] = numbers
            else:
                raise ValueError(
                    f"Column {name!r} holds numbers for the fit's documents, but {odd.iloc[0]!r} for a new one. "
                    "Correct that value, or drop the column from the new documents if the model does not read it."
                )


def _new_ids(old: Corpus, new: Corpus) -> pd.Index:
    """Their own, or else their row numbers in the longer corpus."""
    repeated = new.ids[new.ids.astype(str).isin(old.ids.astype(str))]
    if len(repeated) and new.has_ids:
        raise ValueError(
            f"{len(repeated)} of the new documents have the id of an old one, such as {repeated[0]!r}. Leave out those "
            "that the fit has already, or give them other ids."
        )
    if len(repeated) > 1 and old.ids.is_unique and new.ids.is_unique and repeated.isin(old.ids).all():
        ours, theirs = (each[each.ids.get_indexer(repeated[:_COMPARED])].counts for each in (old, new))
        if ours.nnz and not (ours != theirs).nnz:
            raise ValueError(
                f"The new documents repeat the fit's own, row for row from row {repeated[0]}, and would count twice. "
                "Pass only those that it does not have, as in corpus[len(fit.corpus):]."
            )
    if old.ids.dtype.kind in "iu":
        return pd.RangeIndex(len(new)) + old.ids.max() + 1 if len(repeated) else new.ids
    if not new.has_ids:
        raise ValueError(f"The fit's documents have ids such as {old.ids[0]!r}. Build the new corpus with `ids=` too.")
    return new.ids


def _joined_links(name: str, old: Corpus, new: Corpus, ids: pd.Index) -> Links:
    own, theirs = old.links[name], new.links.get(name)
    if not ids.equals(new.ids):
        # The numbers were the new corpus's own, so they name none of the old documents, nor any that those link to.
        own, theirs = _inside(own, old, old.ids), theirs and _inside(theirs, new, ids)
    elif theirs and np.array_equal(theirs.ends, own.ends):  # two parts of one corpus
        return own
    return Links(np.concatenate([own.ends, theirs.ends]), np.r_[own.weights, theirs.weights]) if theirs else own


def _inside(links: Links, corpus: Corpus, ids: pd.Index) -> Links:
    """The links among the corpus's own documents, under these new ids."""
    pairs, weights = links.among(corpus.ids)
    return Links(ids.to_numpy()[pairs], weights)


def _stacked(*parts: Corpus) -> sp.csr_matrix:
    if not any(part.stored for part in parts):
        return sp.vstack([part.counts for part in parts], "csr")
    from .readers import store

    def blocks() -> Iterator[sp.csr_matrix]:
        for part in parts:
            part.check_stored()
            yield from part.stored.blocks() if part.stored else [part.counts]

    # The files stay open, and so outlive their folder.
    with tempfile.TemporaryDirectory(prefix="topiczoo-", ignore_cleanup_errors=True) as folder:
        return store(blocks(), Path(folder, "corpus"), vocab=parts[0].vocab).counts
