"""Plots of comparisons and checks. Each draws on the axes that it is given, or on new ones, and returns them."""

from typing import Any

import numpy as np
import pandas as pd

from ..plots.style import COLOURS, axes, name_rows, plain, styles


def differences(table: pd.DataFrame, ax: Any) -> Any:
    ax = axes(ax, height=1.2 + 0.3 * len(table))
    ax.axvline(0, color="grey", linewidth=0.8)
    ax.errorbar(table["elpd_diff"], range(len(table)), xerr=table["margin"], fmt="o", color=COLOURS[0], capsize=3)
    ax.set_xlabel("elpd minus the best's, with the margin of noise")
    return name_rows(ax, table.index)


def by_topics(trials: pd.DataFrame, ax: Any) -> Any:
    ax = axes(ax)
    for (name, own), style in zip(trials.groupby("model", sort=False), styles(), strict=False):
        ax.plot(own.groupby("num_topics")["perplexity"].mean(), label=plain(name), **style)
        ax.scatter(own["num_topics"], own["perplexity"], s=8, color=style["color"], alpha=0.5)
    ax.set(xlabel="number of topics", ylabel="held-out perplexity", xticks=trials["num_topics"].unique())
    ax.legend()
    return ax


def progress(curves: dict[str, pd.Series], ax: Any) -> Any:
    ax = axes(ax)
    for (name, curve), style in zip(curves.items(), styles(), strict=False):
        ax.plot(curve, label=plain(name), **style)
    ax.set(xlabel="step", ylabel="held-out perplexity", xscale="log")
    ax.legend()
    return ax


def scores(table: pd.DataFrame, bound: float, ax: Any) -> Any:
    """How far each observed statistic lies from its replicates."""
    ax, rows = axes(ax, height=1.2 + 0.2 * len(table)), np.arange(len(table))
    ax.axvspan(-bound, bound, color="0.9")
    for flagged, style in zip((False, True), styles(), strict=False):
        chosen = (table["flagged"] == flagged).to_numpy()
        ax.scatter(table["z"].clip(-1e3, 1e3)[chosen], rows[chosen], label=["fits", "flagged"][flagged], **style)
    ax.set_xscale("symlog", linthresh=bound)
    ax.set_xlabel("observed minus replicated, in standard deviations")
    ax.legend()
    return name_rows(ax, table.index)


def histogram(name: str, observed: np.ndarray, replicated: np.ndarray, ax: Any) -> Any:
    ax = axes(ax)
    ax.hist(replicated[np.isfinite(replicated)], bins=20, color=COLOURS[0], alpha=0.7, label="replicated")
    ax.axvline(np.nanmean(observed), color=COLOURS[1], linewidth=2, label="observed")
    ax.set(xlabel=plain(name), ylabel="draws")
    ax.legend()
    return ax
