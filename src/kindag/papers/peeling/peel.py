"""Algorithm 1: remove one layer of leaves at a time, and find their parents among the nodes that remain."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kindag.arrays import Bools, Ints
from kindag.data.constraints import Constraints
from kindag.papers.peeling.deciders import Decision, decide, global_study, layer_of
from kindag.papers.peeling.layer_test import LayerTest, StudyTests
from kindag.papers.peeling.options import Options
from kindag.papers.peeling.parents import ParentFit
from kindag.papers.peeling.study_data import StudyData
from kindag.runtime.jobs import checkpoint, report_progress


class Step(NamedTuple):
    """One layer. The boolean arrays are over `remaining`."""

    remaining: Ints
    eligible: Bools  # no node that must follow it remains
    layer: Bools
    decision: Decision | None  # none is needed when only one node is eligible
    calibrated: bool
    linked: int  # nodes of the layer that are clearly partially correlated with another of them
    lender: int | None  # the study that lent parameters; the target is study 0
    equations: list[ParentFit]  # of the layer's nodes


def peel(samples: Sequence[StudyData], constraints: Constraints, options: Options) -> list[Step]:
    """`samples` starts with the target."""
    studies, p = [StudyTests(sample, options) for sample in samples], len(constraints.allowed)
    remaining, calibrated, chosen = np.arange(p), options.test == "calibrated", 0
    steps: list[Step] = []
    while len(remaining):
        checkpoint()
        report_progress("Peeling layers", p - len(remaining), p)
        layer_test = LayerTest(studies, remaining, constraints.allowed, options)
        if not steps and options.transfer == "global":
            chosen = global_study(layer_test, options)
        layer = eligible = constraints.precedes[remaining[:, None], remaining].sum(1) == 0
        decision, linked = None, 0
        if eligible.sum() > 1:
            decision = decide(layer_test, options, calibrated, chosen)
            if not calibrated and options.test == "auto" and _has_failed(layer_test, decision.passed & eligible):
                calibrated = True
                decision = decide(layer_test, options, calibrated, chosen)
            layer = layer_of(layer_test, decision, eligible, calibrated)
            linked = _linked(layer_test, layer)
        equations = _equations(layer_test, layer, constraints, options.refit)
        steps.append(Step(remaining, eligible, layer, decision, calibrated, linked, layer_test.lender, equations))
        remaining = remaining[~layer]
    report_progress("Peeling layers", p, p)
    return steps


def _linked(layer_test: LayerTest, nodes: Bools) -> int:
    return int(layer_test.clear_links[np.ix_(nodes, nodes)].any(1).sum())


def _has_failed(layer_test: LayerTest, passed: Bools) -> bool:
    """No acyclic graph is without a leaf, and none has two leaves that are partially correlated."""
    return not passed.any() or _linked(layer_test, passed) > 0


def _equations(layer_test: LayerTest, layer: Bools, constraints: Constraints, refit: bool) -> list[ParentFit]:
    remaining, regressions, equations = layer_test.remaining, layer_test.regressions, []
    above = np.zeros(len(constraints.allowed), bool)
    above[remaining[~layer]] = True
    for place in np.flatnonzero(layer):
        node, column = remaining[place], layer_test.residual_maker[:, place]
        candidates, required = above & constraints.allowed[:, node], np.flatnonzero(constraints.required[:, node])
        support = remaining[column != 0]
        if refit:
            equations.append(regressions.fit(node, *regressions.select(node, candidates, support, required)))
        else:
            terms = np.union1d(support[candidates[support]], required)
            equations.append(regressions.fit(node, terms, True, -column[np.searchsorted(remaining, terms)]))
    return equations
