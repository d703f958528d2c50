from .. import priors
from ..corpus import Corpus
from ..likelihood import observe_words


def dmr(
    corpus: Corpus,
    num_topics: int,
    formula: str,
    scale: float | None = None,
    eta: priors.Concentration = "symmetric",
    random: str | None = None,
) -> None:
    """Dirichlet-multinomial regression: where metadata says which topics a document is likely to have."""
    topic_word = priors.topic_word(corpus, num_topics, eta)
    concentration = priors.log_linear(corpus, num_topics, formula, scale, random)
    doc_topic = priors.doc_topic(corpus, num_topics, concentration)
    observe_words(corpus, doc_topic, topic_word)
