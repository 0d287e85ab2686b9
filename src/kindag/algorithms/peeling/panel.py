"""The target and its auxiliary studies, each asked which of the remaining nodes are leaves."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kindag.algorithms.peeling.calibrated_test import CalibratedTest
from kindag.algorithms.peeling.evidence import Evidence, Neighbourhoods
from kindag.algorithms.peeling.options import Options
from kindag.algorithms.peeling.paper_test import PaperTest
from kindag.algorithms.peeling.parents import Regressions
from kindag.algorithms.peeling.sample import Sample
from kindag.core.arrays import Bools, Floats, Ints
from kindag.stats.precision_transfer import Closest, closest_study, transferred_precision

RESEMBLANCE = 0.5  # the share of the target's links near a node that a study needs, beyond chance
NEIGHBOUR_COST = 2.0  # what one more neighbour counts against being a leaf, in the units of Evidence.surprise


class Opinion(NamedTuple):
    """One study's answer, per remaining node."""

    evidence: Evidence
    leaf: Bools
    able: Bools  # it may decide the node


class Witness:
    """One study, with all that it can reuse from layer to layer."""

    def __init__(self, sample: Sample, options: Options) -> None:
        self.sample, self.neighbourhoods, self._options = sample, Neighbourhoods(sample), options
        self.resembles: Bools | None = None  # per variable, judged at the first layer

    @cached_property
    def paper(self) -> PaperTest:
        return PaperTest(self.sample, self._options.alpha, self._options.kernel)

    @cached_property
    def calibrated(self) -> CalibratedTest:
        return CalibratedTest(self.sample, self._options.alpha)


class Hearing:
    """The question of one layer. Arrays are over the remaining nodes."""

    def __init__(self, witnesses: Sequence[Witness], remaining: Ints, allowed: Bools, options: Options) -> None:
        self.witnesses, self.remaining, self._options = witnesses, remaining, options
        self._allowed = allowed[remaining[:, None], remaining]
        target, *others = (witness.sample for witness in witnesses)
        self.closest: Closest | None = closest_study(target, others, remaining) if others else None
        self.lender = None
        if options.share_parameters and self.closest is not None and self.closest.informative:
            self.lender = 1 + self.closest.study
        self.regressions = Regressions(target, None if self.lender is None else witnesses[self.lender].sample)

    @cached_property
    def residual_maker(self) -> Floats:
        """The target's precision matrix, transferred if a study lends, with each column over its diagonal entry."""
        if self.regressions.lender is None:
            return self.regressions.target.regressions(self.remaining)
        precision = transferred_precision(self.regressions.target, self.regressions.lender, self.remaining)
        return precision / precision.diagonal()

    @cached_property
    def links(self) -> Bools:
        return self.witnesses[0].neighbourhoods.among(self.remaining, self.regressions)

    @property
    def clear_links(self) -> Bools:
        """Pairs that choose each other, unless the user has ruled out an edge between them."""
        return self.links & self.links.T & (self._allowed | self._allowed.T)

    def opinion(self, study: int, calibrated: bool) -> Opinion:
        witness = self.witnesses[study]
        links, able = self.links, np.ones(len(self.remaining), bool)
        if study and witness.resembles is not None and not witness.resembles[self.remaining].any():
            return Opinion(Evidence(*np.zeros((3, len(able)))), ~able, ~able)
        if study:
            # A missing child would make a node look like a leaf, and a missing parent would hide that it is one.
            has = witness.sample.present[self.remaining]
            able = has & ~((links | links.T) & ~has).any(1)
            if calibrated or self._options.threshold == "auto":
                links = witness.neighbourhoods.among(self.remaining, Regressions(witness.sample))
            if self._options.threshold == "auto":
                if witness.resembles is None:  # later graphs are small and dense, and so alike by chance
                    witness.resembles = np.zeros(len(witness.sample.present), bool)
                    if witness.sample.can_replace(self.regressions.target):
                        witness.resembles[self.remaining] = _resembles(links, self.links)
                able &= witness.resembles[self.remaining]
        if calibrated:
            evidence = witness.calibrated.examine(self.remaining, links, able | links[able].any(0))
        else:
            regressions = witness.sample.regressions(self.remaining) if study else self.residual_maker
            evidence = witness.paper.examine(self.remaining, regressions, able)
        leaf = evidence.surprise <= -np.log(self._options.alpha)
        if calibrated:
            leaf &= ~self.waits(links, evidence).any(1)
        return Opinion(evidence, leaf, able)

    def waits(self, links: Bools, evidence: Evidence) -> Bools:
        """Two leaves are never partially correlated. Row j marks the linked nodes that are likelier to be leaves."""
        rank = np.argsort(np.argsort(self.costs(links, evidence), kind="stable"))
        return links & links.T & self._allowed & ((rank < rank[:, None]) | ~self._allowed.T)

    @staticmethod
    def costs(links: Bools, evidence: Evidence) -> Floats:
        """A leaf is linked to its parents alone; any other node also to its children and their parents."""
        return evidence.surprise + NEIGHBOUR_COST * (links | links.T).sum(1)


def _resembles(links: Bools, target_links: Bools) -> Bools:
    """Per node: the study has enough of the target's links at the node and at its neighbours. Where the target has
    none, neither has the study."""
    region = target_links | np.eye(len(links), dtype=bool)
    links = links | links.T
    size, found = (region @ part.sum(1) for part in (target_links, target_links & links))
    chance = region @ (target_links.sum(1) * links.mean(1))
    return np.where(size > 0, found - chance >= RESEMBLANCE * (size - chance), ~links.any(1))
