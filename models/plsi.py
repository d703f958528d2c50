import numpy as np

from . import priors
from .corpus import Corpus
from .likelihood import observe_words


def plsi(corpus: Corpus, num_topics: int, background: float = 0.1) -> None:
    """Probabilistic latent semantic indexing, by maximum likelihood.

    The share `background` of every topic is the corpus's word frequencies, so that no word is impossible.
    """
    if not 0 <= background < 1:
        raise ValueError(f"background is a share, from 0 up to 1; got {background}.")
    frequencies = np.asarray(corpus.counts.sum(0)).ravel() + 1.0
    own_words = priors.free_simplex("own_words", "topic", (num_topics, corpus.num_words))
    doc_topic = priors.free_simplex("doc_topic", "doc", (corpus.num_docs, num_topics))
    observe_words(corpus, doc_topic, (1 - background) * own_words + background * frequencies / frequencies.sum())
