"""The public names."""

import topiczoo.datasets as datasets
import topiczoo.models as models
from topiczoo.inference.convergence import ConvergenceWarning
from topiczoo.inference.settings import SVI
from topiczoo.models import factors, graphs, priors
from topiczoo.models.corpus import Corpus
from topiczoo.models.likelihood import observe_words
from topiczoo.models.response import observe_response

from .fitting import fit
from .readers import read
from .result import Fit
from .scoring import Score

__all__ = [
    "SVI",
    "ConvergenceWarning",
    "Corpus",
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
]
