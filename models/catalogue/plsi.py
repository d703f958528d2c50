import numpy as np

from .. import priors
from ..corpus import Corpus
from ..likelihood import observe_words


def plsi(corpus: Corpus, num_topics: int, smoothing: float = 1.0) -> None:
    """Probabilistic latent semantic indexing: the classical baseline, fitted by maximum likelihood.

    A fixed part of each topic is the corpus's word frequencies, and a fixed part of each document is spread evenly
    over the topics, so that no word is impossible. `smoothing` scales both parts, and 0 is the classical model.
    """
    if not 0 <= smoothing < np.inf:
        raise ValueError(f"smoothing must be finite and not negative, but it is {smoothing}.")
    frequencies, lengths = corpus.word_totals + 1.0, corpus.lengths[:, None] + 1e-6
    own_words = priors.free_simplex("own_words", "topic", (num_topics, corpus.num_words))
    own_topics = priors.free_simplex("own_topics", "doc", (corpus.num_docs, num_topics))
    topic_word = (9 * own_words + smoothing * frequencies / frequencies.sum()) / (9 + smoothing)
    doc_topic = (lengths * own_topics + 3 * smoothing / num_topics) / (lengths + 3 * smoothing)
    observe_words(corpus, doc_topic, topic_word)
