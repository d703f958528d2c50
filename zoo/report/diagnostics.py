"""The diagnosis, the plan and the predictive checks, as far as they are quick."""

import json
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..diagnostics import verdict
from ..evaluation.checks import Checks, findings
from ..plots.style import spaced
from ..summaries import heading

if TYPE_CHECKING:
    from ..result import Fit

_AFFORDABLE = 1_000_000  # tokens and words, times topics: the checks then take seconds
_HISTORY_POINTS = 300
_TO_CHECK = "To include them, pass checks=True, or --checks."


def diagnostics(fit: Fit, quality: pd.DataFrame, checks: Checks | bool | None) -> dict[str, Any]:
    diagnosis, plan, history = fit.diagnose(seeds=0), fit.plan, fit.history
    history = history[history.abs() < float("inf")]
    history = history.iloc[spaced(len(history), _HISTORY_POINTS)] if len(history) > 1 else None
    rules = [rule.value + f" ({plan.notes.get(site)})" * (site in plan.notes) for site, rule in plan.rules.items()]
    return {
        "ok": diagnosis.ok,
        "verdict": verdict(diagnosis),
        "problems": diagnosis.problems,
        "findings": diagnosis.findings,
        "history": history is not None
        and {"name": history.name, "steps": history.index.tolist(), "values": history.round(5).tolist()},
        "plan": {
            "about": [line for line in heading(fit) if line not in diagnosis.findings]
            + [f"The fast engine was not used, because {plan.reason}."] * (not plan.fast),
            "table": _table(pd.DataFrame({"rule": rules}, pd.Index(plan.rules, name="site"))),
        },
        "sites": _table(diagnosis.sites) if len(diagnosis.sites) else None,
        "quality": _table(quality.join(diagnosis.topics.filter(["r_hat", "stable"]))),
        "checks": _checks(fit, checks),
    }


def _checks(fit: Fit, checks: Checks | bool | None) -> dict[str, Any]:
    if checks is False:
        return {"about": [f"They were not run. {_TO_CHECK}"]}
    if checks is None:
        if (fit.corpus.lengths.sum() + fit.corpus.num_words) * len(fit.topic_word) > _AFFORDABLE:
            return {"about": [f"They were not run, as they are slow on a fit of this size. {_TO_CHECK}"]}
        try:
            checks = fit.check()
        except Exception as error:  # nobody asked for them, so a model that cannot be checked still gets its report
            return {"about": [f"They could not be run. {error}"]}
    made = fit.check() if checks is True else checks
    about = findings(made) + made.notes
    return {"about": about, "table": _table(made.table.sort_values("flagged", ascending=False, kind="stable"))}


def _table(frame: pd.DataFrame) -> dict[str, Any]:
    frame = frame.reset_index()
    return {"columns": frame.columns.tolist(), "rows": json.loads(frame.to_json(orient="values"))}  # NaN becomes null
