from collections.abc import Sequence

from .. import factors, priors
from ..corpus import Corpus
from ..distances import Distance
from ..graphs import Graph
from ..likelihood import observe_words


def mrf(
    corpus: Corpus,
    num_topics: int,
    graph: Graph | Sequence[Graph],
    distance: str | Distance = "squared_hellinger",
    strength: float | Sequence[float | None] | None = None,
    alpha: priors.Concentration = "asymmetric",
    eta: priors.Concentration = "symmetric",
) -> None:
    """A Markov random field over documents: where linked documents should have similar topics."""
    topic_word = priors.topic_word(corpus, num_topics, eta)
    doc_topic = priors.doc_topic(corpus, num_topics, alpha)
    factors.smooth(corpus, doc_topic, graph, distance, strength)
    observe_words(corpus, doc_topic, topic_word)
