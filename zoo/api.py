"""The public names."""

import topiczoo.datasets as datasets
import topiczoo.models as models
from topiczoo.inference.convergence import ConvergenceWarning
from topiczoo.inference.settings import MCMC, NUTS, SVI
from topiczoo.models import factors, graphs, priors
from topiczoo.models.corpus import Corpus
from topiczoo.models.likelihood import observe_words
from topiczoo.models.response import observe_response

from .diagnostics import Diagnosis
from .fitting import fit
from .readers import read
from .result import Fit
from .scoring import Score
from .simulation import simulate

__all__ = [
    "MCMC",
    "NUTS",
    "SVI",
    "ConvergenceWarning",
    "Corpus",
    "Diagnosis",
    "Fit",
    "Score",
    "datasets",
    "factors",
    "fit",
    "graphs",
    "models",
    "observe_response",
    "observe_words",
    "priors",
    "read",
    "simulate",
]
