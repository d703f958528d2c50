"""SVI's posterior as plain arrays, and draws from it."""

from dataclasses import dataclass

import numpy as np

from .enumeration import Enumerator
from .kernels.variates import draw_dirichlet
from .program import Program
from .sampling.draw import Arrays
from .state import State


@dataclass
class Approximation:
    """Each site is independent of the others. Parameters and tuned sites do not vary."""

    dirichlets: Arrays  # concentrations
    centres: Arrays  # the program's other inputs
    scales: Arrays  # of the normals about some of those
    choices: Arrays  # each document's probabilities for a discrete site
    counted: list[str]

    @classmethod
    def of(cls, state: State, enumerators: list[Enumerator]) -> Approximation:
        program = state.program
        latent = {name: site for name, site in state.counted.items() if program.sites[name].kind == "latent"}
        needed = set().union(*program.reads.values.values()) - latent.keys()
        values = state.values(also=state.counted.keys() - latent.keys())
        return cls(
            {name: site.total() for name, site in latent.items()},
            {name: np.asarray(value) for name, value in values.items() if name in needed},
            state.scales(of_points=False),
            {each.name: each.probabilities for each in enumerators},
            sorted(program.counted),
        )

    def draw(self, program: Program, number: int, seed: int, names: list[str]) -> Arrays:
        rng, needed = np.random.default_rng(seed), set().union(*(program.reads.values[name] for name in names))
        constrain, types = program.values_of(tuple(names)), program.shapes.values
        draws = {name: np.empty((number, *program.sites[name].shape), types[name].dtype) for name in names}
        for index in range(number):
            values = dict(self.centres)
            for name in sorted(needed & self.dirichlets.keys()):
                values[name] = draw_dirichlet(self.dirichlets[name], rng)
            for name in sorted(self.scales):
                values[name] = values[name] + self.scales[name] * rng.standard_normal(values[name].shape, np.float32)
            for name, probabilities in self.choices.items():
                below = probabilities.cumsum(1)[:, :-1] < rng.random((len(probabilities), 1))
                values[name] = np.array(program.sites[name].choices)[below.sum(1)]
            for name, value in constrain(values).items():
                draws[name][index] = value
        return draws
