"""The exact Gibbs sampler of every token's topic: each draw sees the counts that the last one left."""

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..progress import require_topics
from .assignments import choose
from .hashing import two_uniforms, uniform
from .interface import FLOOR
from .lanes import WIDTH, at_most, exponential, load, padded_zeros, prefetch, splat, store, total, transpose
from .threads import compiled, inlined

_MOST_UNROLLED = 8  # vectors of topics
_SLACK = 2.0**-8  # how far below a topic's size its bound is set
# Where each field starts in the sweep's small arrays, which hold sixteen values of each.
_DOC, _TOKEN, _STEP, _END = range(0, 4 * WIDTH, WIDTH)
_WORD, _OLD, _STREAM = range(2 * WIDTH, 5 * WIDTH, WIDTH)
_FRACTION, _TEST, _MASS, _LANE, _PLAIN = range(0, 5 * WIDTH, WIDTH)
# Flat counts and weights; a mask that is 0 if all rows share their weights; 1 if the counts add to the weights.
_Side = tuple[np.ndarray, np.ndarray, int, np.float32]


class Tilt(NamedTuple):
    """A document with topic counts `n` gets the extra log weight `lean @ n - (bend @ n) ** 2 / 2`."""

    lean: np.ndarray
    bend: np.ndarray
    backward: np.ndarray  # the documents whose tokens are visited last to first


class Table:
    """Whole counts, and the weights that are added to them or stand in their place. Topics are last."""

    def __init__(self, rows: int, num_topics: int) -> None:
        self.padded = padded_zeros(rows, num_topics)
        self.counts, self.collapsed = self.padded[:, :num_topics], False
        self.weights = padded_zeros(1, num_topics)
        self._sums: dict[int, np.ndarray] = {}

    def set(self, weights: np.ndarray, collapsed: bool) -> None:
        """A collapsed Dirichlet's concentration, in one row if it is shared; or else probabilities."""
        if len(weights) != len(self.weights):
            self.weights = padded_zeros(len(weights), self.counts.shape[1])
        np.maximum(weights, FLOOR, out=self.weights[:, : self.counts.shape[1]])
        self.collapsed, self._sums = collapsed, {}

    def side(self) -> _Side:
        return self.padded.ravel(), self.weights.ravel(), -(len(self.weights) > 1), np.float32(self.collapsed)

    def weight_sums(self, axis: int) -> np.ndarray:
        if axis not in self._sums:
            sums = self.weights.sum(axis, dtype=float)
            self._sums[axis] = sums if axis else sums * (len(self.counts) // len(self.weights))
        return self._sums[axis]


class Tokens:
    """A topic for each token of a corpus, and the counts of those by document and by word."""

    CHANGING = ("topics",)

    def __init__(self, counts: sp.csr_matrix, num_topics: int) -> None:
        self.lengths = np.asarray(counts.sum(1), np.int64).ravel()
        self._first, self._words = np.r_[0, np.cumsum(self.lengths)], np.repeat(counts.indices, counts.data)
        self._words = self._words.astype(np.int32, copy=False)
        self.topics = self._counted = np.zeros(len(self._words), np.int16)
        self.docs, self.words = (Table(rows, num_topics) for rows in counts.shape)
        self.sizes = np.zeros(self.docs.padded.shape[1])  # each topic's number of tokens
        self.docs.counts[:, 0], self.sizes[0] = self.lengths, len(self.topics)
        self.words.counts[:, 0] = np.asarray(counts.sum(0)).ravel()
        self._scratch = padded_zeros(2 + 2 * WIDTH, num_topics).ravel()
        # Numba compiles for a tuple's length, and so unrolls the loops over topics.
        vectors = len(self.sizes) // WIDTH
        self._vectors = (0,) * vectors if vectors <= _MOST_UNROLLED else ()
        self._tilts: np.ndarray | None = None

    def restored(self) -> None:
        """Count the topics, which have replaced those of a new chain."""
        require_topics(self.topics, 0, self.docs.counts.shape[1])
        saved, self.topics = self.topics, self._counted
        self.move_to(saved.astype(np.int16), np.arange(len(self.lengths)))

    def sweep(self, key: int, tilt: Tilt | None = None) -> float:
        """Redraw every topic. Returns the mean log probability of a word given the rest of the state."""
        docs, words, num_topics = self.docs, self.words, self.docs.counts.shape[1]
        base = words.weight_sums(0) if words.collapsed else np.ones_like(self.sizes)
        tilted = tilt and self._padded(tilt)
        state = self._first, self._words, self.topics, self.sizes
        log_mass = _sweep(
            *state, docs.side(), words.side(), base, tilted, num_topics, self._vectors, key, self._scratch
        )
        if docs.collapsed:
            log_mass -= self.lengths @ np.log(np.maximum(self.lengths - 1, 0) + docs.weight_sums(1))
        return log_mass / max(len(self.topics), 1)

    def shares(self) -> np.ndarray:
        """An empty document has zeros."""
        return self.docs.counts / np.maximum(self.lengths, 1, dtype=np.float32)[:, None]

    def move_to(self, topics: np.ndarray, docs: np.ndarray) -> None:
        """Give these documents' tokens the topics that they have in `topics`."""
        _move_to(self._first, self._words, self.topics, self.sizes, self.docs.padded, self.words.padded, topics, docs)

    def _padded(self, tilt: Tilt) -> tuple[np.ndarray, ...]:
        num_docs, num_topics = tilt.lean.shape
        if self._tilts is None:
            self._tilts = padded_zeros(2 * num_docs, num_topics).reshape(2, num_docs, -1)
        self._tilts[0, :, :num_topics], self._tilts[1, :, :num_topics] = tilt.lean, tilt.bend
        return self._tilts[0].ravel(), self._tilts[1].ravel(), tilt.backward


@inlined
def _weigh(
    doc_side: _Side,
    word_side: _Side,
    tilt: tuple[np.ndarray, ...] | None,
    token: tuple[int, int, int, float],
    width: int,
    scale: np.ndarray,
    sums: np.ndarray,
    at: int,
) -> float:
    """Store the weights of a token that is out of the counts, each vector added to the last.

    Under a tilt, returns their total without it.
    """
    (doc_counts, doc_weights, doc_mask, doc_pull), (word_counts, word_weights, word_mask, word_pull) = (
        doc_side,
        word_side,
    )
    of_doc, of_word, old, bent = token
    if tilt is not None:
        # The old topic's gain is taken off all, which keeps the exponential in range.
        own_bend = tilt[1][np.uintp(of_doc + old)]
        others = np.float32(bent - own_bend)
        level = tilt[0][np.uintp(of_doc + old)] - own_bend * (others + np.float32(0.5) * own_bend)
    summed = plain = splat(0)
    for k in range(0, width, WIDTH):
        by_doc = load(doc_counts, of_doc + k) * splat(doc_pull) + load(doc_weights, (of_doc & doc_mask) + k)
        by_word = load(word_counts, of_word + k) * splat(word_pull) + load(word_weights, (of_word & word_mask) + k)
        weight = by_doc * by_word * load(scale, k)
        if tilt is not None:
            plain, bend = plain + weight, load(tilt[1], of_doc + k)
            gain = load(tilt[0], of_doc + k) - bend * (splat(others) + splat(0.5) * bend)
            weight = weight * exponential(gain - splat(level))
        summed = summed + weight
        store(sums, at + k, summed)
    return total(plain)


@inlined
def _choose_lanes(sums: np.ndarray, width: int, slots: np.ndarray) -> None:
    """The first half of `choose`, for sixteen tokens at once."""
    spare = WIDTH * width
    transpose(sums, width - WIDTH, width, spare)
    mass = lane = through = before = splat(0)
    for row in range(WIDTH):
        mass = mass + load(sums, spare + row * WIDTH)
    target = mass * load(slots, _FRACTION)
    for row in range(WIDTH - 1):
        through = through + load(sums, spare + row * WIDTH)
        passed = at_most(through, target)
        lane, before = lane + passed, before + passed * load(sums, spare + row * WIDTH)
    store(slots, _MASS, mass)
    store(slots, _LANE, lane)
    store(slots, _FRACTION, target - before)


@compiled
def _sweep(
    first_token: np.ndarray,
    words: np.ndarray,
    topics: np.ndarray,
    sizes: np.ndarray,
    doc_side: _Side,
    word_side: _Side,
    base: np.ndarray,
    tilt: tuple[np.ndarray, np.ndarray, np.ndarray] | None,
    num_topics: int,
    vectors: tuple[int, ...],
    key: int,
    scratch: np.ndarray,
) -> float:
    """One draw that waits for the last leaves the processor idle. So a round takes sixteen tokens, of different
    documents and words, which share only the topics' sizes. It proposes their topics at once, with lower bounds for
    the sizes, and then takes them in turn.

    A proposal is accepted with probability bound / size, which makes it an exact draw. If it is not, or an earlier
    token of the round has broken a bound, the token is drawn afresh with the true sizes.
    """
    doc_counts, (word_counts, word_weights, word_mask, growth) = doc_side[0], word_side
    width = WIDTH * len(vectors) if len(vectors) else len(sizes)
    by_bound, by_size, sums = scratch[:width], scratch[width : 2 * width], scratch[2 * width :]
    least, met_in = np.empty(num_topics), np.zeros(len(word_counts) // width, np.int32)
    # For each document in play: its row, next token, direction and end. For each slot of a round: the same and more.
    streams, held = np.zeros(4 * WIDTH, np.int64), np.zeros(5 * WIDTH, np.int64)
    slots, bent = np.zeros(5 * WIDTH, np.float32), np.zeros(WIDTH)
    active, next_doc, rounds, redraws, log_mass, stale = 0, 0, 0, 0, 0.0, True
    while True:
        while active < WIDTH and next_doc < len(first_token) - 1:
            start, end, step = first_token[next_doc], first_token[next_doc + 1], 1
            if tilt is not None:
                if tilt[2][next_doc]:
                    start, end, step = end - 1, start - 1, -1
                bent[active] = 0
                for cell in range(next_doc * width, next_doc * width + num_topics):
                    bent[active] += np.float64(tilt[1][cell]) * doc_counts[cell]
            streams[_DOC + active], streams[_TOKEN + active] = next_doc * width, start
            streams[_STEP + active], streams[_END + active] = step, end
            active, next_doc = active + (start != end), next_doc + 1
        if not active:
            return log_mass
        if stale:
            for k in range(num_topics):
                least[k] = np.floor(sizes[k] * (1 - _SLACK)) * growth
                by_bound[k] = np.float32(1) / np.float32(least[k] + base[k])
        # The processor does not follow sixteen streams by itself.
        further = streams[_TOKEN + rounds % WIDTH] + 3 * WIDTH * streams[_STEP + rounds % WIDTH]
        prefetch(words, further)
        prefetch(topics, further)
        rounds, filled, finished = rounds + 1, 0, False
        for stream in range(active):
            of_doc, token = streams[_DOC + stream], streams[_TOKEN + stream]
            word, topic = np.uintp(words[np.uintp(token)]), np.intp(topics[np.uintp(token)])
            if met_in[word] == rounds:  # it waits, whatever the topics are: the order of the draws is fixed
                continue
            met_in[word], of_word, free = rounds, np.intp(word) * width, np.uintp(filled)
            doc_counts[np.uintp(of_doc + topic)] -= 1
            word_counts[np.uintp(of_word + topic)] -= 1
            held[_DOC + free], held[_TOKEN + free] = of_doc, token
            held[_WORD + free], held[_OLD + free] = of_word, topic
            if tilt is not None:
                held[_STREAM + free] = stream
            following, filled = token + streams[_STEP + stream], filled + 1
            streams[_TOKEN + stream] = following
            if following == streams[_END + stream]:
                finished = True
            else:
                ahead = words[np.uintp(following)] * width
                for k in range(0, width, WIDTH):
                    prefetch(word_counts, ahead + k)
                    if word_mask:
                        prefetch(word_weights, ahead + k)
        for slot in range(WIDTH):
            slots[_FRACTION + slot], slots[_TEST + slot] = two_uniforms(key, rounds * WIDTH + slot)
        for slot in range(filled):
            if tilt is None:
                token = held[_DOC + slot], held[_WORD + slot], 0, 0.0
                _weigh(doc_side, word_side, tilt, token, width, by_bound, sums, slot * width)
            else:
                token = held[_DOC + slot], held[_WORD + slot], held[_OLD + slot], bent[held[_STREAM + slot]]
                slots[_PLAIN + slot] = _weigh(doc_side, word_side, tilt, token, width, by_bound, sums, slot * width)
        _choose_lanes(sums, width, slots)
        stale, broken, product = False, False, 1.0
        for slot in range(filled):
            of_doc, of_word, old = held[_DOC + slot], held[_WORD + slot], np.uintp(held[_OLD + slot])
            new = lane = np.intp(slots[_LANE + slot])
            for k in range(0, width - WIDTH, WIDTH):
                new += WIDTH * (sums[np.uintp(slot * width + k + lane)] <= slots[_FRACTION + slot])
            mass = slots[(_MASS if tilt is None else _PLAIN) + slot]
            sizes[old] -= 1
            broken |= sizes[old] < least[old]
            size = np.float32(sizes[np.uintp(new)] * growth + base[np.uintp(new)]) * by_bound[np.uintp(new)]
            if broken | (new >= num_topics) | (slots[_TEST + slot] * size >= 1):  # only rounding reaches the padding
                for k in range(num_topics):
                    by_size[k] = np.float32(1) / np.float32(sizes[k] * growth + base[k])
                stale, redraws, size = True, redraws + 1, np.float32(1)
                again = of_doc, of_word, np.intp(old), bent[held[_STREAM + slot]]
                plain = _weigh(doc_side, word_side, tilt, again, width, by_size, sums, 0)
                new, mass = choose(sums, 0, width, load(sums, width - WIDTH), uniform(key, -redraws), num_topics)
                mass = mass if tilt is None else plain
            if tilt is not None:
                change = np.float64(tilt[1][np.uintp(of_doc + new)]) - tilt[1][np.uintp(of_doc + np.intp(old))]
                bent[np.uintp(held[_STREAM + slot])] += change
            product = max(product * (mass / size), 1e-280)
            topics[np.uintp(held[_TOKEN + slot])] = new
            sizes[np.uintp(new)] += 1
            doc_counts[np.uintp(of_doc + new)] += 1
            word_counts[np.uintp(of_word + new)] += 1
        log_mass += math.log(product)
        for stream in range(active - 1 if finished else -1, -1, -1):
            if streams[_TOKEN + stream] == streams[_END + stream]:
                active -= 1
                bent[stream] = bent[active]
                for field in range(0, len(streams), WIDTH):
                    streams[field + stream] = streams[field + active]


@compiled
def _move_to(
    first_token: np.ndarray,
    words: np.ndarray,
    topics: np.ndarray,
    sizes: np.ndarray,
    doc_counts: np.ndarray,
    word_counts: np.ndarray,
    targets: np.ndarray,
    docs: np.ndarray,
) -> None:
    for doc in docs:
        for token in range(first_token[doc], first_token[doc + 1]):
            for topic, change in ((topics[token], -1), (targets[token], 1)):
                sizes[topic] += change
                doc_counts[doc, topic] += change
                word_counts[words[token], topic] += change
            topics[token] = targets[token]
