"""Figures of whole graphs: by layer, in the brain, and two side by side."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kindag.analysis.comparison import Comparison
from kindag.errors import InputError
from kindag.model.fit import Fit
from kindag.view.coordinates import read_coordinates
from kindag.view.drawing import style
from kindag.view.drawing.brain import brain_scene
from kindag.view.drawing.layered import layered_scene, matching_scenes
from kindag.view.drawing.network import Network, differences
from kindag.view.drawing.scene import Scene
from kindag.view.plots.painting import PLAIN, extent, paint
from kindag.view.tables import edge_table

INCHES_PER_UNIT = 0.01
MAX_INCHES = 40
TITLE_HEIGHT = 30


def plot_graph(
    fit: Fit,
    *,
    min_weight: float = 0.0,
    min_stability: float = 0.0,
    around: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """The graph by layer, causes at the top. `min_weight` is in standard deviations; `around` names one node."""
    network = _filtered(fit, min_weight, min_stability)
    if around is not None:
        if str(around) not in fit.graph.variables:
            raise InputError(f"Cannot plot around {around!r}: the graph has no such variable.")
        network = network.around(fit.graph.variables.index(str(around)))
    if ax is None:
        return _figure([(network, layered_scene(network))])
    width, height = np.divide(ax.bbox.size, ax.figure.dpi * INCHES_PER_UNIT)
    paint(ax, network, layered_scene(network, (width, height - style.LEGEND_HEIGHT)))
    return ax.get_figure(root=True)  # type: ignore[return-value]


def plot_brain(fit: Fit, coordinates: Any, *, min_weight: float = 0.0, min_stability: float = 0.0) -> Figure:
    """Coronal, axial and sagittal views, with nodes coloured by layer. Needs nilearn."""
    network = _filtered(fit, min_weight, min_stability)
    return _figure([(network, brain_scene(network, read_coordinates(coordinates, fit.graph.variables)))])


def plot_comparison(comparison: Comparison, coordinates: Any = None) -> Figure:
    """Edges only in the first graph above, and only in the second below: in three brain views, or else by layer.

    If the graphs join the same pairs, the rows show the edges whose weight or direction differs.
    """
    sides = differences(comparison)
    structural = any(only.any() for _, only in sides) or comparison.edges.empty
    networks = [network.with_edges(only) if structural else network for network, only in sides]
    if coordinates is None:
        scenes = matching_scenes(networks)
    else:
        scenes = [brain_scene(network, read_coordinates(coordinates, network.names)) for network in networks]
    heading = "Edges only in" if structural else "Weights or directions that differ, as in"
    titles = [f"{heading} {style.label(name)}" for name in comparison.names]
    return _figure(list(zip(networks, scenes, strict=True)), titles)


def _filtered(fit: Fit, min_weight: float, min_stability: float) -> Network:
    network = Network.of(fit.graph)
    keep = np.abs(network.strength) >= min_weight
    if min_stability:
        edges = edge_table(fit)
        if "stability" not in edges:
            raise InputError("This fit has no stabilities to filter by. Fit it again with draws, or with a bootstrap.")
        keep &= edges["stability"].to_numpy() >= min_stability
    return network.with_edges(keep)


def _figure(panels: Sequence[tuple[Network, Scene]], titles: Sequence[str] = ()) -> Figure:
    """The panels one above the other, at one scale."""
    sizes, gap = np.array([extent(scene) for _, scene in panels]), TITLE_HEIGHT if titles else 0
    width, height = sizes[:, 0].max(), (sizes[:, 1] + gap).sum()
    inches = min(INCHES_PER_UNIT, MAX_INCHES / max(width, height))
    figure, bottom = plt.figure(figsize=(width * inches, height * inches), layout="none"), height
    for (network, scene), (w, h) in zip(panels, sizes, strict=True):
        bottom -= gap + h
        paint(figure.add_axes((0, bottom / height, w / width, h / height)), network, scene)
    for axes, title in zip(figure.axes, titles, strict=False):
        axes.set_title(title, loc="left", x=0.01, size=max(14 * 72 * inches, 1), weight="bold", pad=3, **PLAIN)
    return figure
