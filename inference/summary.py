"""Estimates from a fitted state."""

import numpy as np
import scipy.sparse as sp

from .engine import Engine
from .enumeration import Enumerator
from .kernels import Side, of_rows
from .kernels.assignments import Assignments
from .plan import Rule
from .state import State, require_simplex

LONGEST_AVERAGED = 128
_PASSES_BY_LENGTH = {16: 24, LONGEST_AVERAGED: 4}  # Gibbs passes for documents of up to this many tokens
_EVEN_LENGTH = 20  # at this length the two estimates weigh the same; beyond it the sampler's noise dominates


def settle(engine: Engine, seed: int) -> None:
    """Undo the last step's momentum, and give each discrete site its likeliest value."""
    state = engine.state
    for site in filter(None, [*state.counted.values(), state.logistic]):
        site.settle()
    for enumerator in engine.enumerators:
        state.choices[enumerator.name] = enumerator.values[enumerator.probabilities.argmax(1)]
    if state.plan.collapses("doc_topic"):
        engine.counts["doc_topic"] = average_short_documents(
            engine.matrix, engine.keys, *state.sides(), state.tilt, seed
        )
        state.counted[state.plan.direct["doc_topic"]].absorb(engine.counts["doc_topic"])
    if state.computed:
        state.refresh(engine.lengths)
    state.shares = state.to_shares(engine.counts["doc_topic"], engine.lengths)


def average_short_documents(
    matrix: sp.csr_matrix, doc_keys: np.ndarray, docs: Side, words: Side, tilt: np.ndarray | None, seed: int
) -> np.ndarray:
    """Expected counts commit a short document to one reading of its words. Sampling averages over the readings."""
    counts, shortest, lengths = docs.counts.copy(), 1, np.asarray(matrix.sum(1), np.float32).ravel()
    keys = np.random.default_rng(seed).integers(2**62, size=2)
    for longest, passes in _PASSES_BY_LENGTH.items():
        rows, shortest = np.flatnonzero((shortest < lengths) & (lengths <= longest)), longest
        if rows.size:
            short, own_tilt = docs.of_rows(rows), of_rows(tilt, rows)
            chain = Assignments(matrix[rows], counts.shape[1], doc_keys[rows])
            chain.resample(short, words, own_tilt, keys[0])
            sampled = chain.averaged(short, words, own_tilt, keys[1], passes)
            counts[rows] += (sampled - short.counts) * (_EVEN_LENGTH / (_EVEN_LENGTH + lengths[rows, None]))
    return counts


def shared_doc_prior(state: State) -> np.ndarray | None:
    """The concentration, if that is all that the model says of a document, and is the same for every one."""
    name = state.plan.direct.get("doc_topic", "")
    if not state.plan.collapses("doc_topic") or name in state.plan.messaged:
        return None
    concentration = state.counted[name].concentration
    return concentration if len(concentration) == 1 < state.program.num_docs else None


def mean_input(state: State, enumerators: list[Enumerator], side: str) -> np.ndarray:
    """The posterior mean of an input of observe_words, in the model's orientation: in float64, unless it is on disk."""
    if isinstance(mean := state.mean(side), np.memmap):
        return mean
    for enumerator in enumerators:
        if side == "doc_topic" and enumerator.moves_words:
            mean = enumerator.mean_doc_topic()
    mean = np.array(mean.T if side == "topic_word" else mean, float, order="C")
    require_simplex(side, mean, state.program.reads.inputs[side])
    return mean / mean.sum(1, keepdims=True)


def estimates(state: State) -> tuple[dict[str, np.ndarray], ...]:
    """Of the unknown sites, then of the deterministic ones."""
    derived = state.program.survey.derived
    names = state.plan.sites(Rule.GRADIENT, Rule.POINT, Rule.TUNED) + derived
    values = state.values(also=state.counted)
    if names:
        read = set().union(*(state.program.reads.values[name] for name in names))
        values |= state.program.values_of(tuple(names))({name: values[name] for name in read})
    return tuple({name: np.asarray(values[name]) for name in each} for each in (state.program.free, derived))
