from .. import priors
from ..corpus import Corpus
from ..graphs import Graph
from ..likelihood import observe_words
from ..links import observe_links


def rtm(
    corpus: Corpus,
    num_topics: int,
    graph: Graph,
    non_links: int = 4,
    alpha: priors.Concentration = "asymmetric",
    eta: priors.Concentration = "symmetric",
) -> None:
    """Relational topic model: to explain and predict links, such as citations, from topics."""
    topic_word = priors.topic_word(corpus, num_topics, eta)
    doc_topic = priors.doc_topic(corpus, num_topics, alpha)
    shares = observe_words(corpus, doc_topic, topic_word)
    observe_links(corpus, shares, graph, non_links)
