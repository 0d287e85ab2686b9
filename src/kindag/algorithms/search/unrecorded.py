"""Where a covariate that a study did not record acts in it as a hidden cause."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kindag.algorithms.search.estimates import residual_sums, unmixing
from kindag.algorithms.search.searcher import Fit
from kindag.core.arrays import Ints
from kindag.stats.design import Design

CLEAR_EFFECT = 2.5  # standard errors


def mark_confounded(own: Fit, others: Sequence[Fit], designs: Sequence[Design], terms: Ints) -> list[Fit]:
    """Mark in each study the nodes that, in the target, depend on a feature that the study has no values for."""
    # A missing value is encoded as the target's mean, which is zero.
    unrecorded = [~designs[fit.sample.members[0]].main_columns[:, 1:].any(0) for fit in others]
    if not np.any(unrecorded):
        return list(others)
    sample, graph, design = own.sample, own.solution, designs[0]
    unmix, p = unmixing(sample, graph), sample.n_variables
    main_effects = unmix @ design.main_coefficients[1:, terms].T
    errors = np.sqrt(residual_sums(sample, unmix))[:, None] / sample.worth
    acts = np.abs(main_effects) * design.main_columns[:, 1:].std(0) > CLEAR_EFFECT * errors
    slopes = graph.term >= p
    acts[graph.node[slopes], graph.term[slopes] // p - 1] = True
    return [
        fit._replace(sample=replace(fit.sample, confounded=acts[:, missing].any(1)))
        for fit, missing in zip(others, unrecorded, strict=True)
    ]
