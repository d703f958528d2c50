"""What all plots share."""

from collections.abc import Iterable, Iterator
from itertools import cycle
from typing import Any

import numpy as np

COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]  # Okabe and Ito's
GREY = "#BBBBBB"
MOST_ROWS = 30  # that can be named on a figure of one page
_MARKERS = "osD^v"
_LONGEST_LABEL = 36


def axes(ax: Any, height: float = 4, width: float = 7) -> Any:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # slow to import

    ax = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def axes_for_rows(ax: Any, rows: int, width: float = 7) -> Any:
    return axes(ax, 1.4 + 0.22 * rows, width)


def styles() -> Iterator[dict[str, str]]:
    for colour, marker in zip(cycle(COLOURS), cycle(_MARKERS), strict=False):
        yield {"color": colour, "marker": marker}


def name_rows(ax: Any, labels: Iterable[Any]) -> Any:
    names = list(map(plain, labels))
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(max(len(names), 1) - 0.5, -0.5)
    return ax


def side_legend(ax: Any) -> None:
    ax.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize="small", borderaxespad=0)


def spaced(count: int, most: int) -> np.ndarray:
    """At most `most` of `count` positions, evenly spread."""
    return np.arange(0, count, -(-count // most))


def brief(label: Any) -> str:
    text = " ".join(str(label).split())
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def plain(label: Any) -> str:
    """Matplotlib reads text between dollar signs as mathematics."""
    return str(label).replace("$", r"\$")
