"""Questions about a fitted collection. `Queries` and its bases label the answers, which arrays give them."""

from .layout import topic_map
from .methods import Queries

__all__ = ["Queries", "topic_map"]
