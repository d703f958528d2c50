from .. import priors
from ..corpus import Corpus
from ..likelihood import observe_words


def lda(
    corpus: Corpus, num_topics: int, alpha: priors.Concentration = "asymmetric", eta: priors.Concentration = "symmetric"
) -> None:
    """Latent Dirichlet allocation: the model to start with.

    A prior is a number or array, or "symmetric" or "asymmetric" to learn it.
    """
    topic_word = priors.topic_word(corpus, num_topics, eta)
    doc_topic = priors.doc_topic(corpus, num_topics, alpha)
    observe_words(corpus, doc_topic, topic_word)
