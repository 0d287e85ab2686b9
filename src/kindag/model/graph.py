"""The fitted model: an immutable, sparse graph in the data's units."""

from dataclasses import dataclass

import numpy as np

from kindag.arrays import Bools, Floats, Ints
from kindag.errors import InputError
from kindag.model.encoding import Encoding
from kindag.model.splines import Curves


@dataclass(frozen=True, eq=False)
class Graph:
    """With y, covariates x and nuisance features z all measured from the target's means, node j follows

        y_j = intercept_j + (x, z) . main_effects_j + sum over edges l -> j of ((1, x) . coefficients) y_l
              + the curves of those edges + f . loadings_j + e_j,

    where the hidden factors f are independent and standard normal.

    Arrays with one entry per edge are sorted by source, then target. A term that was not selected is zero.
    """

    encoding: Encoding
    source: Ints
    target: Ints
    coefficients: Floats  # edges x (1 + covariates): the baseline, then the slopes
    covariance: Floats  # edges x (1 + covariates) x (1 + covariates), of the coefficients
    oriented: Bools  # per edge: the direction is decided
    borrowed: Bools  # edges x auxiliary studies: the study helped with the edge
    intercept: Floats
    main_effects: Floats  # (covariates + nuisance features) x variables
    noise_variance: Floats
    point: Floats  # per covariate: where `edge_weights` is read, measured from the target's mean
    loadings: Floats  # hidden factors x variables
    curves: Curves
    study_names: tuple[str, ...] = ()  # of the auxiliary studies

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    @classmethod
    def from_weights(cls, encoding: Encoding, weights: Floats, noise_variance: Floats | None = None) -> "Graph":
        """A known graph from a matrix (row = cause), or from a stack of the baseline and each slope matrix."""
        p, q = len(encoding.variables), len(encoding.covariates)
        stack = np.asarray(weights, float).reshape(1 + q, p, p)
        source, target = np.nonzero(stack.any(0))
        return cls(
            encoding,
            source,
            target,
            coefficients=stack[:, source, target].T,
            covariance=np.zeros((len(source), 1 + q, 1 + q)),
            oriented=np.ones(len(source), bool),
            borrowed=np.zeros((len(source), 0), bool),
            intercept=np.zeros(p),
            main_effects=np.zeros((q + len(encoding.nuisance), p)),
            noise_variance=np.ones(p) if noise_variance is None else np.array(noise_variance, float),
            point=np.zeros(q),
            loadings=np.zeros((0, p)),
            curves=Curves.none(),
        )

    @property
    def variables(self) -> tuple[str, ...]:
        return self.encoding.variables

    @property
    def factors(self) -> tuple[str, ...]:
        """Names that no variable has."""
        names = tuple(f"factor{k + 1}" for k in range(len(self.loadings)))
        while set(names) & set(self.variables):
            names = tuple(f"hidden_{name}" for name in names)
        return names

    @property
    def edge_weights(self) -> Floats:
        return self.coefficients @ np.append(1.0, self.point)

    @property
    def edge_errors(self) -> Floats:
        x = np.append(1.0, self.point)
        return np.sqrt(np.maximum(self.covariance @ x @ x, 0.0))

    @property
    def standardising(self) -> Floats:
        """Per edge, the factor that turns a weight into standard deviations of the effect per one of the cause."""
        return self.encoding.scale[self.source] / self.encoding.scale[self.target]

    @property
    def standard_coefficients(self) -> Floats:
        """The coefficients with the variables and the covariates in the target's standard deviations."""
        return self.coefficients * self.standardising[:, None] * [1.0, *(f.scale for f in self.encoding.covariates)]

    @property
    def standard_loadings(self) -> Floats:
        return self.loadings / self.encoding.scale

    @property
    def curved_edges(self) -> Ints:
        """For each curve, its edge."""
        p = len(self.variables)
        return np.searchsorted(self.source * p + self.target, self.curves.source * p + self.curves.target)

    @property
    def nonlinear(self) -> Bools:
        return np.isin(np.arange(len(self.source)), self.curved_edges)

    @property
    def selected(self) -> Bools:
        """Nodes x the encoding's terms, which leave out curves."""
        terms, used = self.encoding.terms, self.coefficients != 0
        used[:, 0] |= ~used.any(1)  # a required edge may have a weight of zero
        edge, modifier = np.nonzero(used)
        marks = np.zeros((terms.n_variables, len(terms)), bool)
        marks[self.target[edge], terms.of_parent[self.source[edge], modifier]] = True
        return marks

    def matrix(self, per_edge: np.ndarray | None = None) -> np.ndarray:
        """One value per edge (by default its weight) as a dense matrix, row = cause."""
        values = self.edge_weights if per_edge is None else per_edge
        matrix = np.zeros((len(self.variables),) * 2, values.dtype)
        matrix[self.source, self.target] = values
        return matrix

    def layers(self) -> list[Ints]:
        """Nodes by their longest distance to a leaf. Reversed, it is an order with causes first."""
        left = np.ones(len(self.variables), bool)
        layers: list[Ints] = []
        while left.any():
            leaves = left.copy()
            leaves[self.source[left[self.target]]] = False
            if not leaves.any():
                raise InputError("The graph has a cycle.")
            layers.append(np.flatnonzero(leaves))
            left &= ~leaves
        return layers

    def depths(self) -> Ints:
        """Each node's layer."""
        depths = np.zeros(len(self.variables), np.intp)
        for depth, nodes in enumerate(self.layers()):
            depths[nodes] = depth
        return depths
