import jax
import numpyro
import numpyro.distributions as dist

from .. import amortised, logistic
from ..corpus import Corpus


def encoder(corpus: Corpus, num_topics: int, hidden: int = 100, batch_size: int = 128) -> None:
    mode = amortised.weights("word_logits_mode", (num_topics, corpus.num_words), 0.3)
    numpyro.sample("word_logits", dist.Delta(mode, event_dim=2))
    network = amortised.network("encoder", corpus.num_words, hidden, 2 * num_topics)
    with amortised.documents(corpus, batch_size) as rows:
        outputs = network(amortised.dense_counts(corpus, rows))
        spread = jax.nn.softplus(outputs[:, num_topics:] - 2)
        numpyro.sample("doc_logits", dist.Normal(outputs[:, :num_topics], spread).to_event(1))


@amortised.guided_by(encoder)
def prodlda(corpus: Corpus, num_topics: int, hidden: int = 100, batch_size: int = 128) -> None:
    """ProdLDA, a neural model in which topics multiply: a starting point for variants with an encoder network."""
    prior = dist.Normal(0, 2).expand([num_topics, corpus.num_words]).to_event(2)
    logits = logistic.background(corpus) + numpyro.sample("word_logits", prior, infer={"event_dims": ["topic", "word"]})
    numpyro.deterministic("topic_word", jax.nn.softmax(logits))
    with amortised.documents(corpus, batch_size) as rows:
        prior = dist.Normal().expand([num_topics]).to_event(1)
        doc_logits = numpyro.sample("doc_logits", prior, infer={"event_dims": ["topic"]})
        doc_topic = numpyro.deterministic("doc_topic", jax.nn.softmax(doc_logits))
        amortised.observe_logits(corpus, rows, doc_topic @ logits)
