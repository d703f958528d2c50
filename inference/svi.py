"""A variational fit: read the model, and choose its course."""

import numpy as np
from threadpoolctl import threadpool_limits

from topiczoo.models.alerts import warn

from . import continuation, sampled, stock, streaming, team
from .convergence import ConvergenceWarning
from .course import Job
from .plan import Plan, read, stock_plan
from .posterior import Posterior
from .program import Program
from .stages import InMemory
from .state import State
from .surveying import survey


def run_svi(job: Job) -> Posterior:
    model, settings = job.model, job.settings
    found = survey(model)
    if not found.num_topics and not any(site.kind in ("observed", "factor") for site in found.sites.values()):
        raise ValueError("The model observes nothing. End it with tz.observe_words(corpus, doc_topic, topic_word).")
    if job.earlier:
        continuation.require_same_topics(job.earlier, found)
    guided = settings.guide is not None or model.guide
    if reason := "a guide was given" if guided else found.obstacle:
        plan = stock_plan(found, reason)
    else:
        program, plan = read(model, found)
    if plan.fast:
        posterior = run_engine(job, program, plan)
    elif job.earlier:
        raise ValueError(f"The fit cannot be updated, because with the new documents {plan.reason}. Fit it afresh.")
    elif team.current().size > 1:
        raise ValueError(
            f"This fit needs stock NumPyro SVI, because {plan.reason}, and stock SVI is not distributed. Fit it on one "
            "process, without distributed=True (--distributed)."
        )
    else:
        if not guided:
            warn(f"Fitting by stock NumPyro SVI, which is far slower, because {plan.reason}.")
        posterior = stock.run(model, found, plan, settings, job.seed, job.checkpoints)
    if not posterior.converged:
        warn(
            f"The fit had not converged after {len(posterior.history)} steps. Raise the limit with "
            "method=tz.SVI(max_steps=...), and look at fit.history.",
            ConvergenceWarning,
        )
    return posterior


def run_engine(job: Job, program: Program, plan: Plan) -> Posterior:
    centres = continuation.centres(job.earlier, program.survey) if job.earlier else {}
    # BLAS threads that spin between calls take the cores from the kernel.
    with threadpool_limits(1, "blas"):
        state = State(program, plan, np.random.default_rng(job.seed), centres=centres)
        if streaming.chosen(job, state):
            return streaming.FromDisk(job, state).run()
        return (sampled.Sampled if sampled.chosen(job, state) else InMemory)(job, state).run()
