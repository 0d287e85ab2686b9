"""The figure of the curved edges."""

from matplotlib.figure import Figure

from kindag.errors import InputError
from kindag.model.graph import Graph
from kindag.view.curves import POINTS, curve_table, most_curved_first
from kindag.view.drawing import style
from kindag.view.plots.painting import PLAIN
from kindag.view.plots.panels import label_panel, panel_grid


def plot_curves(graph: Graph, *, max_edges: int = 12) -> Figure:
    """The most clearly curved edges, each beside the dashed line of its average slope."""
    if not graph.nonlinear.any():
        raise InputError("No edge was found to be curved, so there is nothing to plot.")
    figure, panels = panel_grid(len(graph.curves.source), max_edges)
    points = curve_table(graph)[["value", "effect"]].to_numpy().reshape(-1, POINTS, 2).transpose(0, 2, 1)
    for axes, edge, (x, effect) in zip(panels, graph.curved_edges[most_curved_first(graph)], points, strict=False):
        line = (x - graph.encoding.centre[graph.source[edge]]) * graph.edge_weights[edge]
        axes.plot(x, effect, color=style.INK)
        axes.plot(x, line, color=style.OUTLINE, linestyle="--", linewidth=1)
        label_panel(axes, graph, edge, graph.variables[graph.source[edge]])
        axes.set_ylabel(f"effect on {style.label(graph.variables[graph.target[edge]])}", size=8, **PLAIN)
    return figure
