"""A few steps of L-BFGS.

SciPy's stops at the first infinite value and works in float64 through Fortran; here overflow is
routine (a step on a badly scaled covariate), and the vectors can hold millions of float32 values.
"""

from collections.abc import Callable

import numpy as np

_MEMORY, _BACKTRACKS = 8, 8
_LEAST_GAIN = 0.01  # nats


def ascend(
    function: Callable[[np.ndarray], tuple[float, np.ndarray]], value: float, gradient: np.ndarray, steps: int
) -> np.ndarray:
    """Climb from zero, where `function` has this value and gradient. Its curvature is near 1 along each axis."""
    x = np.zeros_like(gradient)
    history: list[tuple[np.ndarray, np.ndarray]] = []
    for _ in range(steps):
        direction = _direction(gradient, history[-_MEMORY:])
        slope, length = float(gradient @ direction), 1.0
        if not _LEAST_GAIN < slope < np.inf:
            break
        for _ in range(_BACKTRACKS):
            move = length * direction
            new_value, new_gradient = function(x + move)
            # A float32 sum cannot show a small gain; a slope that is still upward shows it instead.
            rounding = 1e-6 * abs(value) * (new_gradient @ direction > -slope / 2)
            if np.isfinite(new_value) and new_value + rounding > value + 1e-4 * length * slope:
                break
            length /= 4
        else:
            break
        if move @ (gradient - new_gradient) > 1e-6 * (move @ move):
            history.append((move, gradient - new_gradient))
        x, value, gradient = x + move, new_value, new_gradient
    return x


def _direction(gradient: np.ndarray, history: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    direction, weights = gradient.copy(), []
    for move, change in reversed(history):
        weights.append(move @ direction / (move @ change))
        direction -= weights[-1] * change
    if history:
        move, change = history[-1]
        direction *= move @ change / (change @ change)
    for (move, change), weight in zip(history, reversed(weights), strict=True):
        direction += (weight - change @ direction / (move @ change)) * move
    return direction
