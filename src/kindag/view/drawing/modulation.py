"""Which edges change with which covariate column."""

from typing import NamedTuple

import numpy as np

from kindag.model.graph import Graph


class Modulation(NamedTuple):
    edge: int
    column: str


def covariate_slots(graph: Graph) -> dict[str, list[int]]:
    """For each covariate column, its features' places among an edge's coefficients."""
    slots: dict[str, list[int]] = {}
    for slot, feature in enumerate(graph.encoding.covariates, 1):
        slots.setdefault(feature.column, []).append(slot)
    return slots


def modulations(graph: Graph) -> list[Modulation]:
    """The largest change in standardised weight per standard deviation of the covariate first."""
    scales = np.array([1.0, *(feature.scale for feature in graph.encoding.covariates)])
    changes = np.abs(graph.coefficients * scales * graph.standardising[:, None])
    sizes = {
        Modulation(int(edge), column): changes[edge, slots].max()
        for column, slots in covariate_slots(graph).items()
        for edge in np.flatnonzero(changes[:, slots].any(1))
    }
    return sorted(sizes, key=lambda modulation: -sizes[modulation])
