"""Which branch of a document's Dirichlet tree each of its tokens came down, given their topics."""

import numpy as np

from .hashing import uniform
from .threads import compiled, run_rows

_PASSES = 4


def draw_branches(whole: np.ndarray, upper: np.ndarray, lower: np.ndarray, key: int) -> np.ndarray:
    """(doc, branch, topic) counts, from (doc, topic) ones. The concentrations may have one row for all documents."""
    counts = np.zeros((len(whole), upper.shape[1], whole.shape[1]), np.float32)
    inputs = whole, np.array(upper, np.float32, order="C"), np.array(lower, np.float32, order="C"), key, counts
    run_rows(lambda *span: _draw(*span, *inputs), len(whole), whole.sum())
    return counts


@compiled
def _draw(
    first: int, end: int, whole: np.ndarray, upper: np.ndarray, lower: np.ndarray, key: int, out: np.ndarray
) -> None:
    """Collapsed Gibbs passes, of which the first adds the tokens one by one in a random order."""
    size = upper.shape[1]
    sums, weights = np.empty(size, np.float32), np.empty(size, np.float32)
    for doc in range(first, end):
        top, below, counts, number = upper[doc % len(upper)], lower[doc % len(lower)], out[doc], doc << 32
        topics = np.repeat(np.arange(whole.shape[1]), whole[doc].astype(np.int64))
        branches, sizes, masses = np.empty_like(topics), np.zeros(size, np.float32), below.sum(1)
        weights[:] = top / masses
        for step in range(_PASSES):
            for token in range(len(topics)):
                number += 2
                if step:
                    branch = branches[token]
                    counts[branch, topics[token]] -= 1
                    sizes[branch] -= 1
                    weights[branch] = (sizes[branch] + top[branch]) / (sizes[branch] + masses[branch])
                else:
                    other = token + int(uniform(key, number + 1) * np.float64(len(topics) - token))
                    topics[token], topics[other] = topics[other], topics[token]
                topic, total = topics[token], np.float32(0)
                for each in range(size):
                    total += weights[each] * (counts[each, topic] + below[each, topic])
                    sums[each] = total
                point, branch = uniform(key, number) * total, 0
                for each in range(size - 1):
                    branch += sums[each] <= point
                branches[token] = branch
                counts[branch, topic] += 1
                sizes[branch] += 1
                weights[branch] = (sizes[branch] + top[branch]) / (sizes[branch] + masses[branch])
