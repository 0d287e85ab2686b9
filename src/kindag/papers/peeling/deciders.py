"""Which study decides each node, and the layer that follows from their decisions."""

from typing import NamedTuple

import numpy as np

from kindag.arrays import Bools, Floats, Ints
from kindag.papers.peeling.layer_test import LayerTest, Verdict
from kindag.papers.peeling.options import Options
from kindag.papers.peeling.precision_transfer import closest_study


class Decision(NamedTuple):
    """Per remaining node. Study 0 is the target."""

    study: Ints
    voters: Ints
    minus_log_p: Floats
    passed: Bools
    own: Verdict  # the target's


def global_study(layer_test: LayerTest, options: Options) -> int:
    """(4.2). The data-driven threshold asks that the study be parameter-informative, as Global-Trans assumes."""
    closest = layer_test.closest
    if closest is not None and not closest.informative and options.threshold == "auto":
        # A study in other units cannot lend parameters, but it has the same layers.
        target, *others = (tests.sample for tests in layer_test.studies)
        closest = closest_study(target, [other.rescaled(target) for other in others], layer_test.remaining)
    if closest is None or closest.distance >= options.limit(np.inf if closest.informative else 0.0):
        return 0
    return 1 + closest.study


def decide(layer_test: LayerTest, options: Options, calibrated: bool, chosen: int) -> Decision:
    """`chosen` is the study that decides all layers, if the transfer is global."""
    asked = range(len(layer_test.studies)) if options.transfer in ("layer", "local") else sorted({0, chosen})
    verdicts = [layer_test.verdict(study, calibrated) for study in asked]
    gaps = _gaps(verdicts, options)
    leaf, nodes = np.array([verdict.leaf for verdict in verdicts]), np.arange(gaps.shape[1])
    voters = np.isfinite(gaps).sum(0)
    if options.vote:  # Remark 3. The record names the closest study on the winning side.
        majority = 2 * (leaf & np.isfinite(gaps)).sum(0) > voters
        gaps = np.where(leaf == majority, gaps, np.inf)
    else:
        voters = np.minimum(voters, 1)
    best = gaps.argmin(0)  # the target comes first, so it decides where no gap is finite
    minus_log_p = np.array([verdict.result.minus_log_p for verdict in verdicts])[best, nodes]
    return Decision(np.array(asked)[best], voters, minus_log_p, leaf[best, nodes], verdicts[0])


def _gaps(verdicts: list[Verdict], options: Options) -> Floats:
    """Studies x nodes: the criterion (4.4), infinite for the target and wherever the study may not decide."""
    own, able = verdicts[0].result, np.array([verdict.able for verdict in verdicts])
    gaps = np.abs([verdict.result.dependence - own.dependence for verdict in verdicts])
    limit = options.limit(own.resolution)
    able[0] = False
    if options.transfer == "layer":
        # One study per layer: the smallest mean gap. A node that a study may not decide counts as its worst.
        gaps[:] = np.where(able, gaps, np.max(gaps, where=able, initial=0)).mean(1, keepdims=True)
        able &= able.mean(1, keepdims=True) > 0.5
        limit = float(np.mean(limit))
    return np.where(able & ((gaps <= limit) | (options.transfer == "global")), gaps, np.inf)


def layer_of(layer_test: LayerTest, decision: Decision, eligible: Bools, calibrated: bool) -> Bools:
    """The nodes that passed, less those that must wait; and never empty, since every acyclic graph has a leaf."""
    layer, costs = decision.passed & eligible, decision.minus_log_p
    if calibrated:
        own = decision.own.result
        waits, costs = layer_test.waits(layer_test.links, own), layer_test.costs(layer_test.links, own)
        layer &= ~(waits & layer).any(1)  # different studies may have passed two linked nodes
        if not layer.any():
            layer = eligible & ~waits.any(1)
    if not layer.any():
        layer[np.where(eligible, costs, np.inf).argmin()] = True
    return layer
