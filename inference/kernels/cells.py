"""The loop over cells on a CPU: all topics of each, or only those on its shortlist."""

from typing import Any

import numpy as np

from .lanes import (
    WIDTH,
    add_rounded,
    larger,
    load,
    load_first,
    logarithm,
    prefetch,
    row_totals,
    splat,
    store,
    store_first,
    total,
)
from .shortlists import FROM_TOPICS, rank
from .tables import stride
from .threads import compiled, inlined

STAGE = WIDTH  # cells that go through each stage together: their totals, divisions and logs are one vector each


def unrolled(num_topics: int) -> tuple[int, ...]:
    """A tuple with an item for each vector of topics. Numba compiles for its length, and unrolls the loops over topics.

    That saves a fifth of the time, and costs a second for each new length. Long loops do not need it: theirs is empty.
    """
    return (0,) * -(-num_topics // WIDTH) if num_topics < FROM_TOPICS else ()


@inlined
def _joint(scratch: np.ndarray, at: int, width: int, pseudo: Any, eta: Any, own: Any) -> Any:
    """The weights of a vector of topics. The first rows of `scratch` hold the document's side."""
    return (
        larger(load(scratch, at) - own, load(scratch, width + at))
        * larger(pseudo - own, eta)
        * load(scratch, 2 * width + at)
    )


@compiled
def sweep_cells(
    rows: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    cell_words: np.ndarray,
    cell_counts: np.ndarray,
    doc_counts: np.ndarray,
    doc_prior: np.ndarray,
    tilt: np.ndarray,
    word_counts: np.ndarray,
    word_prior: np.ndarray,
    topic_scale: np.ndarray,
    units: np.ndarray,
    rare: np.ndarray,
    lists: np.ndarray | None,
    portions: np.ndarray,
    ranking: bool,
    doc_out: np.ndarray,
    word_out: np.ndarray | None,
    log_likelihood: np.ndarray,
    scratch: np.ndarray,
    vectors: tuple[int, ...],
) -> None:
    """Add to the outputs each document's cells from `starts` to `ends`.

    With `lists`, only the listed topics are counted. While `ranking`, the lists are written and the rest are counted.
    """
    num_topics, width = doc_out.shape[1], len(vectors) * WIDTH or scratch.shape[1]
    at_pseudo, at_prior, at_weight, at_plug_in, at_sum, at_cells = 0, width, 2 * width, 3 * width, 4 * width, 5 * width
    at_partial, blocks = at_cells + STAGE * width, width // WIDTH
    counts_step, prior_step, last_cell = stride(word_counts), stride(word_prior), len(cell_words) - 1
    shares, guessed, totals = np.empty(STAGE, np.float32), np.empty(STAGE, np.float32), np.empty(STAGE, np.float32)
    masses, refined = np.empty(blocks, np.float32), np.empty(STAGE, np.intp)
    for position in range(len(rows)):
        doc = rows[position]
        assigned = mass = tilted = splat(0)
        for k in range(0, width, WIDTH):
            n = load_first(doc_counts, doc * stride(doc_counts) + k, num_topics - k)
            alpha = load_first(doc_prior, doc * stride(doc_prior) + k, num_topics - k)
            lean = load_first(tilt, doc * stride(tilt) + k, num_topics - k)
            weight = lean * load(topic_scale, k)
            store(scratch, at_pseudo + k, n + alpha)
            store(scratch, at_prior + k, alpha)
            store(scratch, at_weight + k, weight)
            store(scratch, at_plug_in + k, (n + alpha) * weight)
            store(scratch, at_sum + k, load_first(doc_out, position * num_topics + k, num_topics - k))
            assigned, mass, tilted = assigned + n, mass + alpha, tilted + (n + alpha) * lean
        # What is left of the document's tilted pseudo-counts once a token is taken out.
        remaining = (max(total(assigned) - 1, 0) + total(mass)) / (total(assigned) + total(mass))
        normaliser, log_sum = splat(np.float32(1 / (total(tilted) * remaining))), 0.0
        end = ends[doc]
        for first in range(starts[doc], end, STAGE):
            size, num_refined = min(STAGE, end - first), np.uintp(0)
            for j in range(size):
                cell = np.uintp(first + j)
                word, summed = cell_words[cell], splat(0)
                refined[num_refined] = j  # without a branch, which could not be predicted
                num_refined += np.uintp(rare[np.uintp(word)])
                later = min(first + j + STAGE, last_cell)
                ahead = cell_words[np.uintp(later)]
                if lists is not None and not ranking:
                    for b in range(lists[np.uintp(later), 0]):
                        k = lists[np.uintp(later), np.uintp(b + 1)] * WIDTH
                        prefetch(word_counts, ahead * counts_step + k)
                        if word_out is not None:
                            prefetch(word_out, ahead * width + k)
                for b in range(blocks if lists is None or ranking else lists[cell, 0]):
                    k = (b if lists is None or ranking else lists[cell, np.uintp(b + 1)]) * WIDTH
                    if lists is None or ranking:
                        if word_out is None:
                            prefetch(word_prior, ahead * prior_step + k)
                        else:
                            prefetch(word_out, word * width + k)
                    pseudo = load(word_counts, word * counts_step + k) + load(word_prior, word * prior_step + k)
                    summed = summed + load(scratch, at_plug_in + k) * pseudo
                store(scratch, at_partial + j * WIDTH, summed)
            store(shares, 0, splat(1) / row_totals(scratch, at_partial))
            for j in range(size):
                cell = np.uintp(first + j)
                word, ahead = cell_words[cell], cell_words[np.uintp(min(first + j + STAGE, last_cell))]
                share = splat(shares[np.uintp(j)] * (np.float32(1) if lists is None or ranking else portions[cell, 0]))
                summed = splat(0)
                for b in range(blocks if lists is None or ranking else lists[cell, 0]):
                    k = (b if lists is None or ranking else lists[cell, np.uintp(b + 1)]) * WIDTH
                    if lists is None or ranking:
                        prefetch(word_counts, ahead * counts_step + k)
                    eta = load(word_prior, word * prior_step + k)
                    pseudo = load(word_counts, word * counts_step + k) + eta
                    joint = _joint(scratch, k, width, pseudo, eta, load(scratch, at_plug_in + k) * pseudo * share)
                    store(scratch, at_cells + j * width + k, joint)
                    summed = summed + joint
                store(scratch, at_partial + j * WIDTH, summed)
            store(guessed, 0, row_totals(scratch, at_partial))
            for index in range(num_refined):
                j = refined[np.uintp(index)]
                cell = np.uintp(first + j)
                word, summed = cell_words[cell], splat(0)
                share, second = (
                    splat(shares[np.uintp(j)] / np.float32(2)),
                    splat(np.float32(0.5) / guessed[np.uintp(j)]),
                )
                if lists is not None and not ranking:
                    share, second = share * splat(portions[cell, 0]), second * splat(portions[cell, 1])
                for b in range(blocks if lists is None or ranking else lists[cell, 0]):
                    k = (b if lists is None or ranking else lists[cell, np.uintp(b + 1)]) * WIDTH
                    eta = load(word_prior, word * prior_step + k)
                    pseudo = load(word_counts, word * counts_step + k) + eta
                    own = (
                        load(scratch, at_plug_in + k) * pseudo * share
                        + load(scratch, at_cells + j * width + k) * second
                    )
                    joint = _joint(scratch, k, width, pseudo, eta, own)
                    store(scratch, at_cells + j * width + k, joint)
                    summed = summed + joint
                store(scratch, at_partial + j * WIDTH, summed)
            store(totals, 0, row_totals(scratch, at_partial) if num_refined else load(guessed, 0))
            counts = load_first(cell_counts, first, size)
            if lists is None or ranking:
                store(scratch, at_partial, counts * logarithm(load(totals, 0) * normaliser))
                log_sum += total(load_first(scratch, at_partial, size))
            if lists is not None and ranking:
                for j in range(size):
                    cell = np.uintp(first + j)
                    word, summed, left_out = cell_words[cell], splat(0), splat(0)
                    portions[cell, 2] = rank(scratch, at_cells + j * width, totals[j], masses, lists, cell)
                    for b in range(lists[cell, 0]):
                        k = lists[cell, np.uintp(b + 1)] * WIDTH
                        eta = load(word_prior, word * prior_step + k)
                        pseudo = load(word_counts, word * counts_step + k) + eta
                        own = load(scratch, at_plug_in + k) * pseudo * splat(shares[j])
                        summed, left_out = summed + own, left_out + _joint(scratch, k, width, pseudo, eta, own)
                        store(scratch, at_cells + j * width + k, splat(0))
                    portions[cell, 0], portions[cell, 1] = total(summed), total(left_out) / guessed[j]
            store(shares, 0, counts / load(totals, 0))
            for j in range(size):
                cell = np.uintp(first + j)
                word = cell_words[cell]
                share = splat(shares[np.uintp(j)] * (np.float32(1) if lists is None or ranking else portions[cell, 2]))
                # Rounded to the nearest unit, a very common word's small shares would all be lost.
                dither = splat(
                    np.float32(((doc * 40503 + word * 30011) & 65535) + 1) / np.float32(65538) - np.float32(0.5)
                )
                in_units = share * splat(units[np.uintp(word)])
                for b in range(blocks if lists is None or ranking else lists[cell, 0]):
                    k = (b if lists is None or ranking else lists[cell, np.uintp(b + 1)]) * WIDTH
                    joint = load(scratch, at_cells + j * width + k)
                    store(scratch, at_sum + k, load(scratch, at_sum + k) + joint * share)
                    if word_out is not None:
                        add_rounded(word_out, word * width + k, joint * in_units + dither)
        for k in range(0, width, WIDTH):
            store_first(doc_out, position * num_topics + k, num_topics - k, load(scratch, at_sum + k))
        log_likelihood[position] += log_sum


@compiled
def cut_by_word(starts: np.ndarray, cell_words: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """For each document, the bounds of its cells in each of these ranges of words."""
    number = len(bounds) - 1
    cuts = np.empty((number + 1, len(starts) - 1), np.int64)
    for doc in range(len(starts) - 1):
        cell = starts[doc]
        for tile in range(number):
            while cell < starts[doc + 1] and cell_words[cell] < bounds[tile]:
                cell += 1
            cuts[tile, doc] = cell
        cuts[number, doc] = starts[doc + 1]
    return cuts
