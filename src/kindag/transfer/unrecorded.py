"""Where a covariate that a study did not record acts in it as a hidden cause."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kindag.arrays import Ints
from kindag.scores.design import Design
from kindag.search.estimates import residual_sums, unmixing
from kindag.transfer.study_fit import StudyFit

CLEAR_EFFECT = 2.5  # standard errors


def mark_confounded(
    own: StudyFit, others: Sequence[StudyFit], designs: Sequence[Design], terms: Ints
) -> list[StudyFit]:
    """Mark in each study the nodes that, in the target, depend on a feature that the study has no values for."""
    # A missing value is encoded as the target's mean, which is zero.
    unrecorded = [~designs[fit.statistics.members[0]].main_columns[:, 1:].any(0) for fit in others]
    if not np.any(unrecorded):
        return list(others)
    statistics, graph, design = own.statistics, own.solution, designs[0]
    unmix, table = unmixing(statistics, graph), statistics.terms
    main_effects = unmix @ design.main_coefficients[1:, terms].T
    errors = np.sqrt(residual_sums(statistics, unmix))[:, None] / statistics.effective_rows
    acts = np.abs(main_effects) * design.main_columns[:, 1:].std(0) > CLEAR_EFFECT * errors
    slopes = table.modifier[graph.term] > 0
    acts[graph.node[slopes], table.modifier[graph.term[slopes]] - 1] = True
    return [
        fit._replace(statistics=replace(fit.statistics, confounded=acts[:, missing].any(1)))
        for fit, missing in zip(others, unrecorded, strict=True)
    ]
