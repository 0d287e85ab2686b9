"""The default algorithm from end to end."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kindag.algorithms.search import record
from kindag.algorithms.search.equations import node_fits, noise_on_new_rows, own_noise
from kindag.algorithms.search.heterogeneity import pooled_noise, weight_spread
from kindag.algorithms.search.pooling import Pooled, pool
from kindag.algorithms.search.sample import sample_of, term_order
from kindag.algorithms.search.searcher import Fit, Searcher
from kindag.algorithms.search.transfer import Transfer, transfer
from kindag.algorithms.search.unrecorded import mark_confounded
from kindag.core.arrays import Bools, Floats, Ints
from kindag.core.constraints import Constraints
from kindag.core.graph import Graph
from kindag.core.jobs import run_jobs
from kindag.core.limits import FEWER_VARIABLES, require_memory
from kindag.core.studies import Studies
from kindag.stats.assembly import assemble_graph
from kindag.stats.borrowing import borrowing_tables
from kindag.stats.clustered import supported_terms
from kindag.stats.data_order import study_order, variable_order
from kindag.stats.design import Design
from kindag.stats.effective_rows import undeclared_fraction
from kindag.stats.similarity import similarity_table

# The share of the restarts in each stage: of the final search, and of the separate fits that transfer starts from.
STAGES = (0.4, 0.3, 0.3), (0.25, 0.15, 0.1)
RESAMPLE_STAGES = (0.05, 0.05), (0.0,)
STOPPED = "The search stopped early at its time limit. The graph is the best one found until then."


@dataclass(frozen=True)
class Search:
    penalty: float = 1.0
    restarts: float = 4
    time_limit: float | None = None
    seed: int = 0
    n_jobs: int = 1
    resampling: bool = False

    def for_resamples(self, graph: Graph) -> "Search":
        """A cheaper search that skips the records. It starts afresh, so that stability is not flattered."""
        return replace(self, resampling=True)

    def __call__(self, studies: Studies, constraints: Constraints) -> Graph:
        deadline = time.time() + (np.inf if self.time_limit is None else self.time_limit)
        designs = [Design(study) for study in studies.all]
        _check_memory(designs)
        variables = variable_order(studies.target)
        terms = term_order(variables, designs[0].n_terms)
        shaped = ~np.isin(variables, studies.shapeless)
        final, first = (
            tuple(self.restarts * share for share in shares)
            for shares in (RESAMPLE_STAGES if self.resampling else STAGES)
        )
        searcher = Searcher(constraints.permuted(variables), shaped, self.penalty, final, self.seed, deadline)
        quick = replace(searcher, stages=first)
        free = replace(quick, constraints=Constraints.none(len(variables)))

        jobs = [_StudyJob(quick if studies.auxiliary and not self.resampling else searcher, designs[0], 0, terms)]
        jobs += [_StudyJob(free, designs[1 + k], 1 + k, terms) for k in study_order(studies.auxiliary)]
        own, *others = run_jobs(_StudyJob.fit, jobs, self.n_jobs, "Fitting each study")
        others = mark_confounded(own, others, designs, terms)
        outcome = _borrow(own, others, searcher, free, self.n_jobs)
        if (candidates := _without_unsupported_slopes(outcome, designs, terms)) is not None:
            searcher = replace(searcher, candidates=candidates)
            outcome = _borrow(searcher.fit(own.sample, own.solution), others, searcher, free, self.n_jobs)

        solution = outcome.transfer.solution
        clustered = designs[0] if studies.target.subjects is not None and not self.resampling else None
        noise = noise_on_new_rows(outcome.noise, own.sample, outcome.pooled, undeclared_fraction(studies.target))
        fits = node_fits(outcome.pooled, noise, terms, clustered)
        lenders = outcome.debts.lenders[np.argsort(variables[solution.node], kind="stable")]
        graph = assemble_graph(studies, designs[0], fits, lenders)
        if others and not self.resampling:
            separate = sorted(others, key=lambda fit: fit.sample.members)
            similarity = similarity_table(graph, [_graph_of(fit, studies, designs, terms) for fit in separate], studies)
            worths = [fit.sample.worth for fit in separate]
            owed, back = outcome.debts, np.argsort(variables)
            shares = owed.structure[:, back], owed.weights[:, back]
            graph = graph.annotated(**borrowing_tables(graph, *shares, worths, similarity, owed.stacked))
        finished = solution.finished and all(fit.solution.finished for fit in others)
        return graph if finished else graph.annotated(STOPPED)


class _StudyJob(NamedTuple):
    searcher: Searcher
    design: Design
    member: int
    terms: Ints

    def fit(self) -> Fit:
        return self.searcher.fit(sample_of(self.design, self.member, self.terms), as_source=self.member > 0)


class _Outcome(NamedTuple):
    transfer: Transfer
    pooled: list[Pooled]
    noise: Floats
    debts: record.Debts


def _borrow(own: Fit, others: Sequence[Fit], searcher: Searcher, free: Searcher, n_jobs: int) -> _Outcome:
    result = transfer(own, others, searcher, free, n_jobs)
    donors = [*filter(None, [result.kin]), *(source.sample for source in result.sources)]
    spread = weight_spread([own.sample, *result.members], result.solution) if result.kin else None
    pooled, weights = pool(own.sample, donors, result.solution, spread)
    noise = own_noise(own.sample, pooled)
    if result.kin:
        noise = pooled_noise(noise, own.sample, result.members, result.kin, result.solution)
    return _Outcome(result, pooled, noise, record.debts(result, donors, weights, len(others)))


def _without_unsupported_slopes(outcome: _Outcome, designs: Sequence[Design], terms: Ints) -> Bools | None:
    """The terms that remain candidates once slopes have been judged by subjects, or None if all slopes pass."""
    graph, p = outcome.transfer.solution, designs[0].n_variables
    candidates = np.tile(np.arange(len(terms)) < p, (p, 1))
    for node in np.unique(graph.node[graph.term >= p]):
        chosen = graph.term[graph.node == node]
        lenders = np.flatnonzero(outcome.debts.lenders[graph.node == node].any(0)).tolist()
        supported = supported_terms([designs[0], *(designs[1 + k] for k in lenders)], int(terms[node]), terms[chosen])
        candidates[node, chosen] |= np.isin(terms[chosen], supported)
    return None if candidates[graph.node, graph.term].all() else candidates


def _graph_of(fit: Fit, studies: Studies, designs: Sequence[Design], terms: Ints) -> Graph:
    unpooled = pool(fit.sample, (), fit.solution)[0]
    fits = node_fits(unpooled, own_noise(fit.sample, unpooled), terms)
    return assemble_graph(studies, designs[fit.sample.members[0]], fits)


def _check_memory(designs: Sequence[Design]) -> None:
    p, n_terms, count = designs[0].n_variables, designs[0].n_terms, len(designs)
    grams, priors = 2 * count + 2 * (count > 1), 8 + 4 * (count - 1)
    task = f"Searching {n_terms:,} terms of {p:,} variables" + f" in {count} studies" * (count > 1)
    require_memory(8 * grams * n_terms**2 + 4 * priors * p * n_terms, task, FEWER_VARIABLES)
