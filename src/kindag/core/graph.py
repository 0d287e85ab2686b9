"""The fitted model: an immutable, sparse graph in the data's units."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from kindag.core.arrays import Bools, Floats, Ints
from kindag.core.encoding import Encoding
from kindag.errors import InputError


@dataclass(frozen=True, eq=False)
class Graph:
    """With y, covariates x and nuisance features z all measured from the target's means, node j follows

        y_j = intercept_j + (x, z) . main_effects_j + sum over edges l -> j of ((1, x) . coefficients) y_l + e_j.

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
    study_names: tuple[str, ...] = ()  # of the auxiliary studies
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)  # records of the fit, with plain columns
    notes: tuple[str, ...] = ()  # sentences for the summary
    settings: Mapping[str, Any] = field(default_factory=dict)  # JSON values that repeat the run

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
        )

    @property
    def variables(self) -> tuple[str, ...]:
        return self.encoding.variables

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

    def annotated(self, *notes: str, **tables: pd.DataFrame) -> "Graph":
        """The same graph with more notes and tables."""
        return replace(self, notes=(*self.notes, *notes), tables={**self.tables, **tables})
