"""The settings of a variational fit."""

import sys
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import jax
from tqdm import tqdm

from .kernels import KERNELS


@dataclass(frozen=True)
class SVI:
    """Variational inference. The defaults suit most corpora.

    max_steps: the most steps in each stage of the fit; 1,000 sweeps, or 20,000 steps of stock SVI.
    tolerance: stop when a step gains less than this in log-likelihood per token.
    batch_size: documents in a minibatch; by default only large corpora are cut into batches.
    gibbs_steps: steps with sampled counts that finish the fit; by default 40 for short documents, else none.
    kernel: "numba" or "jax"; by default JAX's when it has an accelerator.
    guide: a NumPyro guide or autoguide. With one, the fit is stock NumPyro SVI.
    learning_rate: Adam's, for stock SVI only.
    progress: show a progress bar; by default on a terminal or in a notebook.
    """

    max_steps: int | None = None
    tolerance: float = 3e-5
    batch_size: int | None = None
    gibbs_steps: int | None = None
    kernel: str | None = None
    guide: Any = None
    learning_rate: float = 0.03
    progress: bool | None = None

    def __post_init__(self) -> None:
        for name in ("max_steps", "batch_size"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Integral) and int(value) > 0):
                raise ValueError(f"{name} must be a whole number above 0, or None; got {value!r}.")
        if self.gibbs_steps is not None and not (isinstance(self.gibbs_steps, Integral) and self.gibbs_steps >= 0):
            raise ValueError(f"gibbs_steps must be a whole number, or None; got {self.gibbs_steps!r}.")
        if not (self.tolerance > 0 and self.learning_rate > 0):
            raise ValueError(
                f"tolerance and learning_rate must be above 0; got {self.tolerance}, {self.learning_rate}."
            )
        if self.kernel not in (None, *KERNELS):
            raise ValueError(f"kernel must be one of {', '.join(KERNELS)}; got {self.kernel!r}.")

    @property
    def chosen_kernel(self) -> str:
        return self.kernel or ("numba" if jax.default_backend() == "cpu" else "jax")

    def progress_bar(self) -> tqdm:
        watched = sys.stderr.isatty() or "ipykernel" in sys.modules
        shown = watched if self.progress is None else self.progress
        return tqdm(desc="Fitting", unit=" steps", leave=False, disable=not shown)
