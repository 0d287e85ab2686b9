"""One study's terms as columns, and their Gram matrix."""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import orth

from kindag.arrays import Floats, Ints
from kindag.data.resampling import spread_rows
from kindag.data.studies import Studies, Study
from kindag.model.encoding import Encoding
from kindag.model.graph import Graph
from kindag.model.terms import Terms
from kindag.runtime.jobs import checkpoint
from kindag.scores.curve_basis import CurveBasis
from kindag.scores.effective_rows import distinct_share, independent_share
from kindag.scores.expectation import expect
from kindag.scores.factor_analysis import Factors
from kindag.scores.gap_information import information_shares, typical_share

CHUNK_CELLS = 1 << 22
TOTAL_VARIANCE = 100.0  # against that of a typical part


class Design:
    """The intercept, all main effects and any hidden factors are projected out of every term.

    With a `gap_model`, the columns and the Gram matrix are expectations under it, given the observed cells. With a
    `basis`, that model takes each basis function for one more variable.
    """

    def __init__(self, study: Study, gap_model: Graph | None = None, basis: CurveBasis | None = None) -> None:
        self.n_rows, self.n_variables = study.values.shape
        self.gap_model, self.basis, self.modifiers = gap_model, basis, study.modifiers
        wide = study if basis is None else basis.widen(study)
        self.gaps = None if gap_model is None or study.missing is None else expect(gap_model, wide)
        self._cells = wide.values if self.gaps is None else self.gaps.study.values
        self.study = study if self.gaps is None else replace(study, values=self._cells[:, : self.n_variables])
        self.terms = Terms(
            self.n_variables, self.modifiers.shape[1], () if basis is None else tuple(basis.variables.tolist())
        )
        self.main_columns = np.column_stack([self.modifiers, study.nuisance])
        self.main_basis = orth(self.main_columns, rcond=1e-9)
        self.population: Design | None = None  # for a subsample: the design that says how far rows repeat
        self.factors: Factors | None = None
        self.scores: Floats = np.zeros((self.n_rows, 0))  # the factors' expected values
        self._half_products: Floats = np.zeros((0, len(self.terms)))
        self.factor_slopes: Floats = self._half_products
        self._lost_totals: Floats = self._half_products

    def with_totals(self) -> "Design":
        """The design with a hidden factor for each total that the study's rows have been divided by.

        That division ties the parts together. Multiplying each row by a made-up total that varies widely would leave
        an ordinary factor instead, and this adds the same to the Gram matrix.
        """
        if not len(directions := self.study.totals):
            return self
        design, sizes = copy(self), (directions**2).sum(1) / np.count_nonzero(directions, axis=1)
        vars(design).pop("gram", None)
        design._lost_totals = np.zeros((len(directions), len(self.terms)))
        spread = np.sqrt(TOTAL_VARIANCE * self.free_rows / sizes)
        design._lost_totals[:, : self.n_variables] = directions * spread[:, None]
        return design

    def adjusted(self, factors: Factors | None) -> "Design":
        """The design with these factors projected out, in place of any earlier ones."""
        plain, every = copy(self), np.arange(len(self.terms))
        vars(plain).pop("gram", None)
        plain.factors, plain.scores = None, self.scores[:, :0]
        plain._half_products = plain.factor_slopes = self.factor_slopes[:0]
        if factors is None or not len(factors.slab):
            return plain
        products, scores = plain._unseen_products(factors.weights).T, []
        for rows in plain._chunks(len(every)):
            block = plain.columns(every, rows)
            scores.append(block @ factors.weights)
            products = products + scores[-1].T @ block
        plain.factors, plain.scores = factors, np.vstack(scores)
        plain.factor_slopes = factors.slopes(products, self.free_rows, self.effective_fraction)
        plain._half_products = factors.half_products(products, plain.factor_slopes, self.free_rows)
        return plain

    def take(self, rows: Ints) -> "Design":
        return self.on(self.study.take(rows))

    def on(self, study: Study, gap_model: Graph | None = None) -> "Design":
        """Other rows of the same population, with the same basis and factors, and by default the same gap model."""
        design = Design(study, gap_model or self.gap_model, self.basis)
        design = design.with_totals() if len(self._lost_totals) else design
        return design if self.factors is None else design.adjusted(self.factors)

    def thinned(self, most_rows: int, discount: float) -> tuple["Design", float]:
        """An evenly spread sample, and how many independent rows it is worth after `discount`.

        Rows far apart repeat less.
        """
        worth = min(discount * self.independent_share * self.n_rows, most_rows) * self.observed_share
        return self if self.n_rows <= most_rows else self.take(spread_rows(self.n_rows, most_rows)), max(worth, 1.0)

    @cached_property
    def independent_share(self) -> float:
        """What one row is worth, given that rows repeat within subjects."""
        if self.population is not None:
            return self.population.independent_share
        return min(independent_share(self.study), self.distinct_share)

    @cached_property
    def distinct_share(self) -> float:
        return distinct_share(self.study) if self.population is None else self.population.distinct_share

    @cached_property
    def pair_information(self) -> Floats | None:
        """Variables x variables: the share of the information on an edge that the gaps leave."""
        return None if self.gaps is None else information_shares(self.gaps, self.n_variables)

    @cached_property
    def observed_share(self) -> float:
        """The same for a typical pair."""
        return 1.0 if self.pair_information is None else typical_share(self.pair_information, self.study.present)

    @property
    def effective_fraction(self) -> float:
        """What one row is worth, in complete and independent rows."""
        return self.independent_share * self.observed_share

    @property
    def effective_rows(self) -> float:
        return self.effective_fraction * self.free_rows

    @property
    def free_rows(self) -> int:
        """Rows left after fitting the intercept and the main effects."""
        return self.n_rows - self.main_basis.shape[1]

    @cached_property
    def gram(self) -> Floats:
        return self.gram_of(np.arange(len(self.terms)))

    def gram_of(self, terms: Ints) -> Floats:
        """Sums of products of the terms, built in chunks so that the full design never exists."""
        blocks = (self._centred_columns(terms, rows) for rows in self._chunks(len(terms)))
        first = next(blocks)
        gram = first.T @ first
        for block in blocks:
            checkpoint()
            gram += block.T @ block
        if self.gaps is not None:
            gram += self.gaps.scatter[np.ix_(*[self._gap_terms[terms]] * 2)]
        if len(totals := self._lost_totals[:, terms]):
            gram += totals.T @ totals
        if self.factors is not None:
            halves, slopes = self._half_products[:, terms], self.factor_slopes[:, terms]
            gram -= np.vstack([halves, slopes]).T @ np.vstack([slopes, halves])
        return gram

    def _unseen_products(self, weights: Floats) -> Floats:
        """What the Gram matrix has beyond the products of the columns, times a matrix of weights."""
        products = self._lost_totals.T @ (self._lost_totals @ weights)
        if self.gaps is not None:
            products += self.gaps.scatter[np.ix_(self._gap_terms, self._gap_terms)] @ weights
        return products

    @cached_property
    def raw_squares(self) -> Floats:
        """Each term's sum of squares, with its main effects and factors still in it."""
        raw = np.einsum("ic,ij,ij->cj", self.modifiers**2, self._cells, self._cells)[
            self.terms.modifier, self.terms.column
        ]
        return raw if self.gaps is None else raw + self.gaps.scatter.diagonal()[self._gap_terms]

    @property
    def squares(self) -> Floats:
        """The same without its main effects."""
        return self.raw_squares - (self.main_projection**2).sum(0)

    def columns(self, terms: Ints, rows: slice | Ints = slice(None)) -> Floats:
        """Rows x terms."""
        block = self._centred_columns(terms, rows)
        return block if self.factors is None else block - self.scores[rows] @ self.factor_slopes[:, terms]

    def raw_columns(self, terms: Ints, rows: slice | Ints = slice(None)) -> Floats:
        """The same with their main effects and factors still in them."""
        return self._modified(self._cells, self.modifiers, terms, rows)

    def uncertainty(self, terms: Ints, rows: slice | Ints = slice(None)) -> Floats | None:
        """Rows x terms: the variance that a gap leaves in each cell. None without gaps."""
        return None if self.gaps is None else self._modified(self.gaps.variance, self.modifiers**2, terms, rows)

    def row_tables(self, terms: Ints, rows: slice | Ints = slice(None)) -> tuple[Floats, Floats]:
        """What the kernels read: the centred columns and their uncertainty, both terms x rows in float32.

        A sample's mean is not zero, and the shape score would read that as skew. Without gaps, the second has no rows.
        """
        columns, uncertainty = self.columns(terms, rows), self.uncertainty(terms, rows)
        tables = columns - columns.mean(0), columns[:0] if uncertainty is None else uncertainty
        return np.ascontiguousarray(tables[0].T, np.float32), np.ascontiguousarray(tables[1].T, np.float32)

    @cached_property
    def main_projection(self) -> Floats:
        """The coordinates of every term in `main_basis`."""
        parts = [(self.main_basis * x[:, None]).T @ self._cells for x in self.modifiers.T]
        return np.stack(parts, 1)[:, self.terms.modifier, self.terms.column]

    @cached_property
    def main_coefficients(self) -> Floats:
        """The regression of every term on the intercept, the covariates and the nuisance features."""
        return np.linalg.lstsq(self.main_basis.T @ self.main_columns, self.main_projection, rcond=None)[0]

    @cached_property
    def _gap_terms(self) -> Ints:
        """Each term's number in the gap model."""
        return Terms(self._cells.shape[1], self.terms.n_modifiers).of_parent[self.terms.column, self.terms.modifier]

    def _centred_columns(self, terms: Ints, rows: slice | Ints) -> Floats:
        block = self.raw_columns(terms, rows)
        block -= self.main_basis[rows] @ self.main_projection[:, terms]
        return block

    def _modified(self, cells: Floats, modifiers: Floats, terms: Ints, rows: slice | Ints) -> Floats:
        block = cells[rows].take(self.terms.column[terms], 1)
        if self.terms.n_modifiers > 1:
            block *= modifiers[rows].take(self.terms.modifier[terms], 1)
        return block

    def _chunks(self, width: int) -> list[slice]:
        step = max(CHUNK_CELLS // width, 1024)
        return [slice(start, start + step) for start in range(0, self.n_rows, step)]


@dataclass(frozen=True, eq=False)
class Designs:
    """What an algorithm is given: the design of each study."""

    encoding: Encoding
    target: Design
    auxiliary: tuple[Design, ...] = ()
    shapeless: tuple[int, ...] = ()  # as in Studies

    @property
    def all(self) -> tuple[Design, ...]:
        return (self.target, *self.auxiliary)

    @property
    def studies(self) -> Studies:
        auxiliary = tuple(design.study for design in self.auxiliary)
        return Studies(self.encoding, self.target.study, auxiliary, shapeless=self.shapeless)
