"""Plots of the topics themselves. `labels` are indexed by topic number."""

from typing import Any

import numpy as np
import pandas as pd

from .style import COLOURS, GREY, MOST_ROWS, axes, axes_for_rows, brief, name_rows, plain, side_legend, spaced

_MOST_NAMED = 12
_ROW_CHARACTERS = 80


def word_bars(probabilities: pd.Series, label: str, ax: Any) -> Any:
    ax = axes_for_rows(ax, len(probabilities), 5)
    ax.barh(range(len(probabilities)), probabilities, color=COLOURS[0])
    ax.locator_params("x", nbins=4)
    ax.set(xlabel="probability in the topic", title=plain(label))
    return name_rows(ax, map(brief, probabilities.index))


def word_rows(words: pd.DataFrame, sizes: pd.Series, labels: pd.Series, ax: Any) -> Any:
    """Each topic's words, written over a bar of its size."""
    lines = ["  ".join(map(brief, row)) for row in words.to_numpy()]
    margin = 0.08 * labels.str.len().max()
    ax = axes(ax, 1.2 + 0.28 * len(words), 1 + margin + 0.08 * max(*map(len, lines), _ROW_CHARACTERS // 2))
    ax.barh(range(len(sizes)), sizes, color=COLOURS[5], alpha=0.45)
    for row, line in enumerate(lines):
        text = ax.text(0.01, row, plain(line), va="center", transform=ax.get_yaxis_transform(), clip_on=True)
        text.set_in_layout(False)
    ax.set(xlabel="share of the tokens", ylabel="topic")
    return name_rows(ax, labels)


def sizes(values: pd.Series, labels: pd.Series, ax: Any) -> Any:
    ax = axes_for_rows(ax, len(values))
    ax.barh(range(len(values)), values, color=COLOURS[0])
    ax.set_xlabel("share of the tokens")
    return name_rows(ax, labels[values.index])


def size_profile(values: pd.Series, labels: pd.Series, ax: Any) -> Any:
    """For more topics than can be named: all of them by number, with the largest marked."""
    ax = axes(ax, 4, 9)
    ax.bar(values.index, values, color=GREY, width=0.9)
    for topic, colour in zip(values.nlargest(len(COLOURS)).index, COLOURS, strict=False):
        ax.bar(topic, values[topic], color=colour, width=0.9, label=plain(labels[topic]))
        ax.annotate(topic, (topic, values[topic]), (0, 2), textcoords="offset points", ha="center", fontsize="x-small")
    ax.set(xlabel="topic", ylabel="share of the tokens", xlim=(-1, len(values)))
    side_legend(ax)
    return ax


def correlations(matrix: pd.DataFrame, labels: pd.Series, ax: Any) -> Any:
    """Ordered so that topics that occur together are neighbours."""
    from matplotlib import colormaps
    from scipy.cluster.hierarchy import leaves_list, linkage

    size, values = len(matrix), matrix.to_numpy()
    order = leaves_list(linkage(1 - values[np.triu_indices(size, 1)], "average")) if size > 2 else np.arange(size)
    shown = np.ma.masked_array(values[np.ix_(order, order)], np.eye(size, dtype=bool))
    # Among many topics a few are duplicates, whose correlations would make all others pale.
    limit = max(np.quantile(np.abs(shown.filled(0)).max(1), 1 if size <= MOST_ROWS else 0.5), 0.01)
    side = float(np.clip(2.5 + 0.2 * size, 4, 8))
    ax = axes(ax, side, side + (3.5 if size <= MOST_ROWS else 1))
    colours = colormaps["RdBu_r"].with_extremes(bad=GREY)
    image = ax.imshow(shown, cmap=colours, vmin=-limit, vmax=limit, interpolation="nearest")
    ends = "neither" if size <= MOST_ROWS else "both"
    ax.figure.colorbar(image, ax.inset_axes((1.03, 0, 0.035, 1)), label="correlation of shares", extend=ends)
    ticks, topics = spaced(size, 50), matrix.index[order]
    font = "medium" if size <= MOST_ROWS else "x-small"
    ax.set_xticks(ticks, topics[ticks], fontsize=font, rotation=90 * (size > 20))
    ax.set_yticks(ticks, labels[topics].map(plain) if size <= MOST_ROWS else topics[ticks], fontsize=font)
    ax.set_xlabel("topic")
    return ax


def topic_map(points: np.ndarray, sizes: pd.Series, labels: pd.Series, ax: Any) -> Any:
    few = len(points) <= _MOST_NAMED
    ax = axes(ax, *((5, 6.5) if few else (8, 8)))
    areas = sizes.to_numpy() * (5000 if few else 30000)
    ax.scatter(*points.T, s=areas, color=COLOURS[5], alpha=0.45, edgecolors=COLOURS[0], clip_on=False)
    for topic, point in zip(sizes.index, points, strict=True):
        size = "x-small" if len(points) > 2 * MOST_ROWS else "medium"
        ax.annotate(topic, point, ha="center", va="center", fontsize=size)
        if few:
            below = (0, -3 - np.sqrt(areas[topic]) / 2)
            name = plain(labels[topic].partition(": ")[2])
            ax.annotate(name, point, below, textcoords="offset points", ha="center", va="top", fontsize="small")
    reach = 1.3 if few else 1.08
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    ax.set_title("Topics with similar words lie close; area is size", fontsize="medium")
    ax.set_axis_off()
    return ax


def images(tiles: np.ndarray, topics: list[int], columns: int, ax: Any) -> Any:
    """(topics, height, width) as one mosaic, each tile on a scale of its own."""
    from matplotlib import colormaps

    count, height, width = tiles.shape
    rows, inches = -(-count // columns), min(1.4, 11 / columns)
    step = np.array([height + width * (0.1 + 0.17 / inches), width * 1.15])  # with room for the number
    ax = axes(ax, 0.2 + rows * inches * step[0] / step[1], 0.2 + columns * inches)
    for place, (topic, tile) in enumerate(zip(topics, tiles, strict=True)):
        top, left = step * divmod(place, columns)
        extent = (left, left + width, top + height, top)
        ax.imshow(tile, cmap=colormaps["cividis"], vmin=0, extent=extent, interpolation="nearest")
        ax.text(
            left + width / 2, top, topic, ha="center", va="bottom", fontsize="medium" if inches > 0.9 else "x-small"
        )
    ax.set(xlim=(0, step[1] * (columns - 1) + width), ylim=(step[0] * (rows - 1) + height, height - step[0]))
    ax.set_axis_off()
    return ax
