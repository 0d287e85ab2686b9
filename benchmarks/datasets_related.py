"""Targets whose related studies mislead, each in one way. Each function returns the tables and the true weights."""

import numpy as np
import pandas as pd

from benchmarks.datasets_subjects import random_weights, subject_series

VARIABLES = 20


def rows_of(weights, n, rng, **options):
    return subject_series(weights, 1, n, rng, **options).drop(columns="subject")


def labelled(weights):
    names = [f"x{j}" for j in range(len(weights))]
    return pd.DataFrame(weights, names, names)


def odd_person(rng, others=24, rows=200, size=0.5, **options):
    """A person who lacks one edge that the others share, and has two of their own. Also returns those three pairs."""
    common = random_weights(VARIABLES, rng, (0.3, 0.7))
    lacked = tuple(rng.choice(np.argwhere(common)))
    common[lacked] = size
    own, private = common.copy(), []
    own[lacked] = 0.0
    while len(private) < 2:
        a, b = rng.choice(VARIABLES, 2, replace=False)
        reaches = np.linalg.matrix_power(np.eye(VARIABLES) + (own != 0), VARIABLES)[b, a] > 0
        if not (reaches or own[a, b] or common[a, b] or common[b, a]):
            own[a, b] = size * rng.choice([-1, 1])
            private.append((a, b))
    tables = [rows_of(weights, rows, rng, **options) for weights in (own, *[common] * others)]
    return tables, labelled(own), lacked, private


def other_unit(rng, factor, studies=1):
    """One column of every other study is multiplied by the factor. Also returns its name."""
    weights = random_weights(VARIABLES, rng)
    column = f"x{rng.choice(np.flatnonzero((weights != 0).sum(0) + (weights != 0).sum(1) > 1))}"
    others = [rows_of(weights, 900 // studies, rng) for _ in range(studies)]
    return (
        [rows_of(weights, 100, rng), *(t.assign(**{column: t[column] * factor}) for t in others)],
        labelled(weights),
        column,
    )


def off_alike(rng):
    """The worst case for borrowing: all the other studies differ from the target alike, by about one standard error."""
    weights = random_weights(VARIABLES, rng)
    theirs = weights + 0.1 * rng.normal(size=weights.shape) * (weights != 0)
    return [rows_of(weights, 100, rng), *(rows_of(theirs, 300, rng) for _ in range(3))], labelled(weights)
