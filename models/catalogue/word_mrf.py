from .. import factors, priors
from ..corpus import Corpus
from ..graphs import Graph
from ..likelihood import observe_words


def word_mrf(
    corpus: Corpus,
    num_topics: int,
    graph: Graph,
    strength: float = 1.0,
    alpha: priors.Concentration = "asymmetric",
    eta: priors.Concentration = "symmetric",
) -> None:
    """An MRF on assignments: the same word in linked documents prefers the same topic."""
    topic_word = priors.topic_word(corpus, num_topics, eta)
    doc_topic = priors.doc_topic(corpus, num_topics, alpha)
    factors.agree(corpus, doc_topic, topic_word, graph, strength)
    observe_words(corpus, doc_topic, topic_word)
