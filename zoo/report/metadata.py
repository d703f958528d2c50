"""Topics by author or group, and over time."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..queries import estimates, metadata
from . import limits

if TYPE_CHECKING:
    from ..result import Fit

_LEADERS, _PROB, _MOST_FALSE_DISCOVERIES = 4, 0.9, 0.05


def grouping(fit: Fit, name: str, sep: str | None, rows: np.ndarray, omissions: list[str]) -> dict[str, Any]:
    """The largest groups first. Each topic's leaders are those of `experts`, found for all topics at once."""
    groups, (unshrunk, reliability) = metadata.groups(fit.corpus, name, sep), fit._shares
    order = np.argsort(-groups.sizes, kind="stable")[: limits.GROUPS]
    if len(order) < len(groups.labels):
        omissions.append(f"Of the {len(groups.labels):,} values of {name!r}, the {len(order):,} commonest are shown.")
    members, usual = groups.members[order], unshrunk[np.unique(groups.members.indices)].mean(0)
    shares = estimates.group_means(unshrunk, groups.members, _PROB)["share"][order]
    evidence = estimates.evidence(shares, (members @ reliability)[:, None], usual).T
    return {
        "column": limits.label(name),
        "names": list(map(limits.label, groups.labels[order])),
        "sizes": groups.sizes[order].tolist(),
        "shares": shares.round(3).tolist(),
        "documents": list(members[:, rows].tolil().rows),
        "leaders": [[int(each) for each in np.argsort(-row)[:_LEADERS] if row[each] > 0] for row in evidence],
    }


def trends(fit: Fit, name: str) -> dict[str, Any]:
    slopes, table = fit.hot_topics(name).sort_index(), fit.trends(name, prob=_PROB)
    series = {side: table[side].unstack("topic") for side in ("share", "lower", "upper")}
    times, clear = series["share"].index, slopes["q"] < _MOST_FALSE_DISCOVERIES
    dated = isinstance(times, pd.DatetimeIndex)
    return {
        "column": limits.label(name),
        "about": f"Mean share of a document, with a {_PROB:.0%} interval. Arrows mark a clear linear trend.",
        "times": ((times - times[0]).total_seconds() if dated else times.astype(float)).tolist(),
        "labels": _dates(times) if dated else [f"{time:.10g}" for time in times],
        **{side: values.T.round(4).to_numpy().tolist() for side, values in series.items()},
        "slopes": slopes["slope"].tolist(),
        "directions": np.where(clear, np.where(slopes["slope"] > 0, "rising", "falling"), "").tolist(),
    }


def _dates(times: pd.DatetimeIndex) -> list[str]:
    days = times.strftime("%Y-%m-%d")
    return (days if days.is_unique else times.strftime("%Y-%m-%d %H:%M")).tolist()
