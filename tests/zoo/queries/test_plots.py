import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from planted import plant

import topiczoo as tz

PLOTS = {
    "top_words": (),
    "sizes": (),
    "mixtures": (),
    "trends": ("day",),
    "effects": ("year",),
    "correlations": (),
    "topic_map": (),
    "convergence": (),
    "images": ((5, 10),),
}
NOT_MATHEMATICS = r"$\nonsense_^$"


def new_axes():
    return Figure().subplots()


def labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def with_topics(fit, count):
    rng = np.random.default_rng(0)
    arrays = {"topic_word": rng.dirichlet(np.ones(50), count), "doc_topic": rng.dirichlet(np.full(count, 0.05), 1200)}
    return tz.Fit(fit._model, replace(fit._posterior, **arrays), tz.SVI(), 0, 0)


@pytest.mark.parametrize("name", PLOTS)
@pytest.mark.parametrize("count", [1, 5, 200])
def test_each_plot_draws_on_the_axes_given_and_leaves_text_as_text(fit, name, count):
    other = with_topics(fit, count).name_topics({topic: f"{NOT_MATHEMATICS} {topic}" for topic in range(count)})
    ax = new_axes()
    assert getattr(other.plot, name)(*PLOTS[name], ax=ax) is ax
    assert ax.has_data()
    ax.figure.draw_without_rendering()  # raises on bad mathematics
    assert len(ax.get_yticks()) <= 50
    assert not ax.get_legend() or len(ax.get_legend().get_texts()) <= 13


def test_a_topic_has_one_number_in_arrays_tables_and_plots():
    corpus = plant(alpha=[0.1, 0.6, 0.3], topics=np.kron(np.eye(4), np.full(10, 0.1))[:3]).corpus(x=np.arange(400))
    fit = tz.fit(tz.models.lda, corpus, num_topics=3, alpha=0.1, eta=0.05)
    best, sizes = fit.topic_word.idxmax("word").values.tolist(), fit.doc_topic.mean("doc").to_numpy()
    assert sorted(sizes) == pytest.approx([0.1, 0.3, 0.6], abs=0.04)
    assert fit.top_words(1)[0].tolist() == best
    for table in fit.hot_topics("x"), fit.effects("x").loc["x"], fit.trends("x", 1).droplevel(0):
        assert table["name"].sort_index().str[:3].tolist() == best
    ax = fit.plot.top_words(ax=new_axes())
    assert [best[int(label)] for label in labels(ax)] == [text.get_text()[:3] for text in ax.texts]
    ax = fit.plot.sizes(ax=new_axes())
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(sizes[[int(label[0]) for label in labels(ax)]])
    for name, arguments in [("sizes", ()), ("mixtures", ()), ("trends", "x"), ("effects", "x"), ("correlations", ())]:
        ax = getattr(fit.plot, name)(*arguments, ax=new_axes())
        shown = {text.get_text()[:6] for text in ax.findobj(Text) if ": w" in text.get_text()}
        assert shown == {f"{topic}: {word}" for topic, word in enumerate(best)}
    ax = fit.plot.images((4, 10), topics=[2, 0], ax=new_axes())
    assert [corpus.vocab[image.get_array().argmax()] for image in ax.images] == [best[2], best[0]]
    assert [text.get_text() for text in ax.texts] == ["2", "0"]


def test_plots_show_the_numbers_of_their_queries(fit, true):
    (line,) = fit.plot.trends("year", true[0], ax=new_axes()).lines
    np.testing.assert_allclose(line.get_ydata(), fit.trends("year")["share"][:, true[0]])
    ax = fit.plot.effects("year + region", "region[T.south]", ax=new_axes())
    assert [int(labels(ax)[row][0]) for row in (0, -1)] == [true[3], true[2]]
    ax = fit.plot.mixtures(["d11"], topics=true[1], ax=new_axes())
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([1, 0], abs=0.03)
    assert labels(fit.plot.top_words(2, 4, ax=new_axes())) == fit.top_words(4).loc[2].tolist()
    assert len(fit.plot.mixtures(fit.corpus.ids, ax=new_axes()).collections) == 4


@pytest.mark.filterwarnings("ignore::topiczoo.ConvergenceWarning")
def test_convergence_shows_each_chain(fit):
    sampled = fit.name_topics({0: "Kept"}).sample(tz.MCMC(chains=2, warmup=5, draws=10))
    lines = sampled.plot.convergence(new_axes()).lines
    np.testing.assert_allclose((lines[0].get_ydata() + lines[1].get_ydata()) / 2, sampled.history, rtol=1e-6)
    assert sampled.topic_names[0] == "Kept"


def test_mistakes_are_named(fit):
    with pytest.raises(ValueError, match="50 words do not fill"):
        fit.plot.images()
    with pytest.raises(ValueError, match="no term named 'region'"):
        fit.plot.effects("region", "region")
    with pytest.raises(ValueError, match="no topics to show"):
        fit.plot.sizes([])


@pytest.mark.slow
def test_matplotlib_is_not_imported_until_a_plot_is_drawn():
    subprocess.run(
        [sys.executable, "-c", "import sys, topiczoo.api; assert 'matplotlib' not in sys.modules"], check=True
    )
