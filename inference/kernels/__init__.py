"""All of the cost in tokens, behind one interface."""

from collections.abc import Callable

import scipy.sparse as sp

from .accelerator import JaxKernel
from .cpu import NumbaKernel
from .interface import FLOOR, Counts, Kernel, Side, Sweep, of_rows

KERNELS: dict[str, Callable[[sp.csr_matrix, int], Kernel]] = {"numba": NumbaKernel, "jax": JaxKernel}

__all__ = ["FLOOR", "KERNELS", "Counts", "Kernel", "Side", "Sweep", "of_rows"]
