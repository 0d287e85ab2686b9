"""Every study's or subject's own graph. What they have in common is searched once, and each then departs from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kindag.arrays import Bools, Floats, Ints
from kindag.data.resampling import subsample
from kindag.model.edge_lookup import find_edges
from kindag.model.encoding import Encoding
from kindag.model.equation import Equation
from kindag.model.fit import Fit
from kindag.model.graph import Graph
from kindag.scores.assembly import assemble_graph
from kindag.scores.design import Design, Designs
from kindag.scores.statistics import Statistics, statistics_of
from kindag.search.outcome import Draw
from kindag.search.searcher import Searcher
from kindag.search.solution import Solution
from kindag.transfer.departures import departed
from kindag.transfer.edge_priors import Source, advice_of, is_related
from kindag.transfer.hierarchy import fit_population
from kindag.transfer.method import Found
from kindag.transfer.pooled_graph import credited, equation_graph
from kindag.transfer.stacking import Stack, common_fit, links_of, overlap, sources_of, together
from kindag.transfer.study_fit import largest
from kindag.transfer.units import OTHER_UNIT
from kindag.transfer.weights import StudyWeights

MOST_LENDERS = 8  # the nearest other stacks. More would add little, and make the work grow with their square.
NAMED_STUDIES = 3


class OwnGraph(NamedTuple):
    fit: Fit  # no direction is marked as decided
    draw: Draw  # the same graph on all of its rows
    shared: Floats  # per edge: the chance that it has the weight that the others have


@dataclass(frozen=True, eq=False)
class _Common:
    """What the members of one stack are helped by."""

    statistics: Statistics  # of all of them
    graph: Solution
    lenders: Sequence[tuple[str, Source]]
    encoding: Encoding
    shapeless: tuple[int, ...]
    variables: Ints
    searcher: Searcher

    def own_graph(
        self, design: Design, own: Statistics, start: Solution, rest: tuple[str, Statistics] | None, units: Floats
    ) -> OwnGraph:
        """The statistics are in the first study's units, which the design reaches by the factors `units`."""
        terms, sources = own.terms, [source for _, source in self.lenders]
        if rest:
            found = departed([own, rest[1]], self.graph, start, self.searcher)
            lent = self.graph.selected(terms)
            solution, chances = found.solution, found.chances(lent.astype(np.float32), lent)
        else:
            solution, chances = self.searcher.weigh(own, self.graph, self.graph, advice_of(sources, own))
        donors = [*filter(None, [rest]), *((name, source.statistics) for name, source in self.lenders)]
        studies = [replace(study, members=(k,)) for k, study in enumerate([own, *(study for _, study in donors)])]
        studies, names = [study.rescaled(1 / units) for study in studies], [name for name, _ in donors]
        pooled = equation_graph(studies, solution, design, self.encoding, self.variables, names, self.graph)
        back = np.argsort(self.variables), np.argsort(design.terms.permuted(self.variables))
        designs = Designs(self.encoding, design, (), self.shapeless)
        differing = pooled.by_edge(np.log(np.maximum(pooled.credit.shared, 1e-300)))
        return OwnGraph(
            credited(pooled), Draw(pooled.graph, pooled.graph, designs, chances[np.ix_(*back)]), np.exp(differing)
        )


@dataclass(frozen=True, eq=False)
class Subjects:
    """The subjects of the target. They have the factors and the curves' basis of the whole."""

    common: _Common
    design: Design

    @classmethod
    def of(cls, found: Found, selected: Bools, designs: Designs) -> "Subjects":
        """`selected` is the graph of all of them."""
        whole, variables = designs.target, found.variables
        if whole.factors is not None:
            whole = whole.adjusted(whole.factors._replace(shared=whole.factor_slopes))
        parts = designs.encoding, designs.shapeless, variables, found.searcher
        return cls(_Common(statistics_of(whole, variables), found.solution_of(selected), (), *parts), whole)

    def __call__(self, rows: Ints) -> OwnGraph:
        common, whole = self.common, self.design.study
        centre = np.asarray(whole.centre) + whole.means(rows) * common.encoding.scale
        design = self.design.on(replace(subsample(whole, rows), centre=centre))
        own = statistics_of(design, common.variables)
        rest = _without(common.statistics, own, self.design.effective_fraction / design.effective_fraction)
        start = replace(common.searcher, stages=(0.0,), thorough=False).search(own).solution
        return common.own_graph(design, own, start, ("the other subjects", rest), np.ones(own.n_variables))


@dataclass(frozen=True, eq=False)
class Stacks:
    """The stacks of studies, by their numbers."""

    found: Found
    stacks: Sequence[Stack]
    sources: Sequence[Source | None]

    @classmethod
    def of(cls, found: Found, n_jobs: int) -> "Stacks":
        stacks, sources = [stack for stack, _ in found.others], [source for _, source in found.others]
        first = sources_of([found.stack], found.free, n_jobs)[0] if stacks else None
        return cls(found, [found.stack, *stacks], [first, *sources])

    def __call__(self, number: int) -> dict[int, OwnGraph]:
        """By the numbers of the stack's studies."""
        found, stack, designs = self.found, self.stacks[number], self.found.designs
        lenders, whole = self._lenders(number), together([study.fit.statistics for study in stack])
        graph = common_fit(found.searcher, stack, [s for _, s in lenders]).solution if number else found.result.common
        common = _Common(whole, graph, lenders, designs.encoding, designs.shapeless, found.variables, found.searcher)
        graphs = {}
        for (own, start, _), units in stack:
            member, named = own.members[0], None
            if len(stack) > 1:
                rest = _without(whole, own.only(whole.present), 1.0)
                named = self._name(rest, like_itself=True), rest
            graphs[member] = common.own_graph(designs.all[member], own, start, named, units.factors)
        return graphs

    def _lenders(self, number: int) -> list[tuple[str, Source]]:
        known = largest(study.fit for study in self.stacks[number])
        others = [source for k, source in enumerate(self.sources) if source and k != number]
        links = links_of(known.statistics, known.solution)
        others.sort(key=lambda source: -overlap(links, links_of(source.statistics, source.solution)))
        return [(self._name(s.statistics), s) for s in others[:MOST_LENDERS] if is_related(s, known.solution)]

    def _name(self, statistics: Statistics, like_itself: bool = False) -> str:
        names = sorted(self.found.designs.all[k].study.name for k in statistics.members)
        if len(names) <= NAMED_STUDIES:
            return " + ".join(names)
        return f"{len(names)} like studies" if like_itself else f"{names[0]} + {len(names) - 1} like it"


class CommonGraph(NamedTuple):
    graph: Graph
    shared: dict[int, Floats]  # by the number of each study, per edge: the chance that it has that weight


def common_graph(found: Found, selected: Bools) -> CommonGraph:
    """These terms, with the weights that most studies have. The rest of each equation is the target's."""
    aligned = [*found.stack, *(study for stack, _ in found.others for study in stack)]
    studies, solution = [study.fit.statistics for study in aligned], found.solution_of(selected)
    weights, design = StudyWeights.of(studies, solution), found.designs.target
    standing, (mean, variance) = fit_population(weights)
    terms = design.terms.permuted(found.variables)
    noise = np.nanmedian(np.where([study.present for study in studies], weights.noise, np.nan), 0)
    equations = [
        Equation(
            terms[own.node], terms[own.terms], mean[place], variance[place, None] * np.eye(own.size), noise[own.node]
        )
        for own, place in zip(weights.batches[0], weights.places, strict=True)
    ]
    graph = assemble_graph(found.designs.encoding, design, equations)
    edge = find_edges(graph, found.variables[weights.parent], found.variables[solution.node])
    logs = (np.bincount(edge, np.log(own + 1e-300), len(graph.source)) for own in standing.shared)
    return CommonGraph(graph, {study.members[0]: np.exp(own) for study, own in zip(studies, logs, strict=True)})


def typical_study(found: Found) -> int:
    """The number of the first study of the largest stack that has the units of most of it."""
    stack = max([found.stack, *(stack for stack, _ in found.others)], key=len)
    logs = np.log([study.units.factors for study in stack])
    logs -= np.median(logs, 1, keepdims=True)
    odd = (np.abs(logs - np.median(logs, 0)) > OTHER_UNIT).sum(1)
    return stack[int(odd.argmin())].fit.statistics.members[0]


def _without(whole: Statistics, part: Statistics, share: float) -> Statistics:
    """Each of the part's effective rows is `share` of one of the whole's. The sampled rows stay those of the whole."""
    return replace(
        whole,
        members=tuple(member for member in whole.members if member not in part.members),
        gram=whole.gram - share * part.gram,
        effective_rows=max(whole.effective_rows - share * part.effective_rows, 1.0),
        free_rows=whole.free_rows - part.free_rows,
        n_series=whole.n_series - part.n_series,
    )
