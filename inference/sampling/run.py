"""Chains run side by side: warm-up, thinning, and going on for more draws."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event, Lock

import numpy as np
from threadpoolctl import threadpool_limits

from topiczoo.models.alerts import warn

from ..kernels.threads import THREADS
from ..plan import Plan
from ..posterior import Posterior, Sampling, commonest
from ..program import SHARES
from ..progress import Checkpoints, Progress, capture
from ..settings import Sampler, progress_bar
from ..sites import INPUTS, Model, Survey
from .alignment import Alignment
from .draw import Arrays, Chain, Draw, Start
from .record import SIZES, VERSIONS, Record, Samples
from .symmetry import Symmetry

_TURN = 5  # iterations for which a thread stays with one chain


class Run:
    CHANGING = ("_chains", "_record", "_references", "_iterations", "_diverged", "_reads_shares", "_reserved")

    def __init__(
        self,
        model: Model,
        survey: Survey,
        plan: Plan,
        settings: Sampler,
        chains: list[Chain],
        derive: Callable[[Arrays], Arrays],
        symmetry: Symmetry | None,
        start: Start | None,
    ) -> None:
        """A draw is numbered to match its chain's mean, the chains each other, and all the topics of `start`."""
        self._survey, self._plan, self.settings, self._chains = survey, plan, settings, chains
        self._derive = derive if survey.derived else None
        self._doc_weights = model.corpus.weights.astype(np.float32)
        self._start, pivot = start, np.sqrt(start.inputs["topic_word"] if start else 0, dtype=np.float32)
        self._references, self._reads_shares = [pivot] * len(chains), False
        # An input is recorded as the site that it is, or else under its own name if that is free.
        self._names = {side: survey.direct.get(side, f"<{side}>" if side in survey.sites else side) for side in INPUTS}
        self._names |= {"topic_word": VERSIONS} if survey.versions else {}
        self._record, self._iterations = Record(len(chains), settings.memory_mb), [0] * len(chains)
        self._alignment = None
        if symmetry and symmetry.groups:
            self._alignment = Alignment(symmetry, survey, self._names, self._record, pivot)
        self._diverged = [False] * len(chains)
        self._wanted, self._reserved, self._lock = 0, 0, Lock()

    @property
    def draws(self) -> int:
        return min(self._record.counts)

    def progress(self) -> Progress:
        """What `launch` needs to go on from here."""
        return {"run": capture(self), "start": self._start and self._start._asdict()}

    def sample(self, draws: int, checkpoints: Checkpoints | None = None) -> Posterior:
        """Go on until every chain has this many more draws, or until Ctrl-C."""
        self._wanted = self.draws + draws
        total = self.settings.warmup + self._wanted * self.settings.thin
        waiting, stop = deque(range(len(self._chains))), Event()
        threads = min(THREADS, len(self._chains))
        bar = progress_bar(self.settings.progress, "Sampling", sum(max(total - done, 0) for done in self._iterations))
        with bar, threadpool_limits(1, "blas"), ThreadPoolExecutor(threads, "topiczoo-chain") as pool:
            workers = []
            try:
                while waiting:
                    stop.clear()
                    workers += [
                        pool.submit(self._work, waiting, total, stop, bar.update, checkpoints) for _ in range(threads)
                    ]
                    while wait(workers, 0.1).not_done:  # a wait without end cannot be interrupted everywhere
                        pass
                    for worker in workers:
                        worker.result()
                    if checkpoints and waiting:
                        checkpoints.write(self.progress())
            except KeyboardInterrupt:
                stop.set()
                wait(workers)
                if checkpoints:
                    checkpoints.write(self.progress())
                if not self.draws:
                    raise
                warn(
                    f"Interrupted with {self.draws} of {self._wanted} draws in each chain. They are "
                    "kept, and fit.resume(draws) goes on from there."
                )
        for worker in workers:
            worker.result()
        # Deterministic sites must be computed again, from all that they read.
        if self._alignment and not (self._derive and (self._reads_shares or not self._record.whole)):
            self._alignment.rewrite_chains(self._references, self._derive)
        return self._posterior(self._record.samples())

    def _work(
        self, waiting: deque[int], total: int, stop: Event, tick: Callable[[], object], checkpoints: Checkpoints | None
    ) -> None:
        """Chains take turns, so that all have about as many draws whenever the run stops."""
        try:
            while not stop.is_set():
                with self._lock:
                    if not waiting:
                        return
                    chain = waiting.popleft()
                for _ in range(min(_TURN, total - self._iterations[chain])):
                    if not stop.is_set():
                        self._advance(chain)
                        tick()
                if self._iterations[chain] < total:
                    waiting.append(chain)
                if checkpoints and checkpoints.due:
                    stop.set()  # all chains must be at rest
        except BaseException:
            stop.set()
            raise

    def _advance(self, chain: int) -> None:
        since_warmup = self._iterations[chain] + 1 - self.settings.warmup
        stats = self._chains[chain].advance(since_warmup <= 0)
        self._iterations[chain] += 1
        if not np.isfinite(stats["log_likelihood"]):
            raise FloatingPointError(
                f"The log-likelihood became {stats['log_likelihood']} at iteration {self._iterations[chain]}. Look for "
                "a log, root or division at zero in the model, and for a parameter whose flat prior lets it run away."
            )
        if since_warmup <= 0:
            self._record.note(chain, stats, warming_up=True)
            return
        if "diverging" in stats:  # a divergence between two kept draws counts for the second
            stats["diverging"] = self._diverged[chain] = bool(stats["diverging"]) or self._diverged[chain]
        if since_warmup % self.settings.thin:
            return
        self._diverged[chain] = False
        self._record.note(chain, stats, warming_up=False)
        draw = self._chains[chain].draw()
        if self._alignment:
            draw = self._alignment.of_draw(draw, chain, self._references)
        values, means = self._described(draw)
        with self._lock:
            if self._reserved < self._wanted:
                self._record.reserve(self._wanted, values)
                self._reserved = self._wanted
        self._record.add(chain, values, means)

    def _described(self, draw: Draw) -> tuple[Arrays, Arrays]:
        values = draw.values | (self._derive(draw.values) if self._derive else {})
        values = {self._names[side]: value for side, value in draw.inputs.items()} | values
        self._reads_shares = SHARES in values
        if draw.inputs:
            values.setdefault(SIZES, self._doc_weights @ draw.inputs["doc_topic"])
        values = {name: _single(value) for name, value in values.items() if name != SHARES}
        return values, {self._names[side]: mean for side, mean in draw.means.items()}

    def _posterior(self, samples: Samples) -> Posterior:
        sites, counts = self._survey.sites, self._record.counts
        means = {name: np.average(values, 0, counts) for name, values in samples.means.items()}
        kept = samples.draws | samples.thinned
        estimates = {
            name: commonest(np.concatenate(kept[name])) if site.discrete else means[name]
            for name, site in sites.items()
            if site.unknown
        }
        names = self._names if self._survey.num_topics else {side: side for side in INPUTS}
        doc_topic, topic_word = (_normalised(means.get(names[side])) for side in INPUTS)
        rates = [chain.acceptance() for chain in self._chains]
        sampling = Sampling(
            samples,
            self.settings,
            names["topic_word"] if self._survey.num_topics else None,
            {name: np.sum([each[name] for each in rates], 0) for name in rates[0]},
            self._alignment.interchangeable if self._alignment else 0,
        )
        stages = [each["log_likelihood"] for each in (samples.warmup_stats, samples.stats) if each]
        history = np.concatenate(stages, 1).mean(0)
        return Posterior(
            self._survey,
            self._plan,
            estimates,
            doc_topic,
            topic_word,
            history,
            None,
            samples.pick,
            {},
            sampling,
            derived={name: means[name] for name in self._survey.derived},
        )


def _single(value: np.ndarray) -> np.ndarray:
    return np.asarray(value, np.float32 if value.dtype.kind == "f" else None)


def _normalised(rows: np.ndarray | None) -> np.ndarray | None:
    return None if rows is None else np.ascontiguousarray(rows / rows.sum(-1, keepdims=True))
