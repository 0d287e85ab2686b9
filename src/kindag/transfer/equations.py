"""The final equation of each node, in the terms of the Design."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from kindag.arrays import Floats, Ints
from kindag.model.equation import Equation
from kindag.scores.design import Design
from kindag.scores.standard_errors import own_covariance
from kindag.scores.statistics import Statistics
from kindag.search.estimates import rows_left
from kindag.transfer.pooling import Pooled


def own_noise(statistics: Statistics, pooled: Sequence[Pooled]) -> Floats:
    """Each node's residual variance at the pooled weights, allowing for the share of them that it fitted itself."""
    noise = np.zeros(statistics.n_variables)
    for batch in pooled:
        spent = np.einsum("jab,jba->j", batch.covariance, batch.information)
        noise[batch.own.node] = batch.own.residual_sum_at(batch.coefficients) / rows_left(statistics, spent)
    return noise


def noise_on_new_rows(
    noise: Floats, statistics: Statistics, pooled: Sequence[Pooled], row_share: float, loadings: Floats
) -> Floats:
    """Allow for the error in the weights and in so many `loadings` per node, and for the chance fit of terms that were
    only just selected.

    A term near the threshold counts for several weights (Stein's degrees of freedom for hard thresholding).
    `row_share` is below 1 if the rows seem to come from subjects that were not named.
    """
    threshold, inflation = np.sqrt(np.log(statistics.effective_rows * statistics.n_variables)), np.ones_like(noise)
    for batch in pooled:
        covariance = batch.covariance
        above = np.maximum(np.abs(batch.coefficients) / np.sqrt(np.einsum("jaa->ja", covariance)) - threshold, 0)
        counts = 1 + threshold * np.exp(-0.5 * above**2) / np.sqrt(2 * np.pi) / ndtr(above)
        own = np.einsum("jab,jba->ja", covariance, batch.information)
        # `noise` has allowed for each weight once, in sample. It errs as much again on new rows.
        inflation[batch.own.node] += np.minimum(
            (own * (2 * counts / row_share - 1)).sum(1) / statistics.effective_rows, 1.0
        )
    # The mean errs too, and so does the variance itself, the more so with heavy tails.
    others = 2 * loadings + 3 + np.median(statistics.excess_kurtosis[: len(noise)])
    return noise * inflation * (1 + np.minimum(others / rows_left(statistics, loadings) / row_share, 1.0))


def equations_of(pooled: Sequence[Pooled], noise: Floats, terms: Ints, design: Design | None = None) -> list[Equation]:
    """`terms` maps the search's terms to the design's. With the target's `design`, its part of each covariance is
    the node's own, in place of the one from effective rows."""
    equations = []
    for batch in pooled:
        node, chosen, covariance, information = (
            terms[batch.own.node],
            terms[batch.own.terms],
            batch.covariance,
            batch.information,
        )
        if design is not None and batch.own.size:
            own = np.array([own_covariance(design, *pair) for pair in zip(node, chosen, strict=True)])
            covariance = covariance + covariance @ (information @ own @ information - information) @ covariance
        covariance = covariance + np.expand_dims(batch.doubt, -1) * np.eye(batch.own.size)
        equations.append(Equation(node, chosen, batch.coefficients, covariance, noise[batch.own.node]))
    return equations
