import numpyro
import numpyro.distributions as dist

from .. import priors
from ..corpus import Corpus
from ..likelihood import observe_words


def hdp(corpus: Corpus, num_topics: int = 50, gamma: float = 3.0, eta: priors.Concentration = "symmetric") -> None:
    """Hierarchical Dirichlet process: to let the data choose how many topics to use, up to `num_topics`."""
    topic_word = priors.topic_word(corpus, num_topics, eta)
    with numpyro.plate("topic", num_topics):
        shape = priors.positive("gamma", gamma) / num_topics
        weights = numpyro.sample("popularity", dist.Gamma(shape, shape), infer={"truncated": True})
    concentration = numpyro.sample("concentration", dist.LogNormal(1.0, 1.5))
    doc_topic = priors.doc_topic(corpus, num_topics, concentration * weights / weights.sum())
    observe_words(corpus, doc_topic, topic_word)
