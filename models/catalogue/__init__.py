"""The built-in models. The first line of each one's docstring says when to use it."""

from .author_topic import author_topic
from .ctm import ctm
from .dmr import dmr
from .dynamic import dynamic
from .etm import etm
from .hdp import hdp
from .labeled import labeled
from .latent_mrf import latent_mrf
from .lda import lda
from .mixture import mixture
from .mrf import mrf
from .nmf import nmf
from .pachinko import pachinko
from .plsi import plsi
from .prodlda import prodlda
from .rtm import rtm
from .seeded import seeded
from .slda import slda
from .stm import stm
from .word_mrf import word_mrf

__all__ = [
    "author_topic",
    "ctm",
    "dmr",
    "dynamic",
    "etm",
    "hdp",
    "labeled",
    "latent_mrf",
    "lda",
    "mixture",
    "mrf",
    "nmf",
    "pachinko",
    "plsi",
    "prodlda",
    "rtm",
    "seeded",
    "slda",
    "stm",
    "word_mrf",
]
