"""The models, and the parts that they are made of."""

from .dmr import dmr
from .lda import lda
from .mrf import mrf
from .plsi import plsi
from .slda import slda

__all__ = ["dmr", "lda", "mrf", "plsi", "slda"]
