"""Coronal, axial and sagittal views, side by side."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from kindag.arrays import Floats
from kindag.errors import require
from kindag.view.drawing.network import Network
from kindag.view.drawing.scene import Caption, Scene

UNITS_PER_MM = 2.0
GAP = 16
CAPTION_HEIGHT = 24
BRAIN_BOX = np.array([[-74.0, -108.0, -74.0], [74.0, 78.0, 84.0]])  # of the MNI template, in mm


class View(NamedTuple):
    name: str
    direction: str  # nilearn's name for it
    axes: list[int]  # across, up
    sides: str  # the letters for its left and right side


VIEWS = (View("Coronal", "y", [0, 2], "LR"), View("Axial", "z", [0, 1], "LR"), View("Sagittal", "x", [1, 2], "PA"))


def brain_scene(network: Network, positions: Floats, outlined: bool = True) -> Scene:
    low, high = np.vstack([BRAIN_BOX, positions]).min(0), np.vstack([BRAIN_BOX, positions]).max(0)
    size, centre = (high - low) * UNITS_PER_MM, (high + low) / 2
    height = CAPTION_HEIGHT + max(size[view.axes[1]] for view in VIEWS)
    points, outlines, captions, left = [], [], [], 0.0
    for view in VIEWS:
        width, flip = size[view.axes[0]], np.array([1, -1]) * UNITS_PER_MM
        origin = [left + width / 2, (height + CAPTION_HEIGHT) / 2] - centre[view.axes] * flip
        points.append(origin + positions[:, view.axes] * flip)
        outlines += [origin + line * flip for line in (_outline(view.direction) if outlined else ())]
        texts = (view.sides[0], view.name, view.sides[1])
        captions += [Caption(left + x * width, 10, text) for x, text in zip((0.1, 0.5, 0.9), texts, strict=True)]
        left += width + GAP
    straight = np.zeros(len(network.source))
    return Scene(left - GAP, height, np.array(points), straight, tuple(captions), (), tuple(outlines), anatomical=True)


@cache
def _outline(direction: str) -> list[Floats]:
    """nilearn's glass brain as lines, in mm."""
    glass_brain = require("nilearn.plotting.glass_brain", "brain")
    from matplotlib.figure import Figure

    axes = Figure().add_subplot()
    glass_brain.plot_brain_schematics(axes, direction)
    steps, lines = np.linspace(0, 1, 5), []
    for patch in axes.patches:
        in_mm = patch.get_path().transformed(patch.get_transform() - axes.transData)
        pieces: Any = in_mm.iter_bezier()  # matplotlib's type stub leaves out the code that comes with each curve
        lines.append(np.vstack([curve(steps) for curve, _ in pieces if curve.degree]))
    return lines
