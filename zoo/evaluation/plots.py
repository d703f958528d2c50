"""Plots of comparisons and checks. Each draws on the axes that it is given, or on new ones, and returns them."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]  # Okabe and Ito's
_MARKERS = "osD^v"


def differences(table: pd.DataFrame, ax: Any) -> Any:
    ax = _axes(ax, height=1.2 + 0.3 * len(table))
    ax.axvline(0, color="grey", linewidth=0.8)
    ax.errorbar(table["elpd_diff"], range(len(table)), xerr=table["margin"], fmt="o", color=_COLOURS[0], capsize=3)
    ax.set_xlabel("elpd minus the best's, with the margin of noise")
    return _name_rows(ax, table.index)


def by_topics(trials: pd.DataFrame, ax: Any) -> Any:
    ax = _axes(ax)
    for (name, own), style in zip(trials.groupby("model", sort=False), _styles(), strict=False):
        ax.plot(own.groupby("num_topics")["perplexity"].mean(), label=_plain(name), **style)
        ax.scatter(own["num_topics"], own["perplexity"], s=8, color=style["color"], alpha=0.5)
    ax.set(xlabel="number of topics", ylabel="held-out perplexity", xticks=trials["num_topics"].unique())
    ax.legend()
    return ax


def progress(curves: dict[str, pd.Series], ax: Any) -> Any:
    ax = _axes(ax)
    for (name, curve), style in zip(curves.items(), _styles(), strict=False):
        ax.plot(curve, label=_plain(name), **style)
    ax.set(xlabel="step", ylabel="held-out perplexity", xscale="log")
    ax.legend()
    return ax


def scores(table: pd.DataFrame, bound: float, ax: Any) -> Any:
    """How far each observed statistic lies from its replicates."""
    ax, rows = _axes(ax, height=1.2 + 0.2 * len(table)), np.arange(len(table))
    ax.axvspan(-bound, bound, color="0.9")
    for flagged, style in zip((False, True), _styles(), strict=False):
        chosen = (table["flagged"] == flagged).to_numpy()
        ax.scatter(table["z"].clip(-1e3, 1e3)[chosen], rows[chosen], label=["fits", "flagged"][flagged], **style)
    ax.set_xscale("symlog", linthresh=bound)
    ax.set_xlabel("observed minus replicated, in standard deviations")
    ax.legend()
    return _name_rows(ax, table.index)


def histogram(name: str, observed: np.ndarray, replicated: np.ndarray, ax: Any) -> Any:
    ax = _axes(ax)
    ax.hist(replicated[np.isfinite(replicated)], bins=20, color=_COLOURS[0], alpha=0.7, label="replicated")
    ax.axvline(np.nanmean(observed), color=_COLOURS[1], linewidth=2, label="observed")
    ax.set(xlabel=_plain(name), ylabel="draws")
    ax.legend()
    return ax


def _axes(ax: Any, height: float = 4) -> Any:
    from matplotlib import pyplot  # slow to import

    return pyplot.subplots(figsize=(7, height), layout="constrained")[1] if ax is None else ax


def _styles() -> Any:
    return (
        {"color": colour, "marker": marker} for colour, marker in zip(cycle(_COLOURS), cycle(_MARKERS), strict=False)
    )


def _name_rows(ax: Any, labels: pd.Index) -> Any:
    ax.set_yticks(range(len(labels)), list(map(_plain, labels)))
    ax.set_ylim(len(labels) - 0.5, -0.5)
    return ax


def _plain(label: Any) -> str:
    """Matplotlib reads text between dollar signs as mathematics."""
    return str(label).replace("$", r"\$")
