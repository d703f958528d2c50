"""The start of a fit that goes on from an earlier one, whose documents come first in its corpus."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from topiczoo.models.corpus import Corpus

from . import plain
from .kernels import Kernel, Side
from .posterior import Posterior
from .sites import Survey

_STEPS = 20


def require_same_topics(earlier: Posterior, survey: Survey) -> None:
    """Where the data names the topics, as labels do, new documents may add some or renumber them."""
    before, after = (
        [name for site in each.sites.values() for name in site.coords.get("topic", [])]
        for each in (earlier.survey, survey)
    )
    if before != after or earlier.survey.num_topics != survey.num_topics:
        added = ", ".join(sorted(map(repr, set(after) - set(before))))
        raise ValueError(
            f"The new documents change the model's topics{f', by adding {added}' * bool(added)}, so the old ones could "
            "not keep their numbers. Leave those documents out, or fit the model afresh to all of them."
        )


def centres(earlier: Posterior, survey: Survey) -> dict[str, np.ndarray]:
    """The values of the sites fitted by gradient, where new documents have not changed their shapes or labels."""
    known = earlier.approximation.centres if earlier.approximation else {}
    same = [name for name in known if name in survey.sites and name in earlier.survey.sites]
    return {
        name: known[name]
        for name in same
        if all(
            getattr(survey.sites[name], part) == getattr(earlier.survey.sites[name], part)
            for part in ("shape", "coords")
        )
    }


def topics(earlier: Posterior, corpus: Corpus) -> np.ndarray:
    """(word, topic), with any versions pooled."""
    assert earlier.doc_topic is not None
    return np.transpose(earlier.topics(corpus.lengths[: len(earlier.doc_topic)]))  # type: ignore[arg-type]


def sides(earlier: Posterior, corpus: Corpus, make_kernel: Callable[[sp.csr_matrix, int], Kernel]) -> tuple[Side, Side]:
    """The earlier proportions, followed by those inferred for the new documents, and the earlier topics."""
    assert earlier.doc_topic is not None
    words, (num_known, num_topics) = Side.fixed(topics(earlier, corpus)), earlier.doc_topic.shape
    new = plain.collapsed(np.zeros((corpus.num_docs - num_known, num_topics), np.float32), plain.ALPHA)
    plain.fold_in(make_kernel(corpus.counts[num_known:], num_topics), new, words, _STEPS)
    return Side.fixed(np.vstack([earlier.doc_topic, new.mean()])), words
