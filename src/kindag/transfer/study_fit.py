"""The graph of one study or stack, with or without other studies as sources of a prior."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kindag.scores.statistics import Statistics
from kindag.search.local_search import LocalSearch
from kindag.search.searcher import Searcher
from kindag.search.solution import Solution
from kindag.transfer.edge_priors import Source, advice_of, source_of


class StudyFit(NamedTuple):
    statistics: Statistics
    solution: Solution
    source: Source | None


def largest(fits: Iterable[StudyFit]) -> StudyFit:
    return max(fits, key=lambda fit: fit.statistics.effective_rows)


def fit_study(
    searcher: Searcher,
    statistics: Statistics,
    start: Solution | None = None,
    sources: Sequence[Source] = (),
    as_source: bool = False,
    prior_graph: Solution | None = None,
) -> StudyFit:
    advice = advice_of(sources, statistics)
    return as_study_fit(statistics, searcher.search(statistics, start, advice, prior_graph), as_source)


def as_study_fit(statistics: Statistics, search: LocalSearch, as_source: bool) -> StudyFit:
    solution = search.solution
    wanted = as_source and solution.finished
    return StudyFit(statistics, solution, source_of(statistics, search) if wanted else None)
