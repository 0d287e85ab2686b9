"""All that the search needs of one study, or of several as one: a Gram matrix and a sample of the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kindag.arrays import Bools, Floats, Ints
from kindag.data.data_order import rows_by_size
from kindag.data.studies import Study
from kindag.model.terms import Terms
from kindag.scores.design import Design
from kindag.scores.factor_analysis import Factors

SHAPE_ROWS = 4096  # the shape of a residual is judged on at most this many rows
ODD_SUBJECTS = 2.0


@dataclass(frozen=True, eq=False)
class Statistics:
    """The variables stand in the order that the data gives them, not in the user's."""

    members: tuple[int, ...]  # 0 is the target; auxiliary studies count from 1
    terms: Terms
    gram: Floats  # scaled to `effective_rows`
    effective_rows: float
    free_rows: int
    rows: Floats  # terms x sampled rows, float32
    uncertainty: Floats  # the same shape: the variance that a gap leaves in each cell; no rows without gaps
    observed_share: float  # of the information on a typical edge
    pair_information: Floats  # variables x variables, or one for all: that on each edge, against the typical one
    counting: Floats  # per variable: the part of its sum of squares that is Poisson noise
    scale: Floats  # per variable: its standard deviation with the main effects and any factors still in it
    usable: Bools  # per term
    confounded: Bools  # per node: it depends on a covariate that this study did not record
    n_series: int  # subjects with a long series; 0 if the rows are not series
    row_series: Ints  # per sampled row of a single study, its subject

    @property
    def n_variables(self) -> int:
        return self.terms.n_variables

    @property
    def present(self) -> Bools:
        return self.usable[: self.n_variables]

    @property
    def spread(self) -> Floats:
        """Each variable's standard deviation, and 1 for one that is absent."""
        return np.where(self.present, np.sqrt(self.gram.diagonal()[: self.n_variables] / self.effective_rows), 1.0)

    @property
    def shape_rows(self) -> float:
        """Effective rows among the sampled ones."""
        return min(self.effective_rows, self.rows.shape[1] * self.observed_share)

    @property
    def tolerance(self) -> float:
        """The factor by which a squared difference from other studies may exceed its sampling variance.

        Subjects differ with heavy tails, so a few of them can look unlike their own population. One stands for itself.
        """
        return 1 + ODD_SUBJECTS / self.n_series if self.n_series > 1 else 1.0

    @cached_property
    def excess_kurtosis(self) -> Floats:
        """Per term, or zero for a light tail."""
        squares = self.rows * self.rows
        fourth = np.einsum("ij,ij->i", squares, squares) * squares.shape[1]
        return np.maximum(fourth / (squares.sum(1) ** 2 + np.float32(1e-30)) - 3, 0)

    def adjusted(self, factors: Factors) -> "Statistics":
        """With the hidden factors projected out."""
        if not len(factors.slab):
            return self
        products = (self.gram @ factors.weights).T
        slopes = factors.slopes(products, self.effective_rows)
        halves = factors.half_products(products, slopes, self.effective_rows)
        gram = self.gram - np.vstack([halves, slopes]).T @ np.vstack([slopes, halves])
        return replace(self, gram=gram, rows=self.rows - self.common_rows(factors))

    def common_rows(self, factors: Factors) -> Floats:
        """The factors' part of the rows."""
        slopes = factors.slopes((self.gram @ factors.weights).T, self.effective_rows)
        return slopes.T.astype(np.float32) @ (factors.weights.T.astype(np.float32) @ self.rows)

    def with_rows(self, most: int) -> "Statistics":
        if self.rows.shape[1] <= most:
            return self
        kept = _spaced(self.rows.shape[1], most)
        rows, uncertainty = (
            self.rows.take(kept, 1),
            self.uncertainty.take(kept, 1) if self.uncertainty.size else self.uncertainty,
        )
        return replace(
            self, rows=rows - rows.mean(1, keepdims=True), uncertainty=uncertainty, row_series=self.row_series[:0]
        )

    def only(self, variables: Bools) -> "Statistics":
        """As if the other variables had not been measured."""
        if (variables | ~self.present).all():
            return self
        return replace(self.rescaled(1.0 * variables), usable=self.usable & variables[self.terms.parent])

    def rescaled(self, factors: Floats) -> "Statistics":
        """With each variable multiplied by its factor."""
        per_term = factors[self.terms.parent]
        per_row = per_term[:, None].astype(np.float32)
        gram = self.gram * per_term * per_term[:, None]
        return replace(
            self,
            gram=gram,
            rows=self.rows * per_row,
            uncertainty=self.uncertainty * per_row**2,
            counting=self.counting * factors**2,
            scale=self.scale * factors,
        )


def sampled_rows(study: Study, most: int = SHAPE_ROWS) -> Ints:
    """A stratified sample, whatever order the rows came in."""
    return rows_by_size(study)[_spaced(study.n_rows, most)]


def statistics_of(design: Design, variables: Ints, member: int = 0) -> Statistics:
    """With the design's variables in the given order."""
    terms, columns, study = design.terms.reordered(variables), design.terms.permuted(variables), design.study
    gram = design.gram_of(columns)
    gram *= design.effective_fraction
    # A covariate that is constant here only repeats the baseline terms.
    varies = np.append(True, np.ptp(study.covariates, axis=0) > 1e-9)
    present = study.present[variables] & (gram.diagonal()[: len(variables)] > 0)
    sampled = sampled_rows(study)
    (rows, uncertainty), shares = design.row_tables(columns, sampled), design.pair_information
    information = np.ones((1, 1)) if shares is None else shares[np.ix_(variables, variables)] / design.observed_share
    counting = 0.0 if study.counting_shares is None else study.counting_shares
    series = study.subjects if study.series and study.subjects is not None else np.empty(0, np.intp)
    return Statistics(
        members=(member,),
        terms=terms,
        gram=gram,
        effective_rows=max(design.effective_rows, 1.0),
        free_rows=max(round(design.free_rows * design.distinct_share), 1),
        rows=rows,
        uncertainty=uncertainty,
        observed_share=design.observed_share,
        pair_information=information,
        counting=(counting * study.spreads**2)[variables] * present * design.effective_rows,
        scale=study.spreads[variables],
        usable=varies[terms.modifier] & present[terms.parent] & (gram.diagonal() > 0),
        confounded=np.zeros(len(variables), bool),
        n_series=len(np.unique(series)),
        row_series=series[sampled] if len(series) else series,
    )


def combined(parts: Sequence[Statistics]) -> Statistics:
    """The statistics of studies that share their equations, each keeping its own means and main effects."""
    if len(parts) == 1:
        return parts[0]
    gram, effective_rows = parts[0].gram.copy(), sum(part.effective_rows for part in parts)
    for part in parts[1:]:
        gram += part.gram
    sizes = [part.rows.shape[1] for part in parts]
    sampled, uncertainty = _spaced(sum(sizes)), parts[0].uncertainty
    rows = np.hstack([part.rows for part in parts]).take(sampled, 1)
    if any(part.uncertainty.size for part in parts):
        padded = [part.uncertainty if part.uncertainty.size else np.zeros_like(part.rows) for part in parts]
        uncertainty = np.hstack(padded).take(sampled, 1)
    return Statistics(
        members=tuple(member for part in parts for member in part.members),
        terms=parts[0].terms,
        gram=gram,
        effective_rows=effective_rows,
        free_rows=sum(part.free_rows for part in parts),
        rows=rows - rows.mean(1, keepdims=True),
        uncertainty=uncertainty,
        observed_share=float(np.average([part.observed_share for part in parts], weights=sizes)),
        pair_information=np.asarray(sum(part.pair_information * part.effective_rows for part in parts))
        / effective_rows,
        counting=np.sum([part.counting for part in parts], axis=0),
        scale=np.sqrt(np.average([part.scale**2 for part in parts], 0, sizes)),
        usable=np.any([part.usable for part in parts], axis=0),
        confounded=np.any([part.confounded for part in parts], axis=0),
        n_series=sum(part.n_series for part in parts),
        row_series=np.empty(0, np.intp),
    )


def _spaced(n_rows: int, most: int = SHAPE_ROWS) -> Ints:
    count = min(n_rows, most)
    return (2 * np.arange(count) + 1) * n_rows // (2 * count)
