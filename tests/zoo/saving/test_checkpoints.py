import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
import xarray as xr
from numpyro.infer.autoguide import AutoNormal
from planted import combined, full_corpus

import topiczoo as tz
from topiczoo.inference.progress import Checkpoints, capture, restore
from topiczoo.inference.pseudo_counts import PseudoCounts
from topiczoo.saving import container

pytestmark = pytest.mark.filterwarnings("ignore::topiczoo.ConvergenceWarning")
CORPUS = full_corpus(60)
FIXED = partial(tz.models.lda, alpha=0.5, eta=1.0)


def clusters(corpus, num_topics):
    logits = numpyro.sample("logits", dist.Normal().expand([num_topics, corpus.num_words]).to_event(2))
    with numpyro.plate("doc", corpus.num_docs):
        cluster = numpyro.sample("cluster", dist.Categorical(np.full(num_topics, 1 / num_topics)))
    tz.observe_words(corpus, (cluster[:, None] == np.arange(num_topics)) * 1.0, jax.nn.softmax(logits))


class Killed(BaseException):
    pass


def case(*values, slow=False):
    return pytest.param(*values, marks=[pytest.mark.slow] * slow)


CASES = {  # the model, the method, and the checkpoints (for the fast engine, steps) after which it dies
    "batches": case(tz.models.lda, tz.SVI(batch_size=20), [100, 135]),
    "every_stage": case(combined, tz.SVI(max_steps=22), [8, 30, 52], slow=True),
    "discrete": case(clusters, tz.SVI(max_steps=20), [9], slow=True),
    "stock": case(FIXED, tz.SVI(guide=AutoNormal, max_steps=12), [5], slow=True),
    "gibbs": case(tz.models.lda, tz.MCMC(chains=3, warmup=20, draws=30, thin=2), [2, 14]),
    "metropolis": case(combined, tz.MCMC(chains=2, warmup=10, draws=30, start="apart"), [4], slow=True),
    "nuts": case(FIXED, tz.NUTS(chains=1, warmup=10, draws=10, max_tree_depth=3), [2], slow=True),
}


@pytest.mark.parametrize(("model", "method", "deaths"), CASES.values(), ids=CASES)
def test_a_resumed_fit_is_the_one_that_was_never_stopped(model, method, deaths, tmp_path, monkeypatch):
    whole, written, write = tz.fit(model, CORPUS, num_topics=4, method=method), [], Checkpoints.write

    pending = list(deaths)

    def write_then_die(self, progress):
        written.append(self.resumed is not None)
        reached = len(progress["history"]) if "engine" in progress else len(written)
        if pending and reached >= pending[0]:
            pending.pop(0)
            write(self, progress)
            raise Killed

    monkeypatch.setattr(Checkpoints, "write", write_then_die)
    fit = partial(tz.fit, model, CORPUS, num_topics=4, method=method, checkpoint=tmp_path / "c.nc")
    for _ in deaths:
        with pytest.raises(Killed):
            fit(checkpoint_seconds=0)
    with pytest.raises(ValueError, match="unfinished"):
        tz.load(tmp_path / "c.nc")
    for resumed in (fit(checkpoint_seconds=0), fit(checkpoint_seconds=0), tz.load(tmp_path / "c.nc")):
        xr.testing.assert_identical(resumed.estimates, whole.estimates)
        np.testing.assert_array_equal(resumed.history, whole.history)
    assert written[-1]
    if isinstance(method, tz.SVI):
        assert len(written) <= len(whole.history)  # no step was taken twice


@pytest.mark.parametrize(
    ("change", "part"),
    [
        ({"corpus": CORPUS[1:]}, "corpus"),
        ({"seed": 1}, "seed"),
        ({"num_topics": 3}, "option"),
        ({"method": tz.SVI(tolerance=0.1)}, "method"),
        ({"model": lambda corpus, num_topics, alpha, eta: FIXED(corpus, num_topics, alpha=0.6)}, "model"),
    ],
)
def test_another_fits_checkpoint_is_neither_used_nor_overwritten(change, part, tmp_path):
    call = {"model": tz.models.lda, "corpus": CORPUS, "num_topics": 4, "alpha": 0.5, "eta": 1.0}
    tz.fit(**call, checkpoint=(path := tmp_path / "c.nc"))
    saved = path.read_bytes()
    with pytest.raises(ValueError, match=f"with another {part}"):
        tz.fit(**call | change, checkpoint=path)
    assert path.read_bytes() == saved


def test_progress_under_other_rules_is_refused():
    saved = capture(PseudoCounts((2, 2), collapsed=True, messaged=False))
    with pytest.raises(ValueError, match="by other rules"):
        restore(PseudoCounts((2, 2), collapsed=True, messaged=True), saved)


ENDLESS = """
import sys, topiczoo as tz, planted
corpus, method = planted.full_corpus(60), tz.MCMC(chains=2, warmup=10**6)
tz.fit(tz.models.lda, corpus, num_topics=4, method=method, checkpoint=sys.argv[1], checkpoint_seconds=0)
"""


@pytest.mark.slow
def test_a_kill_at_any_moment_leaves_a_whole_checkpoint(tmp_path):
    path, reached = tmp_path / "c.nc", []
    for delay in (0.013, 0.11, 0.27, 0.05):
        before = path.exists() and path.stat().st_mtime_ns
        with subprocess.Popen([sys.executable, "-c", ENDLESS, path], cwd=Path(__file__).parents[2]) as process:
            while process.poll() is None and before == (path.exists() and path.stat().st_mtime_ns):
                time.sleep(0.01)
            time.sleep(delay)
            process.kill()
        reached.append(sum(container.read(path)["progress"]["run"]["iterations"]))
    assert (np.diff(reached) > 0).all()
