"""Prior knowledge about the graph, checked against the variables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from kindag.arrays import Bools, Ints
from kindag.data.statements import Roster, stated_causes, stated_order, stated_pairs, stated_tiers
from kindag.data.studies import Studies
from kindag.errors import InputError
from kindag.names import counted, listed
from kindag.runtime.kernels import kernel

_REQUIRED = "{} -> {} is required"


@dataclass(frozen=True, eq=False)
class Constraints:
    """Matrices over the variables, row = cause."""

    required: Bools
    allowed: Bools  # false on the diagonal, for forbidden edges, and against `precedes`
    precedes: Bools  # the row must come before the column in the causal order; transitively closed
    order: Ints | None = None  # causes first, when the whole order is known

    @classmethod
    def none(cls, n_variables: int) -> "Constraints":
        nothing = np.zeros((n_variables, n_variables), bool)
        return cls(nothing, ~np.eye(n_variables, dtype=bool), nothing)

    def permuted(self, variables: Ints) -> "Constraints":
        """The same constraints on the variables taken in this order."""
        both = np.ix_(variables, variables)
        order = None if self.order is None else np.argsort(variables)[self.order]
        return Constraints(self.required[both], self.allowed[both], self.precedes[both], order)

    def forbidding(self, pairs: Bools) -> "Constraints":
        """Required edges stay."""
        return replace(self, allowed=self.allowed & (~pairs | self.required))


def topological_order(precedes: Bools, preferred: Ints) -> Ints:
    """The order that follows `preferred` as far as it can while each row precedes its marked columns.

    If they form a cycle, it stops short.
    """
    order = np.empty(len(preferred), np.int64)
    return order[: _fill_order(np.ascontiguousarray(precedes), preferred.astype(np.int64), precedes.sum(0), order)]


@kernel
def _fill_order(precedes: Bools, preferred: Ints, waiting: Ints, order: Ints) -> int:
    for place in range(len(order)):
        k = 0
        while k < len(order) and waiting[preferred[k]] != 0:
            k += 1
        if k == len(order):
            return place
        order[place] = node = preferred[k]
        waiting[node] = -1
        for follower in range(len(order)):
            waiting[follower] -= precedes[node, follower]
    return len(order)


def with_constraints(studies: Studies, **knowledge: Any) -> tuple[Studies, Constraints]:
    """The constraints, and the studies with a note on any names in them that were not measured."""
    encoding = studies.encoding
    roster = Roster(encoding.variables, [feature.column for feature in encoding.features])
    constraints = prepare_constraints(roster, **knowledge)
    if names := roster.unmeasured:
        note = f"The prior knowledge on {counted(len(names), 'unmeasured variable')} was not used: {listed(names)}."
        studies = replace(studies, notes=(*studies.notes, note))
    return studies, constraints


def prepare_constraints(
    roster: Roster,
    required: Any = None,
    forbidden: Any = None,
    tiers: Any = None,
    order: Any = None,
    causes: Any = None,
) -> Constraints:
    """Check the user's statements against the variables and against each other. Each may be a path."""
    variables, p = roster.variables, len(roster.variables)
    if all(statement is None for statement in (required, forbidden, tiers, order, causes)):
        return Constraints.none(p)
    needed = stated_pairs(required, roster, "required")
    banned = stated_pairs(forbidden, roster, "forbidden")
    acts = np.ones(p, bool) if causes is None else np.isin(np.arange(p), stated_causes(causes, roster))
    if idle := sorted({variables[a] for a, _ in needed if not acts[a]}):
        raise InputError(
            f"The constraints contradict each other: required edges start at {listed(idle)}, not in causes."
        )
    if both := sorted(set(needed) & set(banned)):
        edges = ", ".join(f"{variables[a]!r} -> {variables[b]!r}" for a, b in both)
        raise InputError(f"The constraints contradict each other: both required and forbidden: {edges}.")

    steps = [_Step([a], [b], _REQUIRED) for a, b in needed]
    steps += [_Step(a, b, "the tiers put {} before {}") for a, b in pairwise(stated_tiers(tiers, roster))]
    steps += [_Step([a], [b], "the order puts {} before {}") for a, b in pairwise(stated_order(order, roster))]
    if tiers is None and order is None and not acts.all():  # which loses no graph, and spares the search
        steps.append(
            _Step(np.flatnonzero(acts).tolist(), np.flatnonzero(~acts).tolist(), "{} is a cause and {} is none")
        )
    precedes = _closure(steps, variables)
    allowed = ~(_marks(banned, p) | precedes.T | np.eye(p, dtype=bool)) & acts[:, None]
    whole = np.count_nonzero(precedes) == p * (p - 1) // 2
    return Constraints(_marks(needed, p), allowed, precedes, np.argsort(precedes.sum(0)) if whole else None)


class _Step(NamedTuple):
    """Every earlier variable comes before every later one."""

    earlier: list[int]
    later: list[int]
    reason: str


def _closure(steps: Sequence[_Step], variables: Sequence[str]) -> Bools:
    """Step k is node p + k of a helper graph, so two large tiers cost their sum and not their product."""
    p = len(variables)
    followers: dict[int, list[int]] = {node: [] for node in range(p)}
    for k, step in enumerate(steps):
        followers[p + k] = step.later
        for node in step.earlier:
            followers[node].append(p + k)
    try:
        last_first = list(TopologicalSorter(followers).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        ring = cycle if cycle[0] < p else [*cycle[1:], cycle[1]]
        raise InputError(f"The constraints contradict each other: {_reasons(ring, steps, variables)}.") from None

    reach = np.eye(p, dtype=bool)
    shared: dict[int, Bools] = {}
    for node in last_first:
        if node < p:
            for k in followers[node]:
                reach[node] |= shared[k] if k in shared else reach[followers[k][0]]
        elif len(followers[node]) > 1:
            shared[node] = np.logical_or.reduce(reach[followers[node]])
    np.fill_diagonal(reach, False)
    return reach


def _reasons(ring: list[int], steps: Sequence[_Step], variables: Sequence[str]) -> str:
    """Spell out a cycle that alternates variables and steps. A run along one ranking counts as one reason."""
    links = [(ring[i], steps[ring[i + 1] - len(variables)].reason, ring[i + 2]) for i in range(0, len(ring) - 1, 2)]
    start = next((i for i, link in enumerate(links) if link[1] != links[i - 1][1]), 0)
    merged: list[tuple[int, str, int]] = []
    for a, reason, b in links[start:] + links[:start]:
        continues = bool(merged) and merged[-1][1] == reason and reason != _REQUIRED
        merged.append((merged.pop()[0] if continues else a, reason, b))
    reasons = "; ".join(reason.format(repr(variables[a]), repr(variables[b])) for a, reason, b in merged)
    return f"{reasons}. That makes a cycle"


def _marks(pairs: Sequence[tuple[int, int]], p: int) -> Bools:
    matrix = np.zeros((p, p), bool)
    matrix[tuple(np.array(pairs, int).reshape(-1, 2).T)] = True
    return matrix
