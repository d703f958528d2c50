"""Gibbs steps at the end of a fit, with the other sites held still.

In a short document, expected counts let each token echo itself through the others, and the topics blur.
"""

import numpy as np
from tqdm import tqdm

from . import team
from .engine import Engine
from .kernels.gibbs import Tokens
from .kernels.hashing import new_key
from .sites import INPUTS

_STEPS, _SHORT = 40, 80  # the mean length in tokens up to which they pay
_EXACT_UP_TO = 2**25  # tokens x topics: the exact sampler has one thread
_KEPT = np.float32(0.25)  # the share of the expected counts, which have no sampling noise


def finish_by_sampling(engine: Engine, steps: int | None, bar: tqdm) -> None:
    state = engine.state
    if steps is None:
        steps = _STEPS if engine.lengths[engine.lengths > 0].mean() <= _SHORT else 0
    if not all(map(state.plan.collapses, INPUTS)) or engine.enumerators or not steps:
        return
    state.plan.note("words", f"{steps} Gibbs steps to finish")
    if state.only_counts and state.tilt is None and engine.lengths.sum() * len(state.retired) <= _EXACT_UP_TO:
        _sample_exactly(engine, steps, bar)
        return
    moving = steps * 2 // 3
    for step in range(steps):
        engine.sampled_step(1 / max(step - moving + 3, 2))  # the last third are averaged
        bar.update()


def _sample_exactly(engine: Engine, steps: int, bar: tqdm) -> None:
    """Two sweeps a step, of which the last three quarters are averaged."""
    state, num_topics = engine.state, len(engine.state.retired)
    with team.alone():
        start = engine.new_chain()
    start.resample(*state.sides(), None, new_key(state.rng), 2)
    chain = Tokens(engine.matrix, num_topics)
    chain.move_to(start.topics, np.arange(len(engine.lengths)))
    tables = dict(zip(INPUTS, (chain.docs, chain.words), strict=True))
    for side, table in tables.items():
        table.set(state.side(side).prior, collapsed=True)
    sums, skipped = {side: np.zeros_like(table.counts) for side, table in tables.items()}, steps // 4
    for step in range(steps):
        for _ in range(2):
            chain.sweep(new_key(state.rng))
        for side in tables if step >= skipped else ():
            sums[side] += tables[side].counts
        bar.update()
    for side, summed in sums.items():
        # Process 0's: chains part ways between machines that round differently.
        sampled = team.current().first(summed / np.float32(steps - skipped))
        engine.counts[side] = _KEPT * engine.counts[side] + (1 - _KEPT) * sampled
    state.absorb(engine.counts)
