"""The covariate design of one study, and its Gram matrix.

A term is a column that may explain a node. With p variables, term l is variable l, and term c * p + l is
variable l times covariate c (counted from 1). The intercept and all main effects are projected out of every term.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import orth

from kindag.core.arrays import Floats, Ints
from kindag.core.jobs import checkpoint
from kindag.core.studies import Study
from kindag.stats.effective_rows import effective_fraction

CHUNK_CELLS = 1 << 22


class Design:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.n_rows, self.n_variables = study.values.shape
        self.multipliers = np.column_stack([np.ones(self.n_rows), study.covariates])
        self.n_terms = self.n_variables * self.multipliers.shape[1]
        self.main_columns = np.column_stack([self.multipliers, study.nuisance])
        self.main_basis = orth(self.main_columns, rcond=1e-9)

    @property
    def effective_fraction(self) -> float:
        """What one row is worth, in independent rows."""
        return effective_fraction(self.study)

    @property
    def effective_rows(self) -> float:
        return self.effective_fraction * self.free_rows

    @property
    def free_rows(self) -> int:
        """Rows left after fitting the intercept and the main effects."""
        return self.n_rows - self.main_basis.shape[1]

    @cached_property
    def gram(self) -> Floats:
        return self.gram_of(slice(None))

    def gram_of(self, terms: slice | Ints) -> Floats:
        """Sums of products of the terms, built in chunks so that the full design never exists."""
        blocks = (self.rows(rows)[:, terms] for rows in self._chunks())
        first = next(blocks)
        gram = first.T @ first
        for block in blocks:
            checkpoint()
            gram += block.T @ block
        return gram

    def rows(self, rows: slice | Ints = slice(None)) -> Floats:
        """All terms in the given rows."""
        return self._products(rows) - self.main_basis[rows] @ self._projection

    def raw_columns(self, terms: Ints) -> Floats:
        """The given terms in all rows, with their main effects still in them."""
        return self.study.values[:, terms % self.n_variables] * self.multipliers[:, terms // self.n_variables]

    def columns(self, terms: Ints) -> Floats:
        """The given terms in all rows."""
        return self.raw_columns(terms) - self.main_basis @ self._projection[:, terms]

    @cached_property
    def main_coefficients(self) -> Floats:
        """The regression of every term on the intercept, the covariates and the nuisance features."""
        return np.linalg.lstsq(self.main_basis.T @ self.main_columns, self._projection, rcond=None)[0]

    @cached_property
    def _projection(self) -> Floats:
        return np.hstack([(self.main_basis * x[:, None]).T @ self.study.values for x in self.multipliers.T])

    def _products(self, rows: slice | Ints) -> Floats:
        return (self.multipliers[rows, :, None] * self.study.values[rows, None, :]).reshape(-1, self.n_terms)

    def _chunks(self) -> list[slice]:
        step = max(CHUNK_CELLS // self.n_terms, 1024)
        return [slice(start, start + step) for start in range(0, self.n_rows, step)]
