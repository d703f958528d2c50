"""Where the number of topics is only a bound, merge topics for as long as the tokens set aside are predicted as well.

Gradient steps cannot do it: two copies of a topic share its tokens for ever.
"""

import copy
from collections.abc import Callable

import numpy as np
from scipy.special import xlogy

from . import team
from .engine import Engine
from .kernels import Kernel, Side
from .progress import capture, restore

Pair = tuple[int, int]

_RECOVERY, _TRIES = 60, 3  # sweeps before a trial is judged, and single merges tried in vain before the search ends
_DOUBT = 1.5  # standard errors by which the likelihood must fall for a merge to be undone


def retire_surplus(engine: Engine, aside: Kernel, steps: Callable[[int], object]) -> None:
    state = engine.state

    def held_out() -> np.ndarray:
        sides = Side.fixed(state.mean("doc_topic")), Side.fixed(state.mean("topic_word"))
        return aside.sweep(*sides, by_word=False).log_likelihood

    best, number, failed = held_out(), len(state.retired), list[Pair]()
    while len(failed) < _TRIES:
        number = min(number, max(int(np.count_nonzero(~state.retired)) // 4, 1))
        if not (pairs := _likeliest_merges(engine.counts, state.retired, failed)[:number]):
            break
        before = copy.deepcopy(capture(engine))
        engine.merge(pairs)
        steps(_RECOVERY)
        gains = held_out() - best
        if team.current().first(np.asarray(gains.sum() > -_DOUBT * gains.std() * np.sqrt(len(gains)))):
            best, failed = best + gains * (gains.sum() > 0), []
        else:
            restore(engine, before)
            failed, number = failed + (pairs if number == 1 else []), max(number // 2, 1)


def _likeliest_merges(counts: dict[str, np.ndarray], retired: np.ndarray, failed: list[Pair]) -> list[Pair]:
    """Disjoint pairs, by a guess at their gain: copies share their words, and a topic's pieces their documents."""
    sizes = counts["topic_word"].sum(0, dtype=float) + 1e-9
    overlap = sum((roots := np.sqrt(each / sizes)).T @ roots for each in counts.values())
    gains = (overlap - 1) * (xlogy(both := sizes + sizes[:, None], both) - (own := xlogy(sizes, sizes)) - own[:, None])
    gains = team.current().first(gains)
    pairs, taken = [], set(np.flatnonzero(retired).tolist())
    for cell in np.argsort(-gains, None, kind="stable").tolist():
        pair = divmod(cell, len(sizes))
        if pair[0] < pair[1] and pair not in failed and taken.isdisjoint(pair):
            pairs.append(pair)
            taken.update(pair)
    return pairs
