"""The design with every term scaled to a mean square of one, and its inner products with or without a Gram matrix."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from kindag.arrays import Floats, Ints
from kindag.regression.least_squares import LeastSquares, regress_last
from kindag.runtime.kernels import kernel
from kindag.scores.design import CHUNK_CELLS, Design

GRAM_CELLS = 1 << 24  # 128 MiB
EXPLAINED = 1e-10  # a term of which the main effects leave less than this share cannot be used


class Products(NamedTuple):
    """What the kernels read inner products from: the Gram matrix, or else the factors of the terms."""

    gram: Floats
    values: Floats  # variables x rows
    modifiers: Floats  # modifiers x rows
    main_parts: Floats  # terms x main effects, in an orthonormal basis
    factors: Floats  # per term, one over its length
    parent: Ints  # these two as in Terms
    modifier: Ints


class ScaledDesign:
    """The variables stand in the given order, since descent visits them in turn."""

    def __init__(self, design: Design, variables: Ints, gram_cells: int = GRAM_CELLS) -> None:
        self.design, self.variables, self.terms = design, variables, design.terms
        self.columns = columns = design.terms.permuted(variables)  # the design's number for each term
        self.has_gram = len(columns) ** 2 <= gram_cells or design.gaps is not None
        raw, left = design.raw_squares[columns], design.squares[columns]
        self.factors = np.divide(1, np.sqrt(np.abs(left)), out=np.zeros_like(left), where=left > EXPLAINED * raw)
        nothing, table = np.zeros((0, 0)), (self.factors, self.terms.parent, self.terms.modifier)
        if self.has_gram:
            gram = design.gram_of(columns)
            gram *= self.factors
            gram *= self.factors[:, None]
            self.products = Products(gram, nothing, nothing, nothing, *table)
        else:
            parts = design.study.values.T[variables], design.modifiers.T, design.main_projection.T[columns]
            values, modifiers, main_parts = (np.array(part, float, order="C") for part in parts)
            self.products = Products(nothing, values, modifiers, main_parts, *table)

    def regress(self, node: int, terms: Ints) -> LeastSquares:
        return regress_last(self.block(np.append(terms, node)))

    def block(self, terms: Ints) -> Floats:
        """The Gram matrix of these terms."""
        return inner_products(self.products, terms, terms)

    def units(self, nodes: Ints | int, terms: Ints) -> Floats:
        """What turns the coefficients of scaled terms into those of the design's terms."""
        return self.factors[terms] / np.where(self.factors[nodes] > 0, self.factors[nodes], np.inf)

    def gradients(self, nodes: Ints, starts: Ints, terms: Ints, coefficients: Floats) -> Floats:
        """Nodes x terms: the inner product of each node's residual with every term.

        The equation of node j is `starts[j]:starts[j + 1]` of `terms` and `coefficients`.
        """
        if self.has_gram:
            return _gram_gradients(self.products.gram, nodes, starts, terms, coefficients)
        design = self.design
        equations = csr_array((coefficients * self.factors[terms], terms, starts), (len(starts) - 1, len(self.terms)))
        equations = equations[nodes]
        equations.eliminate_zeros()
        used = np.unique(equations.indices)
        residuals = design.columns(self.columns[nodes]).T * self.factors[nodes, None]
        for part in np.array_split(used, 1 + len(used) * design.n_rows // CHUNK_CELLS):
            residuals -= equations[:, part] @ design.columns(self.columns[part]).T
        # The residuals are orthogonal to the main effects, so the raw products serve.
        weighted = residuals[:, None, :] * self.products.modifiers
        products = weighted.reshape(-1, design.n_rows) @ self.products.values.T
        return self.terms.merge(products.reshape(len(nodes), -1, design.n_variables)) * self.factors


@kernel
def inner_products(products: Products, left: Ints, right: Ints) -> Floats:
    gram, values, modifiers, main_parts, factors, parent, modifier = products
    result = np.empty((len(left), len(right)))
    for a, s in enumerate(left):
        if len(gram):
            for b, t in enumerate(right):
                result[a, b] = gram[s, t]
            continue
        for b, t in enumerate(right):
            x, y, u, v = modifiers[modifier[s]], values[parent[s]], modifiers[modifier[t]], values[parent[t]]
            total = 0.0
            for i in range(len(x)):
                total += x[i] * y[i] * u[i] * v[i]
            for m in range(main_parts.shape[1]):
                total -= main_parts[s, m] * main_parts[t, m]
            result[a, b] = total * factors[s] * factors[t]
    return result


@kernel
def _gram_gradients(gram: Floats, nodes: Ints, starts: Ints, terms: Ints, coefficients: Floats) -> Floats:
    result = np.empty((len(nodes), len(gram)))
    for a, node in enumerate(nodes):
        gradient = result[a]
        for t in range(len(gram)):
            gradient[t] = gram[node, t]
        for slot in range(starts[node], starts[node + 1]):
            row, coefficient = gram[terms[slot]], coefficients[slot]
            if coefficient != 0:
                for t in range(len(row)):
                    gradient[t] -= coefficient * row[t]
    return result
