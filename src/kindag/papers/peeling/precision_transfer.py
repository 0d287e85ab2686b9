"""The target's precision matrix, estimated with the help of the closest study: Remark 1 of Ren, He and Wang."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from kindag.arrays import Floats, Ints
from kindag.model.similarity import divergence_norm
from kindag.papers.peeling.precision import GraphicalLasso, d_trace, graphical_lasso
from kindag.scores.design import Design

PENALTY_FACTORS = np.array([2.5, 2.0, 1.5, 1.0])  # of the D-trace loss, times sqrt(log p / n)
LEAST_SIZE = 0.75  # of the target's effective rows; the paper assumes studies about as large as it, or larger
TOLERANCE = 1e-3  # far below the sampling error that the penalty stands for


class Moments:
    """A study's covariance, and its own sparse precision matrix of any subset of the variables.

    A variable that the study lacks, or that is constant in it, stands alone with a variance of one.
    """

    def __init__(self, design: Design, variables: Ints) -> None:
        """`variables` lists the design's columns in the order that they take here."""
        self.rows, self.free_rows = max(design.effective_rows, 1.0), max(design.free_rows, 1)
        covariance = design.gram[np.ix_(variables, variables)] / self.free_rows
        size = np.einsum("ij,ij->j", design.study.values, design.study.values)[variables] / design.n_rows
        self.present = design.study.present[variables] & (covariance.diagonal() > 1e-20 * size)
        self.covariance = np.where(np.outer(self.present, self.present), covariance, np.eye(len(variables)))
        self.spread = np.sqrt(self.covariance.diagonal())
        self.penalty = 0.5 * np.sqrt(np.log(max(len(variables), self.rows, 2)) / self.rows)
        self._last: tuple[Ints, GraphicalLasso] | None = None

    def can_replace(self, target: "Moments") -> bool:
        """Transfer uses a study's estimate in place of the target's, which does harm if the study is much smaller."""
        return self.rows >= LEAST_SIZE * target.rows

    def rescaled(self, target: "Moments") -> "Moments":
        """The same correlations with the target's standard deviations, whatever the study's own units are."""
        result, factors = copy(self), target.spread / self.spread
        result.covariance, result.spread = self.covariance * np.outer(factors, factors), target.spread
        return result

    def block(self, kept: Ints) -> Floats:
        return self.covariance[kept[:, None], kept]

    def lasso(self, kept: Ints) -> GraphicalLasso:
        """The graphical lasso on correlations. `kept` is ascending, and a subset of what was last asked for."""
        if self._last is None or len(self._last[0]) != len(kept):
            start = self._last[1].take(np.searchsorted(self._last[0], kept)) if self._last else None
            correlation = self.block(kept) / np.outer(self.spread[kept], self.spread[kept])
            self._last = kept, graphical_lasso(correlation, self.penalty, start, TOLERANCE)
        return self._last[1]

    def precision(self, kept: Ints) -> Floats:
        return self.lasso(kept).precision / np.outer(self.spread[kept], self.spread[kept])

    def regressions(self, kept: Ints) -> Floats:
        """Column j is that of the precision matrix over its diagonal entry: it turns rows into j's residuals."""
        return np.eye(len(kept)) - self.lasso(kept).coefficients.T * self.spread[kept] / self.spread[kept, None]


class Closest(NamedTuple):
    study: int
    distance: float  # the criterion (4.2)
    informative: bool  # its precision matrix describes the target about as well as the target's own does


def closest_study(target: Moments, others: Sequence[Moments], kept: Ints) -> Closest | None:
    """The study with the smallest divergence from the target, if any has two of the kept variables."""
    initial, distances = target.precision(kept), np.full(len(others), np.inf)
    for k, other in enumerate(others):
        if (shared := other.present[kept].sum()) > 1:
            divergence = initial @ _completed(other, initial, kept) - np.eye(len(kept))
            distances[k] = divergence_norm(divergence) * len(kept) / shared  # fewer variables must not look closer
    if not np.isfinite(distances).any():
        return None
    best = int(distances.argmin())
    informative = others[best].can_replace(target) and _is_informative(target, others[best], kept)
    return Closest(best, float(distances[best]), informative)


def transferred_precision(target: Moments, lender: Moments, kept: Ints) -> Floats:
    """Threshold the divergence, then minimise the D-trace loss. The columns are separate problems, so the result
    is not exactly symmetric, and each takes the penalty with the smallest BIC on the target."""
    p, initial = len(kept), target.precision(kept)
    covariance, log_p = _completed(lender, initial, kept), np.log(max(len(target.present), 2))
    if lender.rows <= p + 1:  # the loss has no minimum when the covariance is singular
        covariance = covariance + np.diag(covariance.diagonal()) * np.sqrt(log_p / lender.rows)
    divergence = initial @ covariance - np.eye(p)
    cut = 2 * np.abs(initial).sum(0).max() * np.sqrt(log_p / target.rows)
    divergence -= np.clip(divergence, -cut, cut)
    path = d_trace(covariance, divergence + np.eye(p), PENALTY_FACTORS * np.sqrt(log_p / lender.rows))
    left = (path * (target.block(kept) @ path)).sum(1) / np.maximum(path.diagonal(0, 1, 2), 1e-100) ** 2
    bic = target.rows * np.log(np.maximum(left, 1e-100)) + np.log(target.rows) * np.count_nonzero(path, axis=1)
    chosen = path[bic.argmin(0), :, np.arange(p)].T
    return np.where(chosen.diagonal() > 0, chosen, initial)


def _completed(study: Moments, initial: Floats, kept: Ints) -> Floats:
    """The study's covariance, in which the variables that it lacks follow the others as they do in the target."""
    has, covariance = study.present[kept], study.block(kept)
    if has.all():
        return covariance
    noise = np.linalg.inv(initial[np.ix_(~has, ~has)])
    mixing = np.eye(len(kept))[:, has]
    mixing[~has] = -noise @ initial[np.ix_(~has, has)]
    covariance = mixing @ covariance[np.ix_(has, has)] @ mixing.T
    covariance[np.ix_(~has, ~has)] += noise
    return covariance


def _is_informative(target: Moments, other: Moments, kept: Ints) -> bool:
    """Compare Gaussian losses on the target's rows. The target's own estimate is charged Akaike's correction for
    having seen them, and the other is forgiven its own sampling error."""
    shared = np.ix_(*[np.flatnonzero(other.present[kept])] * 2)
    own, theirs, sample = target.precision(kept), other.precision(kept)[shared], target.block(kept)[shared]
    own_size, their_size = ((np.count_nonzero(part) + len(sample)) / 2 for part in (own[shared], theirs))
    if len(sample) < len(kept):
        own = np.linalg.inv(np.linalg.inv(own)[shared])
    own_loss, their_loss = (np.vdot(sample, part) - np.linalg.slogdet(part)[1] for part in (own, theirs))
    return bool(their_loss - their_size / other.rows < own_loss + 2 * own_size / target.rows)
