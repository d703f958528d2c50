"""Ties between rows and mixing matrices, read from a function, against brute force."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from topiczoo.inference.structure.circuit import Circuit
from topiczoo.inference.structure.interactions import Interactions
from topiczoo.inference.structure.mixing import Mixing

RNG = np.random.default_rng(0)
X, OTHER = RNG.dirichlet(np.ones(3), (2, 8)).astype(np.float32)
SLOPES = RNG.normal(size=3).astype(np.float32)
RING = np.roll(np.eye(8, dtype=np.float32), 1, 1)
A, B = np.arange(8), np.roll(np.arange(8), 1)
DENSITIES = {  # the function, and the colours that it needs
    "separate rows": (lambda x, w: -((x @ w - 0.3) ** 2).sum() * 9, 1),
    "masked rows": (lambda x, w: jnp.where(A % 2 == 0, jnp.log(x[:, 0]), 0), 1),
    "edges": (lambda x, w: -w[0] * jnp.dot(A / 2, jnp.abs(x[A] - x[B]).sum(1)), 2),
    "a chain of slices": (lambda x, w: -9 * jnp.mean(jax.nn.relu(x[1:] - x[:-1])), 2),
    "an adjacency matrix": (lambda x, w: 3 * jnp.sum(x * (RING @ x)), 2),
    "means of groups": (lambda x, w: -(jax.ops.segment_sum(x, A // 4, 2) ** 2).sum() / 2, 4),
    "a branch": (lambda x, w: jnp.where(x[A, 0] > x[B, 1], 1.0, -1.0).sum(), 2),
    "a fill value": (lambda x, w: -jnp.sum((x - jnp.asarray(x).at[A + 1].get(mode="fill", fill_value=1.0)) ** 2), 2),
    "a product of sums": (lambda x, w: x[:, 0].sum() * x[:, 1].sum(), 8),
    "an unknown operation": (lambda x, w: 5 * jnp.sort(x[:, 0])[3], 8),
}


@pytest.mark.parametrize("name", DENSITIES)
def test_rows_are_accepted_as_if_one_at_a_time(name):
    density, colours = DENSITIES[name]
    values = {"x": X, "w": SLOPES}
    rows = Interactions(Circuit(lambda values: [density(values["x"], values["w"])], values), "x")
    assert rows.num_colours == colours
    for seed in range(10):
        ratios = np.random.default_rng(100 + seed).normal(-1, 1, 8)
        accepted = rows.accept(values, OTHER, ratios, np.random.default_rng(seed))
        noise, current = np.random.default_rng(seed).standard_exponential(8, np.float32), X
        for row in np.argsort(rows.colours, kind="stable"):
            trial = np.where(A[:, None] == row, OTHER, current)
            taken = density(trial, SLOPES).sum() - density(current, SLOPES).sum() + ratios[row] + noise[row] > 0
            assert accepted[row] == taken
            current = trial if taken else current


MIXTURES = {
    "matrix on the left": lambda x, w: (RING + np.eye(8)) / 2 @ x,
    "site on the left": lambda x, w: x @ jnp.outer(w, w) ** 2,
    "gathered and averaged": lambda x, w: x[np.column_stack([A, B])].mean(1),
    "with a constant part": lambda x, w: (w[0] ** 2 * x + 0.1) / (w[0] ** 2 + 0.3),
    "batched": lambda x, w: jnp.einsum("ds,dsk->dk", x, np.arange(48.0).reshape(8, 3, 2)),
    "stacked and chosen": lambda x, w: jnp.where(A[:, None] < 3, jnp.concatenate([x[4:], x[:4]]), x).T,
    "summed by group": lambda x, w: jax.ops.segment_sum(x, A // 3, 3),
}


@pytest.mark.parametrize("name", MIXTURES)
def test_the_mixing_matrix_is_the_jacobian(name):
    mixing = Mixing(Circuit(lambda values: [MIXTURES[name](values["x"], values["w"])], {"x": X, "w": SLOPES}), "x")
    for slopes in (SLOPES, 2 * SLOPES):
        jacobian = jax.jacobian(MIXTURES[name])(X, slopes).reshape(-1, X.size)
        np.testing.assert_allclose(mixing.matrix({"x": X, "w": slopes}).toarray(), jacobian, rtol=1e-5)
