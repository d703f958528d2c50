"""What is kept of the draws, within a bound on memory."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..kernels.threads import compiled
from .draw import Arrays

SIZES = "topic_size"  # small enough for every draw to be kept
VERSIONS = "topic_versions"  # topic_word, where it has versions side by side


@dataclass
class Samples:
    """Every array has the chains on its first axis, except `sds`."""

    draws: Arrays  # (chain, draw, ...)
    thinned: Arrays  # the sites too large for that: every `stride`-th draw, from the first on
    stride: int
    means: Arrays  # over all draws, of conditional means where those are known
    sds: Arrays  # over all draws and chains
    stats: Arrays  # (chain, draw)
    warmup_stats: Arrays

    def together(self, names: list[str]) -> Arrays:
        """These sites at the draws that all of them have."""
        step = self.stride if self.thinned.keys() & set(names) else 1
        return {name: self.thinned[name] if name in self.thinned else self.draws[name][:, ::step] for name in names}

    def pick(self, number: int, seed: int, names: list[str]) -> Arrays:
        """Joint draws from any chains, without repeats: fewer than `number` if fewer were kept."""
        kept = self.together(names)
        shape = next(iter(kept.values())).shape[:2]
        chosen = np.unravel_index(np.random.default_rng(seed).permutation(np.prod(shape))[:number], shape)
        return {name: values[chosen] for name, values in kept.items()}


class Record:
    """Half of the memory is for the sites whose draws are all kept, smallest first, and half for the others."""

    CHANGING = ("counts", "_kept", "_thinned", "_stride", "_moments", "_transposed", "_stats", "_warmup_stats")

    def __init__(self, chains: int, megabytes: float) -> None:
        self._chains, self._budget = chains, megabytes * 2**20 / 2
        self.counts = [0] * chains
        self._kept: Arrays = {}
        self._thinned: set[str] = set()
        self._stride = 1
        self._moments: dict[str, np.ndarray] = {}  # (chain, 3, cells): sums of the means, the draws and their squares
        self._transposed: set[str] = set()
        self._stats: list[list[dict[str, Any]]] = [[] for _ in range(chains)]
        self._warmup_stats: list[list[dict[str, Any]]] = [[] for _ in range(chains)]

    def reserve(self, draws: int, example: Arrays) -> None:
        """Make room for this many draws of each chain, all told. Arrays handed out before stay as they are."""
        room, stride, thinned = self._budget, self._stride, set(self._thinned)
        for name in sorted(example.keys() - thinned, key=lambda name: example[name].nbytes):
            room -= example[name].nbytes * draws * self._chains
            thinned |= {name} if room < 0 else set()
        fitting = max(self._budget // max(sum(example[name].nbytes for name in thinned) * self._chains, 1), 1)
        if thinned:
            stride *= int(-(-draws // (fitting * stride)))
        for name, value in example.items():
            step, earlier_step = (stride if name in thinned else 1), self._step(name)
            kept = np.zeros((self._chains, -(-draws // step), *value.shape), value.dtype)
            if name in self._kept:
                earlier = self._kept[name][:, : -(-max(self.counts) // earlier_step) : step // earlier_step]
                kept[:, : earlier.shape[1]] = earlier
            else:
                self._moments[name] = np.zeros((self._chains, 3, value.size))
                self._transposed |= {name} if np.isfortran(value) else set()
            self._kept[name] = kept
        self._stride, self._thinned = stride, thinned

    def note(self, chain: int, stats: dict[str, Any], warming_up: bool) -> None:
        (self._warmup_stats if warming_up else self._stats)[chain].append(stats)

    def add(self, chain: int, values: Arrays, means: Arrays) -> None:
        for name, value in values.items():
            index, skipped = divmod(self.counts[chain], self._step(name))
            if not skipped:
                self._kept[name][chain, index] = value
            pair = (np.require(each, np.float32).ravel(self._order(name)) for each in (means.get(name, value), value))
            _accumulate(self._moments[name][chain].reshape(3, value.size), *pair)
        self.counts[chain] += 1

    def mean(self, chain: int, name: str) -> np.ndarray:
        return self._shaped(name, self._moments[name][chain, 0] / self.counts[chain])

    @property
    def whole(self) -> bool:
        return not self._thinned

    def rewrite(self, chain: int, change: Callable[[Arrays], Arrays], moved: Collection[str]) -> None:
        """Change a chain's draws. The moments of sites that are only `moved` change alike, and others' are retaken."""
        for index in range(self.counts[chain]):
            rows = {name: index // self._step(name) for name in self._kept if not index % self._step(name)}
            for name, value in change({name: self._kept[name][chain, row] for name, row in rows.items()}).items():
                self._kept[name][chain, rows[name]] = value
        for name, moments in self._moments.items():
            if name in moved:
                new = [change({name: self._shaped(name, moment)})[name] for moment in moments[chain]]
            else:
                kept = self._kept[name][chain, : -(-self.counts[chain] // self._step(name))].astype(float)
                new = [(kept**power).mean(0) * self.counts[chain] for power in (1, 1, 2)]
            moments[chain] = [np.ravel(moment, self._order(name)) for moment in new]

    def samples(self) -> Samples:
        """The draws that all chains have reached."""
        draws, total = min(self.counts), sum(self.counts)
        kept = {name: values[:, : -(-draws // self._step(name))] for name, values in self._kept.items()}
        sds = {}
        for name, moments in self._moments.items():
            _, first, second = moments.sum(0) / total
            sds[name] = self._shaped(name, np.sqrt(np.maximum(second - first**2, 0) * total / max(total - 1, 1)))
        return Samples(
            {name: values for name, values in kept.items() if name not in self._thinned},
            {name: values for name, values in kept.items() if name in self._thinned},
            self._stride,
            {name: np.stack([self.mean(chain, name) for chain in range(self._chains)]) for name in kept},
            sds,
            _columns([rows[:draws] for rows in self._stats]),
            _columns(self._warmup_stats),
        )

    def _step(self, name: str) -> int:
        return self._stride if name in self._thinned else 1

    def _order(self, name: str) -> Any:
        return "F" if name in self._transposed else "C"

    def _shaped(self, name: str, flat: np.ndarray) -> np.ndarray:
        return flat.reshape(self._kept[name].shape[2:], order=self._order(name))


def _columns(chains: list[list[dict[str, Any]]]) -> Arrays:
    return {name: np.array([[row[name] for row in rows] for rows in chains]) for name in next(iter(chains[0]), ())}


@compiled
def _accumulate(moments: np.ndarray, mean: np.ndarray, draw: np.ndarray) -> None:
    for cell in range(len(draw)):
        moments[0, cell] += mean[cell]
        moments[1, cell] += draw[cell]
        moments[2, cell] += np.float64(draw[cell]) ** 2
