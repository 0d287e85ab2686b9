"""Fit subsamples of every study, as many as the data need."""

import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from joblib import effective_n_jobs, parallel_config
from threadpoolctl import threadpool_limits

from kindag.analysis.draws.average import Average, Vote, vote_of
from kindag.arrays import Bools
from kindag.data.constraints import Constraints
from kindag.data.data_order import study_order
from kindag.data.resampling import PARTS, Scheme, choose_scheme
from kindag.errors import InputError
from kindag.model.graph import Graph
from kindag.runtime.jobs import run_jobs
from kindag.search.outcome import Drawer, Outcome

FEWEST = 3 * PARTS  # if their number is not given
MOST_VARIABLES = 45_000  # over all those draws together
PROCESS_SECONDS = 5.0  # of work, from which starting processes costs less than sharing the interpreter's lock
LONG_DRAW = 0.25  # seconds; a longer one is spent in kernels, which do not hold that lock
VOTE_CELLS = 1 << 25  # in memory at once


class DrawPlan(NamedTuple):
    number: int | None  # None doubles them until the graph has settled
    seed: int
    n_jobs: int
    deadline: float = np.inf


class Drawn(NamedTuple):
    average: Average
    graphs: list[Graph]
    decided: list[Bools]  # per graph and edge
    schemes: tuple[Scheme, ...]
    finished: bool = True


def run_draws(outcome: Outcome, constraints: Constraints, plan: DrawPlan) -> Drawn:
    studies, table = outcome.designs.studies, outcome.designs.target.terms
    drawn = Drawn(Average(table), [], [], tuple(choose_scheme(study) for study in studies.all))
    streams = (0, *(1 + int(rank) for rank in np.argsort(study_order(studies.auxiliary))))
    most = plan.number or int(np.clip(MOST_VARIABLES // table.n_variables // PARTS * PARTS, FEWEST, outcome.most_draws))
    room = max(VOTE_CELLS // table.n_variables // len(table), effective_n_jobs(plan.n_jobs))
    with threadpool_limits(1):
        job, start = _Job(outcome.drawer(), constraints, drawn.schemes, streams, plan.seed), time.time()
        # The first runs here, to learn its cost and to fill the cache of compiled code before any worker needs it.
        with parallel_config("sequential"):
            _add(drawn, run_jobs(job, [0], 1, "First draw"))
        seconds, goal = max(time.time() - start, 1e-3), plan.number or FEWEST
        while (done := len(drawn.graphs)) < goal:
            if (count := int(min(goal - done, room, (plan.deadline - time.time()) / seconds))) < 1:
                return drawn._replace(finished=False)
            prefer_processes = seconds < LONG_DRAW and seconds * count > PROCESS_SECONDS
            numbers = range(done, done + count)
            _add(drawn, run_jobs(job, numbers, plan.n_jobs, "Draws", "processes" if prefer_processes else "threads"))
            if done + count == goal < most and not drawn.average.settled:
                goal = min(2 * goal, most)
    return drawn


def _add(drawn: Drawn, batch: list[tuple[Graph, Vote]]) -> None:
    for graph, vote in batch:
        drawn.average.add(vote)
        drawn.graphs.append(graph)
        drawn.decided.append(vote.decided)


@dataclass(frozen=True, eq=False)
class _Job:
    """One draw, which depends on nothing but the seed and its number."""

    drawer: Drawer
    constraints: Constraints
    schemes: tuple[Scheme, ...]
    streams: tuple[int, ...]  # of random numbers, one per study, whatever order the studies came in
    seed: int

    def __call__(self, number: int) -> tuple[Graph, Vote]:
        rows = [
            scheme.draw(np.random.default_rng([self.seed, number // PARTS, stream]), number % PARTS)
            for scheme, stream in zip(self.schemes, self.streams, strict=True)
        ]
        try:
            draw = self.drawer(rows, int(np.random.default_rng(self.seed).integers(2**31)) + number)
        except InputError as error:
            raise InputError(
                f"A draw of {len(rows[0])} of the target's {len(self.schemes[0].rows)} rows cannot be fitted. {error} "
                "With draws=0 there are none."
            ) from error
        return draw.graph, vote_of(draw, self.constraints)
