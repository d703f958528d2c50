from .. import logistic, priors
from ..corpus import Corpus
from ..likelihood import observe_words


def dynamic(
    corpus: Corpus, num_topics: int, time: str, slices: int = 6, alpha: priors.Concentration = "asymmetric"
) -> None:
    """Dynamic topic model: for a long span of time, over which each topic's words drift."""
    period = corpus.periods(time, slices)
    topic_word = logistic.varying_topics(corpus, num_topics, logistic.random_walk(period))
    doc_topic = priors.doc_topic(corpus, num_topics, alpha)
    observe_words(corpus, doc_topic, topic_word, period)
