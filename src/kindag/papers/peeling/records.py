"""What a fit records: which study decided each node at each layer, and where the paper's test failed."""

from collections.abc import Sequence

import numpy as np

from kindag.arrays import Floats
from kindag.model.records import LeafDecisions, PeeledLayers, from_rows
from kindag.papers.peeling.peel import Step
from kindag.papers.peeling.study_data import StudyData


def leaf_decisions(steps: Sequence[Step], nodes: Sequence[str], studies: Sequence[str]) -> LeafDecisions:
    rows = [
        (
            t,
            nodes[step.remaining[j]],
            studies[decision.study[j]],
            int(decision.voters[j]),
            "calibrated" if step.calibrated else "paper",
            float(np.exp(-max(decision.minus_log_p[j], 0))),
            bool(decision.passed[j]),
            bool(step.layer[j]),
        )
        for t, step in enumerate(steps)
        if (decision := step.decision) is not None
        for j in np.flatnonzero(step.eligible)
    ]
    return from_rows(LeafDecisions, rows)


def peeled_layers(steps: Sequence[Step], studies: Sequence[str]) -> PeeledLayers:
    rows = [(t, len(s.remaining), int(s.layer.sum()), studies[s.lender or 0]) for t, s in enumerate(steps)]
    return from_rows(PeeledLayers, rows)


def shares(steps: Sequence[Step], n_studies: int) -> tuple[Floats, Floats, Floats]:
    """Three arrays of studies x nodes, the target first: the share of the node's tests that the study decided,
    whether it decided the node's own layer, and what one of its rows counts for in the node's weights."""
    tests, placed, weights = np.zeros((3, n_studies, len(steps[0].remaining)))
    for step in steps:
        leaves = step.remaining[step.layer]
        if step.decision is not None:
            tests[step.decision.study[step.eligible], step.remaining[step.eligible]] += 1
            placed[step.decision.study[step.layer], leaves] = step.decision.passed[step.layer]
        if step.lender is not None:
            weights[step.lender, leaves] = [equation.lent_share for equation in step.equations]
    return tests / np.maximum(tests.sum(0), 1), placed, weights


def size_notes(samples: Sequence[StudyData], studies: Sequence[str]) -> list[str]:
    small = [name for name, sample in zip(studies, samples, strict=True) if not sample.can_replace(samples[0])]
    if not small:
        return []
    return [
        f"Layer peeling borrows only from studies about as large as the target or larger, so it did not use "
        f'{", ".join(small)}. method="search" can use small studies.'
    ]


def power_notes(steps: Sequence[Step], test: str) -> list[str]:
    notes = []
    if test == "auto" and steps[-1].calibrated:
        first = next(t for t, step in enumerate(steps) if step.calibrated)
        notes.append(
            f"The paper's independence test could not tell leaves from other nodes at layer {first}, "
            "so the calibrated test was used from there on."
        )
    if linked := sum(step.linked for step in steps):
        notes.append(
            f"The paper's independence test lacks power here: {linked:,} nodes passed as leaves together with a node "
            "with which they are clearly partially correlated. The edges between them are missing from this graph, "
            'which is no evidence that they are absent. Use test="auto".'
        )
    if forced := sum(step.decision is not None and not step.decision.passed[step.layer].any() for step in steps):
        notes.append(
            f"At {forced:,} of {len(steps):,} layers no node passed as a leaf, so the likeliest ones were taken. "
            "Many such layers suggest hidden causes, cycles or nonlinear effects."
        )
    return notes
