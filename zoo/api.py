"""The public names."""

import topiczoo.datasets as datasets
import topiczoo.models as models
import topiczoo.testing as testing
from topiczoo.inference.convergence import ConvergenceWarning
from topiczoo.inference.runtime import LostProcessError, connect
from topiczoo.inference.settings import MCMC, NUTS, SVI
from topiczoo.models import amortised, factors, graphs, logistic, priors
from topiczoo.models.corpus import Corpus
from topiczoo.models.likelihood import observe_counts, observe_words
from topiczoo.models.links import observe_links
from topiczoo.models.response import observe_response

from .baselines import lsi
from .diagnostics import Diagnosis
from .diagrams import diagram
from .evaluation import splits
from .evaluation.checks import Checks
from .evaluation.compare import compare
from .evaluation.comparison import Comparison
from .evaluation.external import External, given_topics
from .evaluation.scoring import Score
from .fitting import fit
from .readers import read, store, write
from .result import Fit
from .saving.fits import load
from .simulation import simulate

__all__ = [
    "MCMC",
    "NUTS",
    "SVI",
    "Checks",
    "Comparison",
    "ConvergenceWarning",
    "Corpus",
    "Diagnosis",
    "External",
    "Fit",
    "LostProcessError",
    "Score",
    "amortised",
    "compare",
    "connect",
    "datasets",
    "diagram",
    "factors",
    "fit",
    "given_topics",
    "graphs",
    "load",
    "logistic",
    "lsi",
    "models",
    "observe_counts",
    "observe_links",
    "observe_response",
    "observe_words",
    "priors",
    "read",
    "simulate",
    "splits",
    "store",
    "testing",
    "write",
]
