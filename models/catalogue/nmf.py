import numpyro
import numpyro.distributions as dist

from .. import priors
from ..corpus import Corpus
from ..likelihood import observe_counts


def nmf(corpus: Corpus, num_topics: int) -> None:
    """Non-negative matrix factorisation of Poisson counts: to minimise the KL divergence, with no priors."""
    topic_word = priors.free_simplex("topic_word", "topic", (num_topics, corpus.num_words))
    doc_topic = priors.free_simplex("doc_topic", "doc", (corpus.num_docs, num_topics))
    with numpyro.plate("doc", corpus.num_docs):
        size = numpyro.param("size", corpus.lengths + 1e-3, constraint=dist.constraints.positive, event_dim=0)
    observe_counts(corpus, doc_topic, topic_word, size)
