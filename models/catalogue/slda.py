from .. import priors
from ..corpus import Corpus
from ..likelihood import observe_words
from ..response import observe_response


def slda(
    corpus: Corpus,
    num_topics: int,
    response: str,
    family: str | None = None,
    alpha: priors.Concentration = "asymmetric",
    eta: priors.Concentration = "symmetric",
) -> None:
    """Supervised LDA: for topics that predict a column, such as a rating or a class."""
    topic_word = priors.topic_word(corpus, num_topics, eta)
    doc_topic = priors.doc_topic(corpus, num_topics, alpha)
    shares = observe_words(corpus, doc_topic, topic_word)
    observe_response(corpus, shares, response, family)
