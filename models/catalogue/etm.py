from typing import Any

import jax
import numpyro
import numpyro.distributions as dist

from .. import logistic, priors
from ..corpus import Corpus
from ..likelihood import observe_words


def etm(
    corpus: Corpus,
    num_topics: int,
    embeddings: Any = None,
    dimensions: int = 50,
    alpha: priors.Concentration = "asymmetric",
) -> None:
    """Embedded topic model: to keep similar words together, with topics as points among word vectors."""
    words = logistic.word_vectors(corpus, embeddings, dimensions)
    with numpyro.plate("topic", num_topics):
        prior = dist.Normal(0, 2).expand(words.shape[1:]).to_event(1)
        topics = numpyro.sample("topic_vectors", prior, infer={"event_dims": ["dimension"]})
    topic_word = jax.nn.softmax(logistic.background(corpus) + topics @ words.T)
    observe_words(corpus, priors.doc_topic(corpus, num_topics, alpha), topic_word)
