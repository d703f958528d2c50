"""The settings of each method of inference."""

import math
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real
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
    start: "clustered" or "random". On some large corpora the second predicts a little better, with less coherence.
    kernel: "numba" or "jax"; by default JAX's when it has an accelerator.
    guide: a NumPyro guide or autoguide. With one, the fit is stock NumPyro SVI.
    learning_rate: Adam's, for stock SVI only.
    progress: show a progress bar; by default on a terminal or in a notebook.
    validation: held-out documents to score as the fit goes, for `fit.validation`. They do not affect it.
    distributed: share the sweeps among the processes of JAX's distributed runtime, which all make this same call.
    """

    max_steps: int | None = None
    tolerance: float = 3e-5
    batch_size: int | None = None
    gibbs_steps: int | None = None
    kernel: str | None = None
    guide: Any = None
    learning_rate: float = 0.03
    progress: bool | None = None
    validation: Any = None
    distributed: bool = False
    start: str = "clustered"

    def __post_init__(self) -> None:
        for name, least in {"max_steps": 1, "batch_size": 1, "gibbs_steps": 0}.items():
            if getattr(self, name) is not None:
                require_whole(name, getattr(self, name), least)
        if not (self.tolerance > 0 and self.learning_rate > 0):
            raise ValueError(
                f"tolerance and learning_rate must be above 0; got {self.tolerance}, {self.learning_rate}."
            )
        if self.start not in ("clustered", "random"):
            raise ValueError(f"start must be 'clustered' or 'random', not {self.start!r}.")
        if self.kernel not in (None, *KERNELS):
            raise ValueError(f"kernel must be one of {', '.join(KERNELS)}; got {self.kernel!r}.")

    @property
    def chosen_kernel(self) -> str:
        return self.kernel or ("numba" if jax.default_backend() == "cpu" else "jax")


@dataclass(frozen=True, kw_only=True)
class Sampler:
    """The settings that both samplers have."""

    chains: int = 4
    warmup: int = 500
    draws: int = 500
    thin: int = 1
    start: str = "fit"
    target_accept: float = 0.8
    memory_mb: float = 512
    progress: bool | None = None

    def __post_init__(self) -> None:
        for name, least in {"chains": 1, "warmup": 0, "draws": 1, "thin": 1}.items():
            require_whole(name, getattr(self, name), least)
        if self.start not in ("fit", "apart"):
            raise ValueError(f"start must be 'fit' or 'apart', not {self.start!r}.")
        require_share("target_accept", self.target_accept)
        if not (isinstance(self.memory_mb, Real) and 0 < float(self.memory_mb) < math.inf):
            raise ValueError(f"memory_mb must be a number above 0, not {self.memory_mb!r}.")


@dataclass(frozen=True, kw_only=True)
class MCMC(Sampler):
    """Exact sampling: Gibbs over each token's topic, with NUTS and Metropolis-Hastings for the other sites.

    chains, warmup, draws: each chain makes `warmup` iterations that are not kept, then keeps `draws`.
    thin: iterations for each draw that is kept.
    start: "fit" starts all chains at one SVI fit, to explore its mode; "apart" gives each a fit of its own.
    sweeps: passes over the tokens in one iteration; by default, enough to match the cost of the rest of it.
    target_accept: the acceptance rate that NUTS is tuned to. Raise it if there are divergences.
    memory_mb: the most that the kept draws may take. Large sites are thinned to fit.
    progress: show a progress bar; by default on a terminal or in a notebook.
    """

    sweeps: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sweeps is not None:
            require_whole("sweeps", self.sweeps, 1)


@dataclass(frozen=True, kw_only=True)
class NUTS(Sampler):
    """NumPyro's NUTS, on the model with its assignments summed out: a reference, for small corpora.

    It has the settings of `MCMC` but `sweeps`, and these.
    max_tree_depth: an iteration takes at most 2 ** this gradients.
    max_size: the largest problem to attempt, in unknowns plus non-zero counts times topics.
    """

    max_tree_depth: int = 10
    max_size: int = 100_000

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("max_tree_depth", "max_size"):
            require_whole(name, getattr(self, name), 1)


def method_settings(method: SVI | Sampler | str) -> SVI | Sampler:
    kinds: dict[str, type[SVI | Sampler]] = {"svi": SVI, "mcmc": MCMC, "nuts": NUTS}
    if isinstance(method, str) and method.lower() in kinds:
        return kinds[method.lower()]()
    if not isinstance(method, SVI | MCMC | NUTS):
        raise ValueError(
            f"method must be 'svi', 'mcmc' or 'nuts', or tz.SVI(...), tz.MCMC(...) or tz.NUTS(...), not {method!r}."
        )
    return method


def require_whole(name: str, value: Any, least: int, most: float = math.inf) -> None:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        allowed = f"from {least} to {most:,}" if most < math.inf else f"of {least} or more"
        raise ValueError(f"{name} must be a whole number {allowed}, not {value!r}.")


def require_share(name: str, value: Any) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise ValueError(f"{name} must lie between 0 and 1, not {value!r}.")


def progress_bar(wanted: bool | None, label: str, total: int | None = None, over: Iterable[Any] | None = None) -> tqdm:
    shown = sys.stderr.isatty() or "ipykernel" in sys.modules if wanted is None else wanted
    return tqdm(over, desc=label, total=total, unit=" steps", leave=False, disable=not shown)
