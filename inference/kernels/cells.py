"""The loop over cells on a CPU: all topics of each, or only those on its shortlist."""

import math

import numpy as np

from .lanes import WIDTH, add_rounded, load, load_first, positive_part, prefetch, splat, store, store_first, total
from .shortlists import rank
from .tables import stride
from .threads import compiled

STAGE = 16  # cells that go through each stage together, so that their sums and divisions overlap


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
    lists: np.ndarray | None,
    portions: np.ndarray,
    ranking: bool,
    doc_out: np.ndarray,
    word_out: np.ndarray | None,
    log_likelihood: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Add to the outputs each document's cells from `starts` to `ends`.

    With `lists`, only the listed topics are counted. While `ranking`, the lists are written and the rest are counted.
    """
    num_topics, width = doc_out.shape[1], scratch.shape[1]
    at_counts, at_prior, at_weight, at_plug_in, at_sum, at_cells = 0, width, 2 * width, 3 * width, 4 * width, 5 * width
    counts_step, prior_step, last_cell = stride(word_counts), stride(word_prior), len(cell_words) - 1
    blocks = width // WIDTH
    shares, totals, masses = np.empty(STAGE, np.float32), np.empty(STAGE, np.float32), np.empty(blocks, np.float32)
    for position in range(len(rows)):
        doc = rows[position]
        assigned = mass = tilted = splat(0)
        for k in range(0, width, WIDTH):
            n = load_first(doc_counts, doc * stride(doc_counts) + k, num_topics - k)
            alpha = load_first(doc_prior, doc * stride(doc_prior) + k, num_topics - k)
            lean = load_first(tilt, doc * stride(tilt) + k, num_topics - k)
            weight = lean * load(topic_scale, k)
            store(scratch, at_counts + k, n)
            store(scratch, at_prior + k, alpha)
            store(scratch, at_weight + k, weight)
            store(scratch, at_plug_in + k, (n + alpha) * weight)
            store(scratch, at_sum + k, load_first(doc_out, position * num_topics + k, num_topics - k))
            assigned, mass, tilted = assigned + n, mass + alpha, tilted + (n + alpha) * lean
        # What is left of the document's tilted pseudo-counts once a token is taken out.
        remaining = (max(total(assigned) - 1, 0) + total(mass)) / (total(assigned) + total(mass))
        normaliser, log_sum = np.float32(1 / (total(tilted) * remaining)), 0.0
        end = ends[doc]
        for first in range(starts[doc], end, STAGE):
            size = min(STAGE, end - first)
            for j in range(size):
                cell = np.uintp(first + j)
                word, summed = cell_words[cell], splat(0)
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
                        prefetch(word_counts, ahead * counts_step + k)
                        if word_out is None:
                            prefetch(word_prior, ahead * prior_step + k)
                        else:
                            prefetch(word_out, word * width + k)
                    pseudo = load(word_counts, word * counts_step + k) + load(word_prior, word * prior_step + k)
                    summed = summed + load(scratch, at_plug_in + k) * pseudo
                shares[j] = (np.float32(1) if lists is None or ranking else portions[cell, 0]) / total(summed)
            for j in range(size):
                cell = np.uintp(first + j)
                word = cell_words[cell]
                share, summed = splat(shares[j]), splat(0)
                for b in range(blocks if lists is None or ranking else lists[cell, 0]):
                    k = (b if lists is None or ranking else lists[cell, np.uintp(b + 1)]) * WIDTH
                    m, eta = load(word_counts, word * counts_step + k), load(word_prior, word * prior_step + k)
                    own = load(scratch, at_plug_in + k) * (m + eta) * share
                    of_doc = positive_part(load(scratch, at_counts + k) - own) + load(scratch, at_prior + k)
                    joint = of_doc * (positive_part(m - own) + eta) * load(scratch, at_weight + k)
                    store(scratch, at_cells + j * width + k, joint)
                    summed = summed + joint
                totals[j] = total(summed)
            if lists is None or ranking:
                for j in range(size):
                    log_sum += cell_counts[np.uintp(first + j)] * math.log(totals[j] * normaliser)
            if lists is not None and ranking:
                for j in range(size):
                    cell = np.uintp(first + j)
                    word, summed = cell_words[cell], splat(0)
                    portions[cell, 1] = rank(scratch, at_cells + j * width, totals[j], masses, lists, cell)
                    for b in range(lists[cell, 0]):
                        k = lists[cell, np.uintp(b + 1)] * WIDTH
                        pseudo = load(word_counts, word * counts_step + k) + load(word_prior, word * prior_step + k)
                        summed = summed + load(scratch, at_plug_in + k) * pseudo
                        store(scratch, at_cells + j * width + k, splat(0))
                    portions[cell, 0] = total(summed) * shares[j]
            for j in range(size):
                cell = np.uintp(first + j)
                word = cell_words[cell]
                count = cell_counts[cell]
                if lists is not None and not ranking:
                    count *= portions[cell, 1]
                # Rounded to the nearest unit, a very common word's small shares would all be lost.
                dither = splat(
                    np.float32(((doc * 40503 + word * 30011) & 65535) + 1) / np.float32(65538) - np.float32(0.5)
                )
                share, unit = splat(count / totals[j]), splat(units[np.uintp(word)])
                for b in range(blocks if lists is None or ranking else lists[cell, 0]):
                    k = (b if lists is None or ranking else lists[cell, np.uintp(b + 1)]) * WIDTH
                    expected = load(scratch, at_cells + j * width + k) * share
                    store(scratch, at_sum + k, load(scratch, at_sum + k) + expected)
                    if word_out is not None:
                        add_rounded(word_out, word * width + k, expected * unit + dither)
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
