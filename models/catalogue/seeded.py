from .. import priors
from ..corpus import Corpus
from ..likelihood import observe_words
from ..seeds import Seeds, seed_counts


def seeded(
    corpus: Corpus,
    num_topics: int,
    seeds: Seeds,
    weight: float = 1.0,
    alpha: priors.Concentration = "asymmetric",
    eta: priors.Concentration = "symmetric",
) -> None:
    """Seeded LDA: where you know some topics beforehand, and can name a few words for each."""
    names, boost = seed_counts(corpus, num_topics, seeds, weight)
    topic_word = priors.topic_word(corpus, num_topics, eta, boost, names)
    doc_topic = priors.doc_topic(corpus, num_topics, alpha)
    observe_words(corpus, doc_topic, topic_word)
