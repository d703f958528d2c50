"""Reading and steering the messages that NumPyro sends for each site."""

from typing import Any

import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array
from numpyro.distributions import constraints
from numpyro.primitives import Messenger

from topiczoo.models.likelihood import Words

Message = dict[str, Any]


def bare(distribution: Any) -> Any:
    """The distribution inside any expansion and reinterpretation of batch axes."""
    while isinstance(distribution, dist.ExpandedDistribution | dist.Independent):
        distribution = distribution.base_dist
    return distribution


def unmasked(distribution: Any) -> Any:
    while isinstance(distribution := bare(distribution), dist.MaskedDistribution):
        distribution = distribution.base_dist
    return distribution


def support(message: Message) -> Any:
    return (
        message["kwargs"].get("constraint", constraints.real) if message["type"] == "param" else message["fn"].support
    )


def is_weighted(message: Message) -> bool:
    return message["scale"] is not None or isinstance(bare(message["fn"]), dist.MaskedDistribution)


class OnRows(Messenger):
    """Gives a subsampled plate "doc" these rows."""

    def __init__(self, rows: Any, function: Any = None) -> None:
        super().__init__(function)
        self._rows, self.subsampled = rows, False

    def __enter__(self) -> OnRows:
        super().__enter__()
        return self

    def process_message(self, message: Message) -> None:
        if message["type"] == "plate" and message["name"] == "doc" and message["args"][1] is not None:
            self.subsampled = True
            take_rows(message, jnp.asarray(self._rows))


def take_rows(plate: Message, rows: Array) -> None:
    plate["args"], plate["value"] = (plate["args"][0], len(rows)), rows


def words_in(distribution: Any) -> Words | None:
    return words if isinstance(words := unmasked(distribution), Words) else None
