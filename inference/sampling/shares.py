"""A sweep of the assignments when a term reads each document's shares of them."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..gradients import Values, term_gradients
from ..kernels.gibbs import Tilt, Tokens
from ..kernels.hashing import new_key
from ..program import SHARES
from .target import Target

_UNTILTED = 0.05  # of the proposals: a poor stand-in must not hold a document for ever


class ShareSampler:
    """Given the topics, documents are independent but for the terms. Each proposes a Gibbs pass in which a quadratic
    stands in for those, and Metropolis-Hastings corrects for the difference. A normal linear response has none.

    A pass is reversible because each document's tokens are visited forwards or backwards at random.
    """

    def __init__(self, target: Target) -> None:
        self._target, self._interactions = target, target.interactions(SHARES)
        self._stand_in = target.program.compile(self._quadratic)

    def sweep(
        self, tokens: Tokens, values: Values, centre: np.ndarray, rng: np.random.Generator
    ) -> tuple[float, np.ndarray]:
        """Returns the log-likelihood, and which documents were accepted: NaN where the proposal was the same shares.

        After the warm-up, `centre` must not follow the chain.
        """
        num_docs = len(tokens.lengths)
        per_token = np.float32((rng.random(num_docs) > _UNTILTED) / np.maximum(tokens.lengths, 1))
        lean, bend = map(np.asarray, self._stand_in({**values, SHARES: centre}, per_token))
        topics, before = tokens.topics.copy(), tokens.docs.counts.copy()
        log_likelihood = tokens.sweep(new_key(rng), Tilt(lean, bend, rng.random(num_docs) < 0.5))
        after = tokens.docs.counts
        change = after - before
        gain = _dot(lean, change) - _dot(bend, change) * _dot(bend, after + before) / 2
        accepted = self._interactions.accept(values, proposed := tokens.shares(), -gain, rng)
        tokens.move_to(topics, np.flatnonzero(~accepted))
        proposed[~accepted] = values[SHARES][~accepted]
        values[SHARES] = proposed
        return log_likelihood, np.where(change.any(1), accepted, np.nan)

    def _quadratic(self, run: Any, values: Values, per_token: Any) -> tuple[Any, Any]:
        """The terms' slope at the shares in `values`, and their curvature along that slope."""
        centre = values[SHARES]

        def gradient(shares: Any) -> Any:
            return term_gradients(self._target.plan, run, {**values, SHARES: shares}, [SHARES])[SHARES]

        slope = gradient(centre)
        slope, bend = slope - slope.mean(1, keepdims=True), jnp.zeros_like(slope)
        if self._interactions.num_colours == 1:  # otherwise the curvature would mix documents
            direction = slope / jnp.abs(slope).max(1, keepdims=True)
            direction = jnp.nan_to_num(direction - direction.mean(1, keepdims=True))
            curved = -jax.jvp(gradient, (centre,), (direction,))[1]
            bend = curved / jnp.sqrt(jnp.sum(curved * direction, 1, keepdims=True))
            bend -= jnp.sum(bend * centre, 1, keepdims=True)
        return tuple(jnp.where(jnp.isfinite(part), part, 0) * per_token[:, None] for part in (slope, bend))


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("dk,dk->d", left, right)
