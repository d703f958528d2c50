"""The race's figure: held-out quality against training time, a panel to a case."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from cases import Case
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, NullFormatter


def draw(curves: dict[Case, dict[str, tuple[np.ndarray, np.ndarray]]], path: Path) -> None:
    columns = min(3, len(curves))
    rows = math.ceil(len(curves) / columns)
    figure = Figure(figsize=(4.2 * columns + 1.8, 3.2 * rows), layout="constrained")
    peers = sorted({name for panel in curves.values() for name in panel} - {"topiczoo"})
    styles: dict[str, dict[str, Any]] = {
        name: {"color": f"C{at}", "ls": "-" if at < 10 else "--", "lw": 1.2} for at, name in enumerate(peers)
    }
    styles["topiczoo"] = {"color": "black", "lw": 2.2}
    lines = {}
    for number, (case, panel) in enumerate(curves.items(), 1):
        axes = figure.add_subplot(rows, columns, number)
        for name, (seconds, scores) in panel.items():
            (lines[name],) = axes.plot(seconds, scores, marker="o", markersize=3, **styles[name])
        axes.set(title=str(case), xscale="log", xlabel="training seconds", ylabel=f"held-out {case.measure}")
        axes.xaxis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())
        axes.spines[["top", "right"]].set_visible(False)
        if case.measure == "perplexity":  # the first sweeps would flatten all the rest
            bests = [scores.min() for _, scores in panel.values()]
            axes.set_ylim(0.99 * min(bests), max(1.15 * min(bests), 1.02 * max(bests)))
    figure.legend(lines.values(), lines, loc="outside right upper", frameon=False)
    figure.savefig(path, dpi=130)
