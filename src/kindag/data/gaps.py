"""Where the gaps are, and what the user should know about them."""

from collections.abc import Sequence

import numpy as np

from kindag.arrays import Bools
from kindag.data.limits import MIN_ROWS
from kindag.data.studies import Study
from kindag.names import listed


def never_together(study: Study) -> Bools:
    """The pairs of variables that the study has not observed in the same few rows."""
    pairs = np.outer(study.present, study.present) & ~np.eye(len(study.present), dtype=bool)
    if study.missing is None:
        return pairs & False
    observed = (~study.missing).astype(np.float32)
    return pairs & (observed.T @ observed < min(MIN_ROWS, study.n_rows / 4))


def gap_notes(studies: Sequence[Study], variables: Sequence[str]) -> list[str]:
    counts = []
    for study in studies:
        if study.missing is not None:
            gaps = int(study.missing.sum())
            counts.append(f"{gaps:,} in '{study.name}' ({100 * gaps / (study.n_rows * study.present.sum()):.2g}%)")
    if not counts:
        return []
    notes = [f"Some cells are missing, and the fit counts only what was observed: {listed(counts, quote=False)}."]
    if pairs := [
        f"'{variables[a]}' with '{variables[b]}'" for a, b in np.argwhere(np.triu(never_together(studies[0])))
    ]:
        notes.append(
            f"Some variables are hardly ever observed together in the target, so no edge between them could be found: "
            f"{listed(pairs, quote=False)}. Edges around them may stand for paths through such a pair."
        )
    return notes
