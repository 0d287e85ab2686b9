"""The basis functions by which a variable may act as a curve."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kindag.arrays import Floats, Ints, row_chunks
from kindag.data.studies import Study
from kindag.model.splines import KNOT_QUANTILES, N_BASIS, N_KNOTS, spline_values
from kindag.regression.cholesky import TINY

LEAST_GAP = 0.01  # between knots, in standard deviations. Ties leave less, and no room for a smooth curve.


class CurveBasis(NamedTuple):
    """Per curved variable. In the target its functions are orthonormal, uncorrelated with it, and ever rougher."""

    variables: Ints  # ascending
    knots: Floats
    weights: Floats  # variables x functions x knots: as in `spline_values`
    mean_slopes: Floats  # variables x functions, in the target
    slope_covariance: Floats  # variables x functions x functions, over its rows

    def widen(self, study: Study) -> Study:
        """The study with the functions as further variables. They follow its own spreads, whatever its units."""
        spread, cells = study.spreads[self.variables], np.empty((study.n_rows, len(self.variables), N_BASIS))
        for rows in row_chunks(cells.reshape(study.n_rows, -1)):
            x = np.ascontiguousarray((study.values[rows, self.variables] / spread).T)
            cells[rows] = spline_values(self.weights * spread[:, None, None], self.knots, x).transpose(2, 0, 1)
        owner = np.append(np.arange(len(study.present)), np.repeat(self.variables, N_BASIS))
        values = np.hstack([study.values, cells.reshape(study.n_rows, -1)]) * study.present[owner]
        missing = None if study.missing is None else study.missing[:, owner]
        return replace(study, values=values, present=study.present[owner], missing=missing)


def curve_basis(study: Study, variables: Ints, rows: Ints) -> CurveBasis:
    """From these rows of the target, for those of the variables that take enough different values."""
    x = np.ascontiguousarray((study.values[rows][:, variables] / study.spreads[variables]).T)
    observed = np.ones(x.shape, bool) if study.missing is None else ~study.missing[rows][:, variables].T
    knots = (
        np.quantile(x, KNOT_QUANTILES, 1)
        if observed.all()
        else np.nanquantile(np.where(observed, x, np.nan), KNOT_QUANTILES, 1)
    ).T
    usable = (np.diff(knots) > LEAST_GAP).all(1)
    x, knots, share = x[usable], knots[usable], (observed / observed.sum(1, keepdims=True))[usable, None]

    columns = spline_values(np.tile(np.eye(N_KNOTS), (len(x), 1, 1)), knots, x)
    gram = columns * share @ columns.transpose(0, 2, 1)
    # Rows 2 and on of the inverse factor are orthonormal functions that are orthogonal to the constant and the line.
    whitening = np.linalg.inv(np.linalg.cholesky(gram + 1e-10 * gram * np.eye(gram.shape[1]) + TINY))[:, 2:]
    # The second derivative is piecewise linear, so Simpson's rule integrates its square exactly.
    points, gaps = (knots[:, :-1, None] + np.diff(knots)[:, :, None] * [0, 0.5, 1]), np.diff(knots)[:, :, None]
    bends = spline_values(whitening, knots, points.reshape(len(x), points.shape[1] * 3), 2)
    roughness = bends * (gaps * [1, 4, 1]).reshape(len(x), 1, bends.shape[2]) @ bends.transpose(0, 2, 1)
    weights = np.linalg.eigh(roughness)[1].transpose(0, 2, 1) @ whitening
    slopes = spline_values(weights, knots, x, 1)
    slopes -= (mean := slopes @ share.transpose(0, 2, 1))
    return CurveBasis(variables[usable], knots, weights, mean[:, :, 0], slopes * share @ slopes.transpose(0, 2, 1))
