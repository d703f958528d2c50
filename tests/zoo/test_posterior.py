"""Intervals, the diagnosis and the export to ArviZ."""

import copy
from dataclasses import replace

import arviz_stats
import matplotlib
import numpy as np
import pytest
from planted import VOCAB, full_corpus, match, plant

import topiczoo as tz
from topiczoo.inference.sampling.gibbs import GibbsChain

pytestmark = pytest.mark.filterwarnings("ignore::topiczoo.ConvergenceWarning")

CORPUS = full_corpus(120, 30)


@pytest.fixture(scope="module")
def svi():
    return tz.fit(tz.models.dmr, CORPUS, num_topics=4, formula="party")


@pytest.fixture(scope="module")
def mcmc(svi):
    return svi.sample(tz.MCMC(chains=2, warmup=100, draws=100, sweeps=1))


@pytest.mark.parametrize("engine", ["svi", "mcmc"])
def test_arviz_accepts_the_export(engine, request):
    matplotlib.use("agg")
    import arviz_plots

    tree = request.getfixturevalue(engine).to_arviz()
    posterior = tree["posterior"]
    assert posterior["weights"].dims == ("chain", "draw", "covariate", "topic")
    assert (list(posterior["word"]), list(posterior["doc"])) == (VOCAB, list(CORPUS.ids))
    assert {"diverging", "acceptance_rate", "log_likelihood_per_token"} <= set(tree["sample_stats"].data_vars)
    assert "weights[party[T.b], 0]" in arviz_stats.summary(tree, var_names=["weights"]).index
    assert arviz_stats.rhat(tree, var_names=["eta"])["eta"] < 1.2
    assert arviz_stats.ess(tree, var_names=["eta"])["eta"] > 10
    for plot in (arviz_plots.plot_trace, arviz_plots.plot_rank, arviz_plots.plot_forest):
        assert plot(tree, var_names=["alpha", "eta"], backend="matplotlib").viz["figure"].item().axes
    matplotlib.pyplot.close("all")


def test_approximate_draws_are_labelled_and_have_no_chains(svi, monkeypatch):
    monkeypatch.setattr(GibbsChain, "advance", None)
    tree = svi.to_arviz(mcmc=False)
    assert set(tree.children) == {"approximate", "svi_history"}
    assert tree["approximate"]["weights"].dims == ("sample", "covariate", "topic")
    assert "too narrow" in tree["approximate"].attrs["approximate"]


def test_intervals_are_the_quantiles_of_the_draws_with_arvizs_diagnostics(mcmc):
    table, tree = mcmc.intervals("weights", 0.8), mcmc.to_arviz()
    weights = tree["posterior"]["weights"]
    assert table.index.names == ["covariate", "topic"]
    np.testing.assert_allclose(table["lower"], weights.quantile(0.1, ["chain", "draw"]).to_series(), rtol=1e-5)
    np.testing.assert_allclose(table["r_hat"], arviz_stats.rhat(weights).to_series(), rtol=1e-5)
    assert {"eta", "weights[party[T.b], 0]", "topic_size[3]"} <= set(mcmc.intervals().index)
    assert "approximate" not in mcmc.draws(5).attrs


def test_after_svi_one_short_run_gives_the_exact_intervals(monkeypatch):
    """With topics that share no word, the assignments are known and a document's posterior is a Dirichlet."""
    from scipy import stats

    planted = plant(60, 20)
    fit = tz.fit(tz.models.lda, planted.corpus(), num_topics=4, alpha=0.5, eta=1e-4)
    table = fit.intervals("doc_topic")
    exact = stats.beta(20 * planted.shares + 0.5, 20 * (1 - planted.shares) + 1.5).ppf(0.95)
    assert np.abs(table["upper"].unstack().to_numpy()[:, match(fit)[0]] - exact).mean() < 0.01
    monkeypatch.setattr(GibbsChain, "advance", None)
    assert fit.intervals("doc_topic").equals(table)


def test_intervals_warn_when_svis_estimate_is_far_from_them(svi):
    biased = copy.copy(svi)
    biased._posterior = replace(svi._posterior, estimates={**svi._posterior.estimates, "eta": np.array(9.0)})
    with pytest.warns(tz.ConvergenceWarning, match="SVI's estimates of eta differ"):
        biased.intervals(["eta"])


def test_a_slash_in_a_name_does_not_break_the_tree():
    corpus = plant(30).corpus(**{"price/kg": list("abc") * 10})
    tree = tz.fit(tz.models.slda, corpus, num_topics=2, response="price/kg").to_arviz(mcmc=False)
    assert tree["approximate"]["price_kg_coefficients"].dims == ("sample", "topic", "price_kg_class")


def test_a_held_site_has_no_interval():
    method = tz.MCMC(chains=1, warmup=5, draws=10)
    fit = tz.fit(tz.models.mrf, CORPUS, num_topics=4, graph="cites", method=method)
    with pytest.raises(ValueError, match=r"'alpha' has no interval.*normaliser"):
        fit.intervals("alpha")
    assert "alpha" not in fit.to_arviz()["posterior"]
    assert "held" in repr(fit.plan).split("alpha")[1].splitlines()[0]


def test_short_chains_give_a_warning_and_say_what_to_do(svi):
    with pytest.warns(tz.ConvergenceWarning, match="cannot be trusted"):
        fit = svi.sample(tz.MCMC(chains=2, warmup=0, draws=12))
    assert "ESS" in " ".join(fit.diagnose().problems)
    assert "NOT converged" in fit.summary()
    with pytest.warns(tz.ConvergenceWarning, match="only 24 draws"):
        fit.intervals()


def test_divergences_between_kept_draws_are_reported(monkeypatch):
    advance, calls = GibbsChain.advance, iter(range(1000))
    monkeypatch.setattr(GibbsChain, "advance", lambda *both: advance(*both) | {"diverging": next(calls) == 4})
    method = tz.MCMC(chains=1, warmup=0, draws=10, thin=3)
    fit = tz.fit(tz.models.lda, CORPUS, num_topics=4, alpha=0.1, eta=0.1, method=method)
    assert "diverged in 1 of 10" in " ".join(fit.diagnose().problems)


def test_a_divergence_in_a_move_by_finer_steps_is_reported(monkeypatch):
    def problems():
        return tz.fit(tz.models.lda, CORPUS, num_topics=4, method=method).diagnose().problems

    method = tz.MCMC(chains=1, warmup=50, draws=20)
    assert "diverged" not in " ".join(problems())
    monkeypatch.setattr("topiczoo.inference.sampling.continuous._FINE_HALVINGS", (-9, -8))
    assert "diverged" in " ".join(problems())


def test_rows_that_never_move_are_reported():
    method = tz.MCMC(chains=1, warmup=20, draws=50)
    fit = tz.fit(tz.models.mrf, CORPUS, num_topics=4, graph="cites", strength=1e7, alpha=1.0, eta=0.1, method=method)
    assert "hardly moved" in " ".join(fit.diagnose().problems)


def test_svi_is_judged_by_convergence_and_by_other_seeds(svi):
    diagnosis = svi.diagnose(seeds=1)
    assert diagnosis.ok
    assert diagnosis.topics["stable"].all()
    assert "R-hat" not in repr(diagnosis)
    noise = tz.Corpus.from_counts(np.random.default_rng(0).poisson(0.1, (100, 200)) + np.eye(100, 200, dtype=int))
    rough = tz.fit(tz.models.lda, noise, num_topics=5, alpha=0.1, eta=0.01, method=tz.SVI(max_steps=3)).diagnose(1)
    assert "max_steps" in rough.problems[0]
    assert not rough.topics["stable"].any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda svi, mcmc: svi.intervals("wieghts"), "Did you mean 'weights'"),
        (lambda svi, mcmc: mcmc.intervals(prob=90), "between 0 and 1"),
        (lambda svi, mcmc: mcmc.to_arviz(["nothing"]), "site"),
        (lambda svi, mcmc: svi.resume(10), "fit.sample"),
        (lambda svi, mcmc: mcmc.sample(), "fit.resume"),
    ],
)
def test_a_wrong_call_names_the_remedy(svi, mcmc, call, message):
    with pytest.raises((ValueError, LookupError), match=message):
        call(svi, mcmc)
