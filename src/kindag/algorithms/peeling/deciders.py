"""Which study decides each node, and the layer that follows from their decisions."""

from typing import NamedTuple

import numpy as np

from kindag.algorithms.peeling.options import Options
from kindag.algorithms.peeling.panel import Hearing, Opinion
from kindag.core.arrays import Bools, Floats, Ints
from kindag.stats.precision_transfer import closest_study


class Decision(NamedTuple):
    """Per remaining node. Study 0 is the target."""

    study: Ints
    voters: Ints
    surprise: Floats
    passed: Bools
    own: Opinion  # the target's


def global_study(hearing: Hearing, options: Options) -> int:
    """(4.2). The data-driven threshold asks that the study be parameter-informative, as Global-Trans assumes."""
    closest = hearing.closest
    if closest is not None and not closest.informative and options.threshold == "auto":
        # A study in other units cannot lend parameters, but it has the same layers.
        target, *others = (witness.sample for witness in hearing.witnesses)
        closest = closest_study(target, [other.rescaled(target) for other in others], hearing.remaining)
    if closest is None or closest.distance >= options.limit(np.inf if closest.informative else 0.0):
        return 0
    return 1 + closest.study


def decide(hearing: Hearing, options: Options, calibrated: bool, chosen: int) -> Decision:
    """`chosen` is the study that decides all layers, if the transfer is global."""
    asked = range(len(hearing.witnesses)) if options.transfer in ("layer", "local") else sorted({0, chosen})
    opinions = [hearing.opinion(study, calibrated) for study in asked]
    gaps = _gaps(opinions, options)
    leaf, nodes = np.array([opinion.leaf for opinion in opinions]), np.arange(gaps.shape[1])
    voters = np.isfinite(gaps).sum(0)
    if options.vote:  # Remark 3. The record names the closest study on the winning side.
        majority = 2 * (leaf & np.isfinite(gaps)).sum(0) > voters
        gaps = np.where(leaf == majority, gaps, np.inf)
    else:
        voters = np.minimum(voters, 1)
    best = gaps.argmin(0)  # the target comes first, so it decides where no gap is finite
    surprise = np.array([opinion.evidence.surprise for opinion in opinions])[best, nodes]
    return Decision(np.array(asked)[best], voters, surprise, leaf[best, nodes], opinions[0])


def _gaps(opinions: list[Opinion], options: Options) -> Floats:
    """Studies x nodes: the criterion (4.4), infinite for the target and wherever the study may not decide."""
    own, able = opinions[0].evidence, np.array([opinion.able for opinion in opinions])
    gaps = np.abs([opinion.evidence.dependence - own.dependence for opinion in opinions])
    limit = options.limit(own.resolution)
    able[0] = False
    if options.transfer == "layer":
        # One study per layer: the smallest mean gap. A node that a study may not decide counts as its worst.
        gaps[:] = np.where(able, gaps, np.max(gaps, where=able, initial=0)).mean(1, keepdims=True)
        able &= able.mean(1, keepdims=True) > 0.5
        limit = float(np.mean(limit))
    return np.where(able & ((gaps <= limit) | (options.transfer == "global")), gaps, np.inf)


def layer_of(hearing: Hearing, decision: Decision, eligible: Bools, calibrated: bool) -> Bools:
    """The nodes that passed, less those that must wait; and never empty, since every acyclic graph has a leaf."""
    layer, costs = decision.passed & eligible, decision.surprise
    if calibrated:
        own = decision.own.evidence
        waits, costs = hearing.waits(hearing.links, own), hearing.costs(hearing.links, own)
        layer &= ~(waits & layer).any(1)  # different studies may have passed two linked nodes
        if not layer.any():
            layer = eligible & ~waits.any(1)
    if not layer.any():
        layer[np.where(eligible, costs, np.inf).argmin()] = True
    return layer
