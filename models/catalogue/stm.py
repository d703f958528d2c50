from .. import logistic, priors
from ..corpus import Corpus
from ..likelihood import observe_words


def stm(
    corpus: Corpus,
    num_topics: int,
    formula: str = "1",
    content: str | None = None,
    random: str | None = None,
    eta: priors.Concentration = "symmetric",
) -> None:
    """Structural topic model: to study how metadata shifts how much topics are discussed, and in what words."""
    version = None if content is None else corpus.levels(content)
    if version is None:
        topic_word = priors.topic_word(corpus, num_topics, eta)
    else:
        topic_word = logistic.varying_topics(corpus, num_topics, logistic.exchangeable(version))
    doc_topic = logistic.logistic_normal(corpus, num_topics, priors.effects(corpus, num_topics, formula, random=random))
    observe_words(corpus, doc_topic, topic_word, version)
