import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from .. import priors
from ..corpus import Corpus
from ..likelihood import observe_words


def pachinko(corpus: Corpus, num_topics: int, num_super: int = 3, eta: priors.Concentration = "symmetric") -> None:
    """Pachinko allocation, with four levels: to group topics under broader themes."""
    topic_word = priors.topic_word(corpus, num_topics, eta)
    with numpyro.plate("super", num_super):
        sizes = numpyro.sample("super_size", dist.LogNormal(-0.5, 1.0))
        prior = dist.LogNormal(-2.0, 2.0).expand([num_topics]).to_event(1)
        super_topic = numpyro.sample("super_topic", prior, infer={"event_dims": ["topic"]})
    with numpyro.plate("doc", corpus.num_docs):
        themes = numpyro.sample("doc_super", dist.Dirichlet(sizes), infer={"event_dims": ["super"]})
    with numpyro.plate("doc", corpus.num_docs, dim=-2), numpyro.plate("super", num_super):
        within = numpyro.sample("doc_super_topic", dist.Dirichlet(super_topic), infer={"event_dims": ["topic"]})
    observe_words(corpus, jnp.einsum("ds,dsk->dk", themes, within), topic_word)
