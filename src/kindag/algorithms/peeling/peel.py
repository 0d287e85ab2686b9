"""Algorithm 1: remove one layer of leaves at a time, and find their parents among the nodes that remain."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kindag.algorithms.peeling.deciders import Decision, decide, global_study, layer_of
from kindag.algorithms.peeling.options import Options
from kindag.algorithms.peeling.panel import Hearing, Witness
from kindag.algorithms.peeling.parents import Equation
from kindag.algorithms.peeling.sample import Sample
from kindag.core.arrays import Bools, Ints
from kindag.core.constraints import Constraints
from kindag.core.jobs import checkpoint, report_progress


class Step(NamedTuple):
    """One layer. The boolean arrays are over `remaining`."""

    remaining: Ints
    eligible: Bools  # no node that must follow it remains
    layer: Bools
    decision: Decision | None  # none is needed when only one node is eligible
    calibrated: bool
    linked: int  # nodes of the layer that are clearly partially correlated with another of them
    lender: int | None  # the study that lent parameters; the target is study 0
    equations: list[Equation]  # of the layer's nodes


def peel(samples: Sequence[Sample], constraints: Constraints, options: Options) -> list[Step]:
    """`samples` starts with the target."""
    witnesses, p = [Witness(sample, options) for sample in samples], len(constraints.allowed)
    remaining, calibrated, chosen = np.arange(p), options.test == "calibrated", 0
    steps: list[Step] = []
    while len(remaining):
        checkpoint()
        report_progress("Peeling layers", p - len(remaining), p)
        hearing = Hearing(witnesses, remaining, constraints.allowed, options)
        if not steps and options.transfer == "global":
            chosen = global_study(hearing, options)
        layer = eligible = constraints.precedes[remaining[:, None], remaining].sum(1) == 0
        decision, linked = None, 0
        if eligible.sum() > 1:
            decision = decide(hearing, options, calibrated, chosen)
            if not calibrated and options.test == "auto" and _has_failed(hearing, decision.passed & eligible):
                calibrated = True
                decision = decide(hearing, options, calibrated, chosen)
            layer = layer_of(hearing, decision, eligible, calibrated)
            linked = _linked(hearing, layer)
        equations = _equations(hearing, layer, constraints, options.refit)
        steps.append(Step(remaining, eligible, layer, decision, calibrated, linked, hearing.lender, equations))
        remaining = remaining[~layer]
    report_progress("Peeling layers", p, p)
    return steps


def _linked(hearing: Hearing, nodes: Bools) -> int:
    return int(hearing.clear_links[np.ix_(nodes, nodes)].any(1).sum())


def _has_failed(hearing: Hearing, passed: Bools) -> bool:
    """No acyclic graph is without a leaf, and none has two leaves that are partially correlated."""
    return not passed.any() or _linked(hearing, passed) > 0


def _equations(hearing: Hearing, layer: Bools, constraints: Constraints, refit: bool) -> list[Equation]:
    remaining, regressions, equations = hearing.remaining, hearing.regressions, []
    above = np.zeros(len(constraints.allowed), bool)
    above[remaining[~layer]] = True
    for place in np.flatnonzero(layer):
        node, column = remaining[place], hearing.residual_maker[:, place]
        candidates, required = above & constraints.allowed[:, node], np.flatnonzero(constraints.required[:, node])
        support = remaining[column != 0]
        if refit:
            equations.append(regressions.fit(node, *regressions.select(node, candidates, support, required)))
        else:
            terms = np.union1d(support[candidates[support]], required)
            equations.append(regressions.fit(node, terms, True, -column[np.searchsorted(remaining, terms)]))
    return equations
