"""Random draws over whole tables, where NumPy's are too slow or underflow."""

import math

import numpy as np
import scipy.sparse as sp

from .hashing import new_key, two_uniforms, uniform
from .threads import compiled, inlined

LEAST = np.float32(1e-37)  # of a drawn probability, so that its log and its reciprocal are finite
_DRAWS_PER_CELL = 2**12  # more than any rejection sampler here will use
_CHUNK = 2**15  # cells whose first trials fit in the cache
_ONE, _HALF_STEP = np.float32(1), np.float32(2.0**-25)  # half a step keeps a uniform away from zero


def draw_dirichlet(concentration: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return normalise(log_gammas(concentration, rng))


def log_gammas(shapes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The logs of standard gamma draws, which underflow themselves at small shapes."""
    logs = np.array(shapes, np.float32)
    flat, key = logs.ravel("K"), new_key(rng)
    for first in range(0, len(flat), _CHUNK):
        chunk = flat[first : first + _CHUNK]
        points, tests = _first_trials(chunk, key, first)
        _log_gammas(chunk, np.log(points, out=points), tests, key, first)
    return logs


def normalise(logs: np.ndarray) -> np.ndarray:
    """The softmax of each row. `logs` becomes its logarithm."""
    logs -= logs.max(-1, keepdims=True)
    weights = np.exp(np.maximum(logs, np.float32(-80)))
    totals = weights.sum(-1, keepdims=True, dtype=float).astype(np.float32)
    logs -= np.log(totals)
    weights /= totals
    return np.maximum(weights, LEAST, out=weights)


def draw_tables(counts: np.ndarray, concentration: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The tables that each cell's customers take in a Chinese restaurant, summed where the concentration is shared."""
    tables = np.zeros(concentration.shape, np.float32)
    _draw_tables(counts, np.array(concentration, np.float32, order="C"), tables, new_key(rng))
    return tables


def draw_sources(
    mixing: sp.csr_matrix, sources: np.ndarray, mixed: np.ndarray, counts: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Each source's count, where `mixed` is `mixing @ sources` plus a rest, and has these counts. All are flat."""
    drawn = np.zeros(len(sources), np.float32)
    _draw_sources(mixing.indptr, mixing.indices, mixing.data, sources, mixed, counts, drawn, new_key(rng))
    return drawn


@inlined
def normal(key: int, number: int) -> np.float32:
    radius, angle = two_uniforms(key, number)
    return np.sqrt(np.float32(-2) * np.log(radius + _HALF_STEP)) * np.cos(np.float32(2 * math.pi) * angle)


@compiled
def log_gamma(shape: np.float32, key: int, cell: int) -> np.float32:
    """By the rejection samplers of Ahrens and Dieter below a shape of 1, and of Marsaglia and Tsang from there."""
    number = cell * _DRAWS_PER_CELL
    while shape < 1:
        (point, test), number = two_uniforms(key, number), number + 1
        reach = _ONE + shape / np.float32(math.e)
        point = (point + _HALF_STEP) * reach
        if point <= 1:
            log = np.log(point) / shape
            if test <= np.exp(-np.exp(log)):
                return log
        elif point < reach:
            log = np.log(-np.log((reach - point) / shape))
            if test <= np.exp((shape - _ONE) * log):
                return log
    centre = shape - 1 / 3
    while True:
        noise, test, number = np.float64(normal(key, number)), uniform(key, number + 1), number + 2
        cube = (1 + noise / math.sqrt(9 * centre)) ** 3
        if cube > 0 and (
            test < 1 - 0.0331 * noise**4
            or math.log(test + _HALF_STEP) < noise**2 / 2 + centre * (1 - cube + math.log(cube))
        ):
            return np.float32(math.log(centre * cube))


@compiled
def _first_trials(shapes: np.ndarray, key: int, first: int) -> tuple[np.ndarray, np.ndarray]:
    """The first trial of `log_gamma`, for NumPy to take the logs in vectors. It settles most small shapes."""
    points, tests = np.empty_like(shapes), np.empty_like(shapes)
    for cell in range(len(shapes)):
        point, tests[cell] = two_uniforms(key, (first + cell) * _DRAWS_PER_CELL)
        points[cell] = (point + _HALF_STEP) * (_ONE + shapes[cell] / np.float32(math.e))
    return points, tests


@compiled
def _log_gammas(shapes: np.ndarray, logs: np.ndarray, tests: np.ndarray, key: int, first: int) -> None:
    settled, others, count = np.empty(len(shapes), np.bool_), np.empty(len(shapes), np.uint32), 0
    for cell in range(len(shapes)):
        # The draw is at most 1 / series, so a test that passes here would pass in `log_gamma`.
        size = min(-logs[cell] / max(shapes[cell], np.float32(1e-30)), np.float32(1e30))
        near = min(size, np.float32(30))
        series = _ONE + near * (_ONE + near * (np.float32(1 / 2) + near * np.float32(1 / 6)))
        settled[cell] = (shapes[cell] < 1) & (size >= 0) & ((_ONE - tests[cell]) * series >= 1)
        logs[cell] = -size
    for cell in range(len(shapes)):
        others[count] = cell
        count += not settled[cell]
    for cell in others[:count]:
        usable = 0 < shapes[cell] < 1e38  # otherwise no trial would ever pass
        logs[cell] = log_gamma(shapes[cell], key, first + cell) if usable else -1e30
    for cell in range(len(shapes)):
        shapes[cell] = logs[cell]


@compiled
def _draw_tables(counts: np.ndarray, concentration: np.ndarray, tables: np.ndarray, key: int) -> None:
    by_row, by_column, number = len(tables) > 1, tables.shape[1] > 1, 0
    for row in range(counts.shape[0]):
        for column in range(counts.shape[1]):
            customers = int(counts[row, column])
            if customers > 0:
                mass, opened = concentration[row * by_row, column * by_column], 1
                for seated in range(1, customers):
                    opened += uniform(key, number + seated) * (mass + np.float32(seated)) < mass
                tables[row * by_row, column * by_column] += opened
                number += customers


@compiled
def _draw_sources(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    sources: np.ndarray,
    mixed: np.ndarray,
    counts: np.ndarray,
    drawn: np.ndarray,
    key: int,
) -> None:
    number = 0
    for cell in range(len(counts)):
        for _ in range(int(counts[cell])):
            left, number = uniform(key, number) * mixed[cell], number + 1
            for entry in range(indptr[cell], indptr[cell + 1]):
                left -= weights[entry] * sources[indices[entry]]
                if left < 0:
                    drawn[indices[entry]] += 1
                    break
