"""Plots of topic shares in documents, over time and by covariate. `labels` are indexed by topic number."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from .style import COLOURS, GREY, MOST_ROWS, axes, axes_for_rows, brief, name_rows, plain, side_legend, styles

_HATCHES = ["", "///", "...", "xxx"]
_OBJECTIVES = {"log_likelihood": "log-likelihood", "elbo": "ELBO"}
_MOST_MARKED = 20  # points on a line
_LEAST_NUMBERED = 0.045  # the share that has room for a topic's number


def mixtures(shares: pd.DataFrame, topics: list[int], labels: pd.Series, ax: Any) -> Any:
    """A row for each document: its shares of these topics, and the rest in grey."""
    named, others = len(shares) <= MOST_ROWS, shares.drop(columns=topics)
    ax = axes_for_rows(ax, max(len(shares), len(topics) - 2) if named else 16, 9)
    if not named:
        order = np.lexsort([-shares[topics].max(axis=1), shares[topics].to_numpy().argmax(1)])
        shares, others = shares.iloc[order], others.iloc[order]
    looks = ({"facecolor": colour, "hatch": hatch} for hatch in cycle(_HATCHES) for colour in COLOURS[:-1])
    layers = [(plain(labels[topic]), shares[topic], look) for topic, look in zip(topics, looks, strict=False)]
    layers += [("other topics", others.sum(axis=1), {"facecolor": "#E4E4E4"})] * bool(others.size)
    left, rows = np.zeros(len(shares)), np.arange(len(shares))
    for label, values, look in layers:
        if named:
            ax.barh(rows, values, left=left, label=label, edgecolor="white", linewidth=0.5, **look)
        else:
            bounds = np.repeat([left, left + values], 2, axis=1)
            edges = (rows[:, None] + [-0.5, 0.5]).ravel()
            ax.fill_betweenx(edges, *bounds, label=label, edgecolor="white", linewidth=0, **look)
        left = left + values.to_numpy()
    ax.set(xlim=(0, 1), xlabel="share of the document")
    side_legend(ax)
    if not named:
        ax.set(yticks=[], ylim=(len(shares) - 0.5, -0.5), ylabel=f"{len(shares):,} documents, by their leading topic")
        return ax
    for row, (_, own) in enumerate(others.iterrows()):
        large = own[own >= _LEAST_NUMBERED].sort_values(ascending=False)
        for (topic, share), end in zip(large.items(), 1 - own.sum() + large.cumsum(), strict=True):
            ax.text(end - share / 2, row, topic, ha="center", va="center", fontsize="x-small")
            ax.vlines(end, row - 0.4, row + 0.4, color="white", linewidth=1)
    ax.set_ylabel("document")
    return name_rows(ax, map(brief, shares.index))


def trends(table: pd.DataFrame, topics: list[int], labels: pd.Series, ax: Any) -> Any:
    ax = axes(ax, 4, 9)
    for topic, style in zip(topics, styles(), strict=False):
        own = table.xs(topic, level="topic")
        every = -(-len(own) // _MOST_MARKED)
        ax.plot(own.index, own["share"], label=plain(labels[topic]), markersize=4, markevery=every, **style)
        ax.fill_between(own.index, own["lower"], own["upper"], color=style["color"], alpha=0.15, linewidth=0)
    if pd.api.types.is_integer_dtype(table.index.levels[0]):
        ax.locator_params("x", integer=True)
    elif pd.api.types.is_datetime64_any_dtype(table.index.levels[0]):
        from matplotlib.dates import ConciseDateFormatter

        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    ax.set(xlabel=plain(table.index.names[0]), ylabel="mean share", ylim=(0, None))
    side_legend(ax)
    return ax


def effects(table: pd.DataFrame, term: str, labels: pd.Series, prob: float, ax: Any) -> Any:
    ax, rows = axes_for_rows(ax, len(table), 8), np.arange(len(table))
    ax.axvline(0, color=GREY, linewidth=1)
    clear = ((table["lower"] > 0) | (table["upper"] < 0)).to_numpy()
    colours = np.where(clear, np.where(table["effect"] > 0, COLOURS[1], COLOURS[0]), "#777777")
    ax.hlines(rows, table["lower"], table["upper"], colors=colours)
    ax.scatter(table["effect"], rows, c=np.where(clear, colours, "white"), edgecolors=colours, zorder=3)
    ax.locator_params("x", nbins=6)
    ax.set_xlabel(f"change in share per unit of {plain(brief(term))}, with {prob:.0%} interval")
    return name_rows(ax, labels[table.index])


def convergence(curves: np.ndarray, name: str, warmup: int, ax: Any) -> Any:
    """(chains, steps). The first steps rise so steeply that the scale is set by the others."""
    ax = axes(ax)
    for chain, (curve, colour) in enumerate(zip(curves, cycle(COLOURS), strict=False)):
        ax.plot(curve, color=colour, linewidth=1 if warmup else 1.5, label=f"chain {chain}")
    if warmup:
        ax.axvspan(0, warmup, color="0.93", zorder=0, label="warm-up")
    if len(curves) > 1 or warmup:
        side_legend(ax)
    late = curves[:, curves.shape[1] // 20 :]
    if (late := late[np.isfinite(late)]).size and (span := np.ptp(late)):
        ax.set_ylim(max(late.min() - span, ax.get_ylim()[0]), np.nanmax(curves) + 0.1 * span)
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.set(xlabel="step", ylabel=f"{_OBJECTIVES.get(name, name)} per token")
    return ax
