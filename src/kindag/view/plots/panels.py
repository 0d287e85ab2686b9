"""A grid of small plots, one for each edge."""

import math

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kindag.errors import InputError
from kindag.model.graph import Graph
from kindag.view.drawing import style
from kindag.view.plots.painting import PLAIN

COLUMNS = 4


def panel_grid(count: int, max_edges: int) -> tuple[Figure, list[Axes]]:
    if max_edges < 1:
        raise InputError(f"max_edges must be at least 1, not {max_edges}.")
    count = min(count, max_edges)
    across, down = min(count, COLUMNS), math.ceil(count / COLUMNS)
    figure = plt.figure(figsize=(2.6 * across, 2.1 * down), layout="constrained")
    return figure, [figure.add_subplot(down, across, place + 1) for place in range(count)]


def label_panel(axes: Axes, graph: Graph, edge: int, across: str) -> None:
    axes.axhline(0, color=style.OUTLINE, linewidth=0.8, zorder=0)
    source, target = (style.label(graph.variables[end[edge]]) for end in (graph.source, graph.target))
    title = f"{source} → {target}" if graph.oriented[edge] else f"{source} – {target}\n(direction undecided)"
    axes.set_title(title, size=8.5, **PLAIN)
    axes.set_xlabel(style.label(across), size=8, **PLAIN)
    axes.tick_params(labelsize=7.5)
    axes.spines[["top", "right"]].set_visible(False)
