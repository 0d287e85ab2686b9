"""Test per-subject values for a difference between two groups, by permuting subjects within sites."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import orth
from scipy.special import ndtr

from kindag.arrays import Bools, Floats, Ints
from kindag.errors import InputError
from kindag.runtime.jobs import run_jobs

FIRST_ROUND = 2000
CHUNK = 1000  # permutations in one job
ENOUGH_HITS = 50  # a p-value that rests on so many is known to 15%, and needs no second round
BLOCK_CELLS = 1 << 21
NORMAL_SUBJECTS = 2000  # in each group; from here on the permutation distribution is the normal one


@dataclass(frozen=True, eq=False)
class GroupModel:
    """The regression of a per-subject value on the group, the site and the nuisance features."""

    contrast: Floats  # membership of group b, less what site and nuisance explain of it
    basis: Floats  # orthonormal, of site and nuisance
    in_b: Bools
    site: Ints

    @classmethod
    def build(cls, in_b: Bools, site: Ints, nuisance: Floats) -> "GroupModel":
        basis = orth(np.column_stack([site[:, None] == np.unique(site), nuisance]).astype(float), rcond=1e-9)
        contrast = in_b - basis @ (basis.T @ in_b)
        if contrast @ contrast < 1e-8 or len(in_b) < basis.shape[1] + 2:
            raise InputError(
                "The group cannot be told apart from the columns that are adjusted for: "
                "they determine it, or there are too few subjects for so many. Adjust for fewer."
            )
        return cls(contrast, basis, in_b, site)

    def residuals(self, values: Floats) -> Floats:
        """Values less their site and nuisance effects. One that is missing takes its site's mean."""
        centred = np.zeros(values.shape)
        for site in np.unique(self.site):
            own = values[self.site == site]
            centred[self.site == site] = np.nan_to_num(own - observed_mean(own))
        return centred - self.basis @ (self.basis.T @ centred)

    def difference(self, values: Floats) -> tuple[Floats, Floats]:
        """Per column, b minus a and its standard error, which does not assume equal variances."""
        residuals, observed = self.residuals(values), ~np.isnan(values)
        size = np.maximum(self.contrast**2 @ observed, 1e-100)
        difference = self.contrast @ residuals / size
        left = (residuals - np.outer(self.contrast, difference)) * observed
        n = len(values)
        return difference, np.sqrt(self.contrast**2 @ left**2 * n / (n - self.basis.shape[1] - 1)) / size


def observed_mean(values: Floats) -> Floats:
    """Column means without the missing values, and zero where all are missing."""
    return np.nansum(values, 0) / np.maximum((~np.isnan(values)).sum(0), 1)


def permutation_p_values(model: GroupModel, values: Floats, permutations: int, seed: int, n_jobs: int) -> Floats:
    """Two-sided, per column of `values`. Only the columns that stay extreme get all the permutations."""
    residuals = model.residuals(values)
    observed = _statistics(model.contrast[None], residuals)[0]
    if min(model.in_b.sum(), (~model.in_b).sum()) >= NORMAL_SUBJECTS:
        return 2 * ndtr(-observed)
    chunks = [(start, min(CHUNK, permutations - start)) for start in range(0, permutations, CHUNK)]
    hits, tried = np.zeros((2, len(observed)))
    for part in (chunks[: FIRST_ROUND // CHUNK], chunks[FIRST_ROUND // CHUNK :]):
        undecided = hits < ENOUGH_HITS
        if part and undecided.any():
            count = partial(_count_hits, model, residuals[:, undecided], observed[undecided], seed)
            hits[undecided] += np.sum(run_jobs(count, part, n_jobs, "Permutations"), axis=0)
            tried[undecided] += sum(size for _, size in part)
    return (hits + 1) / (tried + 1)


def _count_hits(model: GroupModel, residuals: Floats, observed: Floats, seed: int, chunk: tuple[int, int]) -> Ints:
    start, size = chunk
    rng, hits = np.random.default_rng([seed, start]), np.zeros(len(observed), int)
    step = max(BLOCK_CELLS // len(model.site), 1)
    for done in range(0, size, step):
        contrasts = np.tile(model.contrast, (min(step, size - done), 1))
        for site in np.unique(model.site):
            contrasts[:, model.site == site] = rng.permuted(contrasts[:, model.site == site], axis=1)
        contrasts -= contrasts @ model.basis @ model.basis.T
        # A permutation that repeats the observed labels must count, whatever the rounding.
        hits += (_statistics(contrasts, residuals) >= observed * (1 - 1e-6)).sum(0)
    return hits


def _statistics(contrasts: Floats, residuals: Floats) -> Floats:
    """Contrasts x columns: |t| with a sandwich variance, expanded into matrix products."""
    squares = contrasts**2
    sums = contrasts @ residuals
    slope = sums / np.maximum(squares.sum(1), 1e-100)[:, None]
    under_null = squares @ residuals**2
    variance = under_null - 2 * slope * ((squares * contrasts) @ residuals) + slope**2 * (squares**2).sum(1)[:, None]
    return np.abs(sums) / np.sqrt(np.maximum(variance, 1e-9 * under_null + 1e-24))
