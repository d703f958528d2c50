"""All of the cost in tokens, behind one interface."""

from collections.abc import Callable

import scipy.sparse as sp

from .accelerator import JaxKernel
from .cpu import NumbaKernel
from .interface import FLOOR, Kernel, Side, Sweep

KERNELS: dict[str, Callable[[sp.csr_matrix, int], Kernel]] = {"numba": NumbaKernel, "jax": JaxKernel}

__all__ = ["FLOOR", "KERNELS", "Kernel", "Side", "Sweep"]
