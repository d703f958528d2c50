import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from .. import priors
from ..corpus import Corpus
from ..likelihood import observe_words


def mixture(corpus: Corpus, num_topics: int, eta: priors.Concentration = "symmetric") -> None:
    """Mixture of unigrams: to cluster documents that are each about one thing, such as titles and tweets."""
    topic_word = priors.topic_word(corpus, num_topics, eta)
    sizes = numpyro.sample("cluster_size", dist.Dirichlet(jnp.ones(num_topics)), infer={"event_dims": ["topic"]})
    with numpyro.plate("doc", corpus.num_docs):
        cluster = numpyro.sample("cluster", dist.Categorical(sizes))
    observe_words(corpus, jax.nn.one_hot(cluster, num_topics), topic_word)
