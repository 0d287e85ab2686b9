"""One study's terms as columns, and their Gram matrix."""

from dataclasses import dataclass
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
from kindag.scores.effective_rows import independent_share
from kindag.scores.expectation import expect
from kindag.scores.gap_information import information_shares, typical_share

CHUNK_CELLS = 1 << 22


class Design:
    """The intercept and all main effects are projected out of every term.

    With a `gap_model`, the columns and the Gram matrix are expectations under it, given the observed cells.
    """

    def __init__(self, study: Study, gap_model: Graph | None = None) -> None:
        self.gap_model = gap_model
        self.gaps = None if gap_model is None or study.missing is None else expect(gap_model, study)
        self.study = study if self.gaps is None else self.gaps.study
        self.n_rows, self.n_variables = study.values.shape
        self.modifiers = study.modifiers
        self.terms = Terms(self.n_variables, self.modifiers.shape[1])
        self.main_columns = np.column_stack([self.modifiers, study.nuisance])
        self.main_basis = orth(self.main_columns, rcond=1e-9)

    def take(self, rows: Ints) -> "Design":
        return self.on(self.study.take(rows))

    def on(self, study: Study) -> "Design":
        """Other rows of the same population, with the same model of their gaps."""
        return Design(study, self.gap_model)

    def thinned(self, most_rows: int, discount: float) -> tuple["Design", float]:
        """An evenly spread sample, and how many independent rows it is worth after `discount`.

        Rows far apart repeat less.
        """
        worth = min(discount * self.independent_share * self.n_rows, most_rows) * self.observed_share
        return self if self.n_rows <= most_rows else self.take(spread_rows(self.n_rows, most_rows)), max(worth, 1.0)

    @cached_property
    def independent_share(self) -> float:
        """What one row is worth, given that rows repeat within subjects."""
        return independent_share(self.study)

    @cached_property
    def pair_information(self) -> Floats | None:
        """Variables x variables: the share of the information on an edge that the gaps leave."""
        return None if self.gaps is None else information_shares(self.gaps)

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
        step = max(CHUNK_CELLS // len(terms), 1024)
        blocks = (self.columns(terms, slice(start, start + step)) for start in range(0, self.n_rows, step))
        first = next(blocks)
        gram = first.T @ first
        for block in blocks:
            checkpoint()
            gram += block.T @ block
        if self.gaps is not None:
            gram += self.gaps.scatter[np.ix_(terms, terms)]
        return gram

    @cached_property
    def raw_squares(self) -> Floats:
        """Each term's sum of squares, with its main effects still in it."""
        raw = self.terms.merge(np.einsum("ic,ij,ij->cj", self.modifiers**2, self.study.values, self.study.values))
        return raw if self.gaps is None else raw + self.gaps.scatter.diagonal()

    @property
    def squares(self) -> Floats:
        """The Gram matrix's diagonal."""
        return self.raw_squares - (self.main_projection**2).sum(0)

    def columns(self, terms: Ints, rows: slice | Ints = slice(None)) -> Floats:
        """Rows x terms."""
        block = self.raw_columns(terms, rows)
        block -= self.main_basis[rows] @ self.main_projection[:, terms]
        return block

    def raw_columns(self, terms: Ints, rows: slice | Ints = slice(None)) -> Floats:
        """The same with their main effects still in them."""
        return self._modified(self.study.values, self.modifiers, terms, rows)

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
        parts = [(self.main_basis * x[:, None]).T @ self.study.values for x in self.modifiers.T]
        return self.terms.merge(np.stack(parts, 1))

    @cached_property
    def main_coefficients(self) -> Floats:
        """The regression of every term on the intercept, the covariates and the nuisance features."""
        return np.linalg.lstsq(self.main_basis.T @ self.main_columns, self.main_projection, rcond=None)[0]

    def _modified(self, cells: Floats, modifiers: Floats, terms: Ints, rows: slice | Ints) -> Floats:
        block = cells[rows].take(self.terms.parent[terms], 1)
        if self.terms.n_modifiers > 1:
            block *= modifiers[rows].take(self.terms.modifier[terms], 1)
        return block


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
