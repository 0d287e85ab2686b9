"""The leaf tests of one layer, in the target and in its auxiliary studies."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kindag.arrays import Bools, Floats, Ints
from kindag.papers.peeling.calibrated_test import CalibratedTest
from kindag.papers.peeling.leaf_test import LeafTest
from kindag.papers.peeling.neighbourhoods import Neighbourhoods
from kindag.papers.peeling.options import Options
from kindag.papers.peeling.paper_test import PaperTest
from kindag.papers.peeling.parents import Regressions
from kindag.papers.peeling.precision_transfer import Closest, closest_study, transferred_precision
from kindag.papers.peeling.study_data import StudyData

RESEMBLANCE = 0.5  # the share of the target's links near a node that a study needs, beyond chance
NEIGHBOUR_COST = 2.0  # what one more neighbour counts against being a leaf, in the units of LeafTest.minus_log_p


class Verdict(NamedTuple):
    """One study's result, per remaining node."""

    result: LeafTest
    leaf: Bools
    able: Bools  # it may decide the node


class StudyTests:
    """One study, with all that it can reuse from layer to layer."""

    def __init__(self, sample: StudyData, options: Options) -> None:
        self.sample, self.neighbourhoods, self._options = sample, Neighbourhoods(sample), options
        self.resembles: Bools | None = None  # per variable, judged at the first layer

    @cached_property
    def paper(self) -> PaperTest:
        return PaperTest(self.sample, self._options.alpha, self._options.kernel)

    @cached_property
    def calibrated(self) -> CalibratedTest:
        return CalibratedTest(self.sample, self._options.alpha)


class LayerTest:
    """Arrays are over the remaining nodes."""

    def __init__(self, studies: Sequence[StudyTests], remaining: Ints, allowed: Bools, options: Options) -> None:
        self.studies, self.remaining, self._options = studies, remaining, options
        self._allowed = allowed[remaining[:, None], remaining]
        target, *others = (tests.sample for tests in studies)
        self.closest: Closest | None = closest_study(target, others, remaining) if others else None
        self.lender = None
        if options.share_parameters and self.closest is not None and self.closest.informative:
            self.lender = 1 + self.closest.study
        self.regressions = Regressions(target, None if self.lender is None else studies[self.lender].sample)

    @cached_property
    def residual_maker(self) -> Floats:
        """The target's precision matrix, transferred if a study lends, with each column over its diagonal entry."""
        if self.regressions.lender is None:
            return self.regressions.target.regressions(self.remaining)
        precision = transferred_precision(self.regressions.target, self.regressions.lender, self.remaining)
        return precision / precision.diagonal()

    @cached_property
    def links(self) -> Bools:
        return self.studies[0].neighbourhoods.among(self.remaining, self.regressions)

    @property
    def clear_links(self) -> Bools:
        """Pairs that choose each other, unless the user has ruled out an edge between them."""
        return self.links & self.links.T & (self._allowed | self._allowed.T)

    def verdict(self, study: int, calibrated: bool) -> Verdict:
        tests = self.studies[study]
        links, able = self.links, np.ones(len(self.remaining), bool)
        if study and tests.resembles is not None and not tests.resembles[self.remaining].any():
            return Verdict(LeafTest(*np.zeros((3, len(able)))), ~able, ~able)
        if study:
            # A missing child would make a node look like a leaf, and a missing parent would hide that it is one.
            has = tests.sample.present[self.remaining]
            able = has & ~((links | links.T) & ~has).any(1)
            if calibrated or self._options.threshold == "auto":
                links = tests.neighbourhoods.among(self.remaining, Regressions(tests.sample))
            if self._options.threshold == "auto":
                if tests.resembles is None:  # later graphs are small and dense, and so alike by chance
                    tests.resembles = np.zeros(len(tests.sample.present), bool)
                    if tests.sample.can_replace(self.regressions.target):
                        tests.resembles[self.remaining] = _resembles(links, self.links)
                able &= tests.resembles[self.remaining]
        if calibrated:
            result = tests.calibrated.examine(self.remaining, links, able | links[able].any(0))
        else:
            regressions = tests.sample.regressions(self.remaining) if study else self.residual_maker
            result = tests.paper.examine(self.remaining, regressions, able)
        leaf = result.minus_log_p <= -np.log(self._options.alpha)
        if calibrated:
            leaf &= ~self.waits(links, result).any(1)
        return Verdict(result, leaf, able)

    def waits(self, links: Bools, result: LeafTest) -> Bools:
        """Two leaves are never partially correlated. Row j marks the linked nodes that are likelier to be leaves."""
        rank = np.argsort(np.argsort(self.costs(links, result), kind="stable"))
        return links & links.T & self._allowed & ((rank < rank[:, None]) | ~self._allowed.T)

    @staticmethod
    def costs(links: Bools, result: LeafTest) -> Floats:
        """A leaf is linked to its parents alone; any other node also to its children and their parents."""
        return result.minus_log_p + NEIGHBOUR_COST * (links | links.T).sum(1)


def _resembles(links: Bools, target_links: Bools) -> Bools:
    """Per node: the study has enough of the target's links at the node and at its neighbours. Where the target has
    none, neither has the study."""
    region = target_links | np.eye(len(links), dtype=bool)
    links = links | links.T
    size, found = (region @ part.sum(1) for part in (target_links, target_links & links))
    chance = region @ (target_links.sum(1) * links.mean(1))
    return np.where(size > 0, found - chance >= RESEMBLANCE * (size - chance), ~links.any(1))
