from .. import logistic, priors
from ..corpus import Corpus
from ..likelihood import observe_words


def ctm(corpus: Corpus, num_topics: int, eta: priors.Concentration = "symmetric") -> None:
    """Correlated topic model: where topics tend to occur together, and you want to know which."""
    topic_word = priors.topic_word(corpus, num_topics, eta)
    doc_topic = logistic.logistic_normal(corpus, num_topics)
    observe_words(corpus, doc_topic, topic_word)
