"""One study, or a stack of studies, as the search sees it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kindag.core.arrays import Bools, Floats, Ints
from kindag.stats.data_order import rows_by_size
from kindag.stats.design import Design

SHAPE_ROWS = 4096  # the shape of a residual is judged on at most this many rows
ODD_SUBJECTS = 2.0


@dataclass(frozen=True, eq=False)
class Sample:
    """Terms stand in the order that the data gives the variables (see `term_order`), not in the user's."""

    members: tuple[int, ...]  # 0 is the target; auxiliary studies count from 1
    gram: Floats  # scaled to `worth` rows
    rows: Floats  # terms x sampled rows, float32
    worth: float  # effective rows
    free_rows: int
    usable: Bools  # per term
    n_variables: int
    confounded: Bools  # per node: it depends on a covariate that this study did not record
    n_series: int  # subjects with a long series; 0 if the rows are not series
    row_series: Ints  # per sampled row of a single study, its subject

    @property
    def present(self) -> Bools:
        return self.usable[: self.n_variables]

    @property
    def spread(self) -> Floats:
        """Each variable's standard deviation, and 1 for one that is absent."""
        return np.where(self.present, np.sqrt(self.gram.diagonal()[: self.n_variables] / self.worth), 1.0)

    @property
    def shape_worth(self) -> float:
        """Effective rows among the sampled ones."""
        return min(self.worth, float(self.rows.shape[1]))

    @property
    def tolerance(self) -> float:
        """The factor by which a squared difference from other studies may exceed its sampling variance.

        Subjects differ with heavy tails, so a few of them can look unlike their own population.
        """
        return 1 + ODD_SUBJECTS / self.n_series if self.n_series else 1.0

    def rescaled(self, factors: Floats) -> "Sample":
        """The sample with each variable multiplied by its factor."""
        per_term = np.resize(factors, len(self.gram))
        rows = self.rows * per_term[:, None].astype(np.float32)
        return replace(self, gram=self.gram * per_term * per_term[:, None], rows=rows)


def term_order(variable_order: Ints, n_terms: int) -> Ints:
    """For each term of a Sample, its index in the Design."""
    p = len(variable_order)
    return (np.arange(0, n_terms, p)[:, None] + variable_order).ravel()


def sample_of(design: Design, member: int, terms: Ints) -> Sample:
    p = design.n_variables
    gram = design.gram_of(terms)
    gram *= design.effective_fraction
    # A covariate that is constant here only repeats the baseline terms.
    varies = np.append(True, np.ptp(design.study.covariates, axis=0) > 1e-9)
    present = design.study.present[terms[:p]] & (gram.diagonal()[:p] > 0)
    sampled, study = rows_by_size(design.study)[_spaced(design.n_rows)], design.study
    series = study.subjects if study.series and study.subjects is not None else np.empty(0, np.intp)
    return Sample(
        (member,),
        gram,
        _centred(design.rows(sampled).T[terms]),
        max(design.effective_rows, 1.0),
        design.free_rows,
        np.outer(varies, present).ravel(),
        p,
        np.zeros(p, bool),
        len(np.unique(series)),
        series[sampled] if len(series) else series,
    )


def stacked(samples: Sequence[Sample]) -> Sample:
    """The samples as one, each keeping its own means and main effects."""
    if len(samples) == 1:
        return samples[0]
    gram = samples[0].gram.copy()
    for sample in samples[1:]:
        gram += sample.gram
    rows = np.hstack([sample.rows for sample in samples])
    return Sample(
        tuple(member for sample in samples for member in sample.members),
        gram,
        _centred(rows[:, _spaced(rows.shape[1])]),
        sum(sample.worth for sample in samples),
        sum(sample.free_rows for sample in samples),
        np.any([sample.usable for sample in samples], axis=0),
        samples[0].n_variables,
        np.any([sample.confounded for sample in samples], axis=0),
        sum(sample.n_series for sample in samples),
        np.empty(0, np.intp),
    )


def _centred(rows: Floats) -> Floats:
    """A sample's mean is not zero, and the shape score would read that as skew."""
    return np.ascontiguousarray(rows - rows.mean(1, keepdims=True), np.float32)


def _spaced(n_rows: int) -> Ints:
    count = min(n_rows, SHAPE_ROWS)
    return (2 * np.arange(count) + 1) * n_rows // (2 * count)
