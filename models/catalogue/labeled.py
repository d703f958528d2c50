from .. import priors
from ..corpus import Corpus
from ..likelihood import observe_words
from ..seeds import allowed_topics


def labeled(
    corpus: Corpus,
    num_topics: int | None = None,
    *,
    labels: str,
    sep: str | None = ";",
    alpha: priors.Concentration = "symmetric",
    eta: priors.Concentration = "symmetric",
) -> None:
    """Labelled LDA: for tagged documents, with one topic for each tag. Any further topics are open to all."""
    names, allowed = allowed_topics(corpus, num_topics, labels, sep)
    topic_word = priors.topic_word(corpus, allowed.shape[1], eta, names=names)
    doc_topic = priors.doc_topic(corpus, allowed.shape[1], alpha, allowed)
    observe_words(corpus, doc_topic, topic_word)
