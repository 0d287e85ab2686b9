"""Positions for a network, and what is drawn behind it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kindag.arrays import Floats


class Caption(NamedTuple):
    x: float
    y: float
    text: str


@dataclass(frozen=True, eq=False)
class Scene:
    """In layout units, from the top left corner. A brain shows every node and edge once in each of its views."""

    width: float
    height: float
    points: Floats  # views x nodes x 2
    bends: Floats  # per edge: how far its curve's control point lies to the side, as a share of its length
    captions: tuple[Caption, ...]
    bands: tuple[tuple[float, float], ...] = ()  # the top and bottom of each shaded layer
    outlines: tuple[Floats, ...] = ()
    anatomical: bool = False  # nodes are coloured by layer, and have no room for labels


def curves(start: Floats, end: Floats, bends: Floats, steps: Floats) -> Floats:
    """Edges x steps x 2: the points of quadratic Bézier curves at `steps`, which run from 0 to 1."""
    chord, t = (end - start)[:, None], steps[:, None]
    sideways = np.stack([-chord[..., 1], chord[..., 0]], -1) * bends[:, None, None]
    return start[:, None] + t * chord + 2 * t * (1 - t) * sideways
