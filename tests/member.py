"""One process of a team on loopback: `member.py PORT SIZE RANK SCENE ...` plays the scenes of `test_team.py`."""

import os
import signal
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from catalogue import MODELS, TEST, TRAIN

import topiczoo as tz
from topiczoo.inference import team
from topiczoo.inference.engine import Engine

STEPS = 30
ROUTES = {"disk": {"batch_size": 100}, "devices": {"kernel": "jax"}, "many": {}}


def fitted(name="lda", corpus=TRAIN, distributed=True, validation=None, **keywords):
    method = tz.SVI(max_steps=STEPS, distributed=distributed, validation=validation)
    with warnings.catch_warnings(action="ignore", category=tz.ConvergenceWarning):
        return tz.fit(MODELS[name], corpus, method=method, **{"num_topics": 4, **keywords})


def keep(name, fit, rank):
    np.savez(f"{name}{rank}.npz", topic_word=fit.topic_word, doc_topic=fit.doc_topic, history=fit.history)


def collectives(rank):
    with team.together() as own:
        counts = np.arange(24, dtype=np.int32).reshape(4, 6).T
        results = [(own.sum(counts * (rank + 1)), counts * sum(range(own.size + 1)))]
        noise = own.sum(np.random.default_rng(rank).random(100_001, np.float32))
        results.append((own.first(noise), noise))
        for table in (np.random.default_rng(0).random((70, 3)), 2**62 + np.arange(5), np.arange(9) % 2 == 0):
            for cut in (0, 2, len(table)):
                bounds = np.array([0, *[cut] * (own.size - 1), len(table)])
                results.append((own.joined(table[bounds[rank] : bounds[rank + 1]], bounds), table))
        results.append((own.first(np.array(np.pi + rank)), np.array(np.pi)))
    for result, expected in results:
        np.testing.assert_array_equal(result, expected, strict=True)
        assert result.flags.writeable
    assert own.bytes_sent > noise.nbytes
    assert team.current().size == 1


def refusals(rank):
    cases = {"corpus": {"corpus": TRAIN[rank:]}, "seed": {"seed": rank}, "set of model options": {"alpha": 1.0 + rank}}
    for part, keywords in cases.items():
        with pytest.raises(ValueError, match=f"Process 1 has another {part} than process 0"):
            fitted(**keywords)
    with pytest.raises(ValueError, match="stock SVI is not distributed"):
        tz.fit(tz.models.lda, TRAIN, num_topics=4, method=tz.SVI(guide=print, distributed=True))


def lda(rank):
    keep("lda", fitted(), rank)


def models(rank):
    for name in ("dmr", "mrf", "slda", "ctm"):
        keep(name, fitted(name), rank)


def routes(rank):
    for name in ROUTES:
        keep(name, routed(name, f"stored{rank}"), rank)


def routed(name, folder, distributed=True):
    corpus = tz.store(TRAIN, folder) if name == "disk" else TRAIN
    method = tz.SVI(max_steps=STEPS, distributed=distributed, gibbs_steps=0, **ROUTES[name])
    with warnings.catch_warnings(action="ignore", category=tz.ConvergenceWarning):
        return tz.fit(
            tz.models.lda, corpus, num_topics=260 if name == "many" else 4, alpha=0.1, eta=0.05, method=method
        )


def later_calls(rank):
    fit = fitted(validation=TEST)
    assert len(fit.validation) > 1
    if rank == 1:
        fit.transform(TEST)
        fit.save("fit.nc")
        assert not tz.load("fit.nc")._engine.distributed
        fitted(distributed=False)


def unshared_checkpoint(rank):
    Path("checkpoint0.nc").touch()
    with pytest.raises(FileNotFoundError, match="Process 1 does not see the same checkpoint"):
        fitted(checkpoint=f"checkpoint{rank}.nc")


def checkpointed(rank, at_step=lambda step: None):
    steps, step = [], Engine.steps_until_due

    def watched(engine, *arguments):
        steps.append(engine.steps)
        at_step(engine.steps)
        return step(engine, *arguments)

    Engine.steps_until_due = watched
    keep("resumed", fitted(checkpoint="checkpoint.nc", checkpoint_seconds=0), rank)
    print("began at step", steps[0])


def failing(victim, killed, rank):
    def fail(step):
        if rank == victim and step == 16:
            if killed:
                os.kill(os.getpid(), signal.SIGKILL)
            raise MemoryError("no room")

    checkpointed(rank, fail)


kill_0, kill_1 = partial(failing, 0, True), partial(failing, 1, True)
raise_0, raise_1 = partial(failing, 0, False), partial(failing, 1, False)


def desertion(rank):
    if rank == 1:
        sys.exit(3)
    fitted()


if __name__ == "__main__":
    port, size, number, *scenes = sys.argv[1:]
    tz.connect(f"127.0.0.1:{port}", int(size), int(number))
    for scene in scenes:
        globals()[scene](int(number))
