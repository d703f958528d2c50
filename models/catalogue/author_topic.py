from .. import priors
from ..corpus import Corpus
from ..likelihood import observe_words


def author_topic(
    corpus: Corpus,
    num_topics: int,
    authors: str,
    sep: str | None = ";",
    alpha: priors.Concentration = 0.1,
    eta: priors.Concentration = "symmetric",
) -> None:
    """Author-topic model: to learn who writes about what, where documents have several authors."""
    members = corpus.members(authors, sep)
    topic_word = priors.topic_word(corpus, num_topics, eta)
    interests = priors.topic_shares("interests", "author", members.labels, num_topics, alpha)
    observe_words(corpus, members.average(interests), topic_word)
