from collections.abc import Sequence

from .. import factors, priors
from ..corpus import Corpus
from ..distances import Distance
from ..graphs import Graph
from ..likelihood import observe_words


def latent_mrf(
    corpus: Corpus,
    num_topics: int,
    graph: Graph | Sequence[Graph],
    distance: str | Distance = "squared_hellinger",
    strength: float | None = None,
    shape: float = 2.0,
) -> None:
    """The MRF with a latent length for each edge: for a graph in which some links join unrelated documents."""
    topic_word = priors.topic_word(corpus, num_topics)
    doc_topic = priors.doc_topic(corpus, num_topics)
    factors.smooth(corpus, doc_topic, graph, distance, strength, shape)
    observe_words(corpus, doc_topic, topic_word)
