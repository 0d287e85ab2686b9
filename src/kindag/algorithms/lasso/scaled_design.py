"""The design with every term scaled to a mean square of one, and its inner products with or without a Gram matrix."""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from kindag.core.arrays import Floats, Ints
from kindag.core.studies import Study
from kindag.stats.design import CHUNK_CELLS, Design

GRAM_CELLS = 1 << 24  # 128 MiB
EXPLAINED = 1e-10  # a term of which the main effects leave less than this share cannot be used


class Products(NamedTuple):
    """What the kernels read inner products from: the Gram matrix, or else the factors of the terms."""

    gram: Floats
    values: Floats  # variables x rows
    multipliers: Floats  # (1 + covariates) x rows
    main_parts: Floats  # terms x main effects, in an orthonormal basis
    factors: Floats  # per term, one over its length


class ScaledDesign:
    def __init__(self, study: Study, gram_cells: int = GRAM_CELLS) -> None:
        self.design = design = Design(study)
        self.has_gram = design.n_terms**2 <= gram_cells
        main_parts = np.ascontiguousarray((design.main_basis.T @ design.main_columns @ design.main_coefficients).T)
        raw = ((design.multipliers**2).T @ study.values**2).ravel()
        left = raw - (main_parts**2).sum(1)
        self.factors = np.divide(1, np.sqrt(np.abs(left)), out=np.zeros_like(left), where=left > EXPLAINED * raw)
        nothing = np.zeros((0, 0))
        if self.has_gram:
            gram = Design(study).gram  # of a design of its own, because it is scaled in place
            gram *= self.factors
            gram *= self.factors[:, None]
            self.products = Products(gram, nothing, nothing, nothing, self.factors)
        else:
            values, multipliers = (np.array(a.T, float, order="C") for a in (study.values, design.multipliers))
            self.products = Products(nothing, values, multipliers, main_parts, self.factors)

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
        equations = csr_array((coefficients * self.factors[terms], terms, starts), (len(starts) - 1, design.n_terms))
        equations = equations[nodes]
        equations.eliminate_zeros()
        used = np.unique(equations.indices)
        residuals = design.columns(nodes).T * self.factors[nodes, None]
        for part in np.array_split(used, 1 + len(used) * design.n_rows // CHUNK_CELLS):
            residuals -= equations[:, part] @ design.columns(part).T
        # The residuals are orthogonal to the main effects, so the raw products serve.
        weighted = residuals[:, None, :] * self.products.multipliers
        gradients = (weighted.reshape(-1, design.n_rows) @ design.study.values).reshape(len(nodes), -1)
        gradients *= self.factors
        return gradients


@njit(cache=True, nogil=True, fastmath=True)
def inner_products(products: Products, left: Ints, right: Ints) -> Floats:
    gram, values, multipliers, main_parts, factors = products
    result, p = np.empty((len(left), len(right))), len(values)
    for a, s in enumerate(left):
        if len(gram):
            for b, t in enumerate(right):
                result[a, b] = gram[s, t]
            continue
        for b, t in enumerate(right):
            x, y, u, v = multipliers[s // p], values[s % p], multipliers[t // p], values[t % p]
            total = 0.0
            for i in range(len(x)):
                total += x[i] * y[i] * u[i] * v[i]
            for m in range(main_parts.shape[1]):
                total -= main_parts[s, m] * main_parts[t, m]
            result[a, b] = total * factors[s] * factors[t]
    return result


@njit(cache=True, nogil=True, fastmath=True)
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
