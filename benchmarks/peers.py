"""Each peer at the best settings known, as a function from a job to its snapshots."""

import os
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import mallet
import numpy as np
from cases import CORES, OPTIONS, Job, Snapshot
from pacing import Reader, paused, restarted

ALPHA = 0.1
GENSIM_PYTHON = os.environ.get("GENSIM_PYTHON")  # gensim has no build for the Python that topiczoo needs


def fixed_eta(job: Job) -> float:
    """For peers that cannot learn it: 0.05, falling to 0.01 as the topic-word table grows sparse."""
    return float(np.clip(1e5 / (job.case.topics * job.data.train.shape[1]), 0.01, 0.05))


def _tokens(counts: Any) -> Iterator[list[str]]:
    spellings = np.array([str(word) for word in range(counts.shape[1])], object)
    for start, stop in zip(counts.indptr, counts.indptr[1:], strict=False):
        yield spellings[counts.indices[start:stop]].repeat(counts.data[start:stop]).tolist()


def _by_word_number(topic_word: Any, spellings: Any) -> np.ndarray:
    return np.asarray(topic_word)[:, np.argsort([int(word) for word in spellings])]


def _authors(job: Job) -> list[list[str]]:
    return [sorted(set(names.split(";"))) for names in job.data.column("authors")]


def _authors_mean(job: Job, interests: dict[str, np.ndarray]) -> np.ndarray:
    return np.array([np.mean([interests[name] for name in names], 0) for names in _authors(job)])


def tomotopy(job: Job) -> Iterator[Snapshot]:
    """Gibbs sampling. By default it learns alpha every ten sweeps, and picks its parallel scheme for the model."""
    import tomotopy as tp

    warnings.filterwarnings("ignore", "The training result may differ")
    kind, data = job.case.model, job.data
    build = {"lda": tp.LDAModel, "dmr": tp.DMRModel, "slda": partial(tp.SLDAModel, vars="l"), "ctm": tp.CTModel}[kind]
    model = build(k=job.case.topics, eta=fixed_eta(job), seed=job.seed + 1)
    extras: list[dict[str, Any]] = [{}] * data.train.shape[0]
    if kind == "dmr":
        extras = [{"metadata": str(label)} for label in data.column("label")]
    elif kind == "slda":
        extras = [{"y": [rating]} for rating in data.column("rating")]
    for words, extra in zip(_tokens(data.train), extras, strict=True):
        model.add_doc(words, **extra)

    def read() -> dict[str, np.ndarray]:
        topics = [model.get_topic_word_dist(topic) for topic in range(model.k)]
        arrays = {"topic_word": _by_word_number(topics, model.used_vocabs)}
        if kind == "slda":
            reviews = [model.make_doc(words) for words in _tokens(data.seen)]
            model.infer(reviews, workers=CORES)
            arrays["ratings"] = np.ravel([model.estimate(review) for review in reviews])
        elif kind != "lda":
            arrays["doc_topic"] = np.array([doc.get_topic_dist() for doc in model.docs])
        return arrays

    return paused(lambda sweeps: model.train(sweeps, workers=CORES), read, 1000, job.budget)


def _topica_settings(job: Job, method: str, steps: int) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """The class, and the keywords of its constructor and of its `fit`, for a run of `steps` in all."""
    kind = job.case.model
    if kind == "author_topic":
        return "AuthorTopic", {"alpha": ALPHA, "beta": fixed_eta(job)}, {"iters": steps}
    fitting: dict[str, Any] = {"iters": steps, "num_threads": CORES}
    if kind in ("ctm", "stm"):
        return kind.upper(), {"variational": method}, fitting | {"keep_eta_cov": False}
    fitting["keep_theta_draws"] = False
    if kind == "slda":
        return "SupervisedLDA", {"inference": method}, fitting
    building: dict[str, Any] = {"sampler": method, "beta": fixed_eta(job)}
    if kind == "lda":
        building["alpha_sum"] = ALPHA * job.case.topics
    if (kind, method) != ("lda", "cvb0"):
        building |= {"optimize_interval": 10 if kind == "lda" else 25, "burn_in": max(10, steps // 10)}
    if method != "cvb0":  # average up to ten states from the last fifth of the run
        samples, gap = min(10, max(1, steps // 5)), max(1, steps // 50)
        fitting |= {"iters": steps - samples * gap, "num_samples": samples, "sample_interval": gap}
    return kind.upper(), building, fitting | {"check_every": steps}


def _topica_covariates(job: Job) -> list[Any]:
    from formulaic import model_matrix

    options = OPTIONS.get(job.case.model, {})
    if "formula" in options:
        return [np.array(model_matrix(options["formula"], job.data.meta), float)[:, 1:]]  # it adds the intercept
    if "response" in options:
        return [job.data.column(options["response"]).tolist()]
    return [_authors(job)] if "authors" in options else []


def topica(job: Job, method: str, first: int, length: int) -> Iterator[Snapshot]:
    """It can neither continue a fit nor show one under way."""
    import topica as tc

    kind, covariates, converged = job.case.model, _topica_covariates(job), False
    corpus = tc.Corpus.from_documents(list(_tokens(job.data.train)))

    def read(model: Any) -> dict[str, np.ndarray]:
        arrays = {"topic_word": _by_word_number(model.topic_word, model.vocabulary)}
        if kind == "slda":
            arrays["ratings"] = np.asarray(model.predict(list(_tokens(job.data.seen))))
        elif kind == "author_topic":
            arrays["doc_topic"] = _authors_mean(job, dict(zip(model.authors, model.author_topic, strict=True)))
        elif kind != "lda":
            arrays["doc_topic"] = np.asarray(model.doc_topic)
        return arrays

    def train(steps: int) -> Reader:
        nonlocal converged
        name, building, fitting = _topica_settings(job, method, steps)
        model = getattr(tc, name)(job.case.topics, seed=job.seed + 1, **building)
        model.fit(corpus, *covariates, progress=False, **fitting)
        converged = kind in ("ctm", "stm") and model.converged
        return partial(read, model)

    for snapshot in restarted(train, first, length, job.budget):
        yield snapshot._replace(ended="tolerance") if converged else snapshot
        if converged:
            return


def _bags(counts: Any) -> list[list[tuple[int, int]]]:
    return [list(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in counts]


def _gensim_settings(job: Job) -> dict[str, Any]:
    """Small chunks make more updates in a pass; `eval_every=None` spares it the scoring of its own bound."""
    words = {word: str(word) for word in range(job.data.train.shape[1])}
    shared = {"num_topics": job.case.topics, "id2word": words, "eta": fixed_eta(job), "random_state": job.seed}
    return shared | {"chunksize": 256, "eval_every": None}


def gensim(job: Job, multicore: bool) -> Iterator[Snapshot]:
    """Online variational Bayes. Only the one-process model can learn alpha."""
    from gensim.models import LdaModel, LdaMulticore

    build = partial(LdaMulticore, workers=CORES, alpha=ALPHA) if multicore else partial(LdaModel, alpha="auto")
    bags, model = _bags(job.data.train), build(**_gensim_settings(job))

    def advance(passes: int) -> None:
        model.passes, model.state.numdocs = passes, 0  # or it would take the documents for new ones
        model.update(bags)
        model.offset, model.num_updates = model.offset + passes, 0  # the step size falls about as in one long call

    return paused(advance, lambda: {"topic_word": model.get_topics()}, 50, job.budget)


def gensim_authors(job: Job) -> Iterator[Snapshot]:
    from gensim.models import AuthorTopicModel

    bags, authors = _bags(job.data.train), dict(enumerate(_authors(job)))

    def train(passes: int) -> Reader:
        model = AuthorTopicModel(bags, doc2author=authors, passes=passes, alpha=ALPHA, **_gensim_settings(job))
        shares = model.state.gamma / model.state.gamma.sum(1, keepdims=True)
        interests = {name: shares[row] for name, row in model.author2id.items()}
        return lambda: {"topic_word": model.get_topics(), "doc_topic": _authors_mean(job, interests)}

    return restarted(train, 1, 50, job.budget)


def sklearn(job: Job) -> Iterator[Snapshot]:
    """Online variational Bayes: `partial_fit` makes one pass in minibatches, as `fit` would."""
    from sklearn.base import clone
    from sklearn.decomposition import LatentDirichletAllocation

    counts = job.data.train.astype(np.float32)
    model = LatentDirichletAllocation(
        job.case.topics,
        doc_topic_prior=ALPHA,
        topic_word_prior=fixed_eta(job),
        learning_decay=0.5,
        learning_offset=1.0,
        batch_size=512,
        total_samples=counts.shape[0],
        n_jobs=CORES,
        random_state=job.seed,
    )
    clone(model).partial_fit(counts[:CORES])  # starts its worker processes off the clock

    def advance(passes: int) -> None:
        for _ in range(passes):
            model.partial_fit(counts)

    return paused(advance, lambda: {"topic_word": model.components_}, 50, job.budget)


def _topica(method: str, first: int = 10, length: int = 1000) -> Callable[[Job], Iterator[Snapshot]]:
    return partial(topica, method=method, first=first, length=length)


_SAMPLERS = {"topica-gibbs": _topica("sparse"), "topica-warp": _topica("warp"), "topica-cvb0": _topica("cvb0", 2, 200)}
_LOGISTIC = {"topica-laplace": _topica("laplace", 2, 500), "topica-diagonal": _topica("diagonal", 2, 500)}
PEERS: dict[str, dict[str, Callable[[Job], Iterator[Snapshot]]]] = {
    "lda": {
        "tomotopy": tomotopy,
        **_SAMPLERS,
        **({"mallet": mallet.lda} if mallet.LAUNCHER else {}),
        "gensim-single": partial(gensim, multicore=False),
        "gensim-multicore": partial(gensim, multicore=True),
        "sklearn": sklearn,
    },
    "dmr": {"tomotopy": tomotopy, **_SAMPLERS},
    "slda": {"tomotopy": tomotopy, "topica-gibbs": _topica("gibbs"), "topica-em": _topica("variational", 1, 25)},
    "ctm": {"tomotopy": tomotopy, **_LOGISTIC},
    "stm": _LOGISTIC,
    "author_topic": {"topica-gibbs": _topica("gibbs"), "gensim-single": gensim_authors},
}
