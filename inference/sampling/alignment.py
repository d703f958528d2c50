"""One numbering of the topics for all draws: a draw matches its chain's mean, and the chains match each other."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..sites import INPUT_DIMS, Survey
from .draw import Arrays, Draw
from .record import SIZES, Record
from .symmetry import Symmetry


class Alignment:
    """`names` are those under which the inputs are recorded.

    The `pivot`, whose numbering all end with, and the chains' `references` are square roots of a `topic_word`.
    """

    def __init__(
        self, symmetry: Symmetry, survey: Survey, names: dict[str, str], record: Record, pivot: np.ndarray
    ) -> None:
        self._symmetry, self._names, self._record, self._pivot = symmetry, names, record, pivot
        self._unknown = {name for name, site in survey.sites.items() if site.unknown}

    @property
    def interchangeable(self) -> int:
        return sum(map(len, self._symmetry.groups))

    def of_draw(self, draw: Draw, chain: int, references: list[np.ndarray]) -> Draw:
        count = self._record.counts[chain]
        if count and count & (count - 1) == 0:  # at 1, 2, 4, 8 draws and so on
            references[chain] = np.sqrt(self._mean(chain), dtype=np.float32)
        topic_word = draw.means.get("topic_word", draw.inputs["topic_word"])
        return self._symmetry.renumber_draw(draw, self._symmetry.match(topic_word, references[chain]))

    def rewrite_chains(self, references: list[np.ndarray], derive: Callable[[Arrays], Arrays] | None) -> None:
        """Chains that have left the SVI fit may each have matched it in another way."""
        axes = {self._names[side]: [dims.index("topic")] for side, dims in INPUT_DIMS.items()} | {SIZES: [0]}
        symmetry = self._symmetry._replace(axes=axes | self._symmetry.axes)

        def renumbered(order: np.ndarray, values: Arrays) -> Arrays:
            values = symmetry.renumber(values, order)
            if derive and self._unknown < values.keys():
                values |= derive({name: values[name] for name in self._unknown})
            return values

        means = np.array([self._mean(chain) for chain in range(len(references))])
        for chain, order in enumerate(symmetry.agree(means, self._pivot)):
            if (order != np.arange(len(order))).any():
                self._record.rewrite(chain, partial(renumbered, order), set(filter(symmetry.only_moves, symmetry.axes)))
                references[chain] = references[chain][order]

    def _mean(self, chain: int) -> np.ndarray:
        return self._record.mean(chain, self._names["topic_word"])
