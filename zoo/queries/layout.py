"""Topics as points in a plane."""

import numpy as np
import scipy  # its slow submodules load when first used
from numpy.typing import ArrayLike

from .blas import one_thread
from .words import ranks

_STEPS = 200
_ROOM = 1.1  # points packed tightly into the unit circle would be 1.9 / sqrt(their number) apart


@one_thread()
def topic_map(topic_word: ArrayLike) -> np.ndarray:
    """A (topics, 2) array within the unit circle, in which topics with similar words lie close. The axes mean nothing.

    Only the order of the Hellinger distances is kept: most are close to 1, so their values would give one clump.
    """
    roots = np.sqrt(np.asarray(topic_word, float))
    if (size := len(roots)) < 2:
        return np.zeros((size, 2))
    squareform = scipy.spatial.distance.squareform
    wanted = squareform(np.sqrt(ranks(-squareform(roots @ roots.T, checks=False)[None])[0]))
    centring = np.eye(size) - 1 / size
    values, vectors = np.linalg.eigh(-centring @ wanted**2 @ centring / 2)
    points = vectors[:, :-3:-1] * np.sqrt(np.abs(values[:-3:-1]))
    points += np.random.default_rng(0).normal(0, 1e-3, points.shape)  # points that coincide would never part
    for _ in range(_STEPS):  # stress majorisation, from classical scaling
        pull = wanted / np.maximum(scipy.spatial.distance.cdist(points, points), 1e-12)
        points = (pull.sum(1)[:, None] * points - pull @ points) / size
    return _spread(points)


def _spread(points: np.ndarray) -> np.ndarray:
    """Pushed apart where they crowd, as unused topics do, so that each has room for its number."""
    room = min(_ROOM / np.sqrt(len(points)), 0.3)
    for _ in range(_STEPS):
        points = points / np.linalg.norm(points, axis=1).max()
        distances = np.maximum(scipy.spatial.distance.cdist(points, points), 1e-6)
        push = np.maximum(room / distances - 1, 0) / 4
        np.fill_diagonal(push, 0)
        points = points + push.sum(1)[:, None] * points - push @ points
    return points / np.linalg.norm(points, axis=1).max()
