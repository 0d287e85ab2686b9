"""The figure of each modulated edge against its covariate."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kindag.arrays import Floats
from kindag.errors import InputError
from kindag.model.graph import Graph
from kindag.view.drawing import style
from kindag.view.drawing.modulation import Modulation, covariate_slots, modulations
from kindag.view.plots.painting import PLAIN
from kindag.view.plots.panels import COLUMNS, label_panel, panel_grid


def plot_covariates(graph: Graph, covariate: str | None = None, *, max_edges: int = 12) -> Figure:
    """The weights that change most, each against its covariate, with a pointwise 95% band."""
    columns = covariate_slots(graph)
    if not columns:
        raise InputError("This graph was fitted without covariates.")
    if covariate is not None and covariate not in columns:
        raise InputError(f"{covariate!r} is not a covariate of this graph. It has: {', '.join(columns)}.")
    shown = [modulation for modulation in modulations(graph) if covariate in (None, modulation.column)]
    if not shown:
        raise InputError(f"No edge was found to change with {covariate or 'a covariate'}, so there is nothing to plot.")
    figure, panels = panel_grid(len(shown), max_edges)
    for place, (axes, modulation) in enumerate(zip(panels, shown, strict=False)):
        paint_modulation(axes, graph, modulation)
        axes.set_ylabel("" if place % COLUMNS else "weight", size=8)
    return figure


def paint_modulation(axes: Axes, graph: Graph, modulation: Modulation) -> None:
    edge, column = modulation
    slots = np.array(covariate_slots(graph)[column]) - 1
    features = [graph.encoding.covariates[slot] for slot in slots]
    if features[0].level is None:
        x = np.linspace(features[0].low, features[0].high, 41)
        values = x[:, None]
    else:
        levels = graph.encoding.levels[column]
        x = np.arange(len(levels), dtype=float)
        values = np.array([[feature.level == level for feature in features] for level in levels], float)
    points = np.tile(graph.point, (len(x), 1))
    points[:, slots] = values - [feature.centre for feature in features]
    weights, margins = _weights_at(graph, edge, points)

    if features[0].level is None:
        axes.fill_between(x, weights - margins, weights + margins, color=style.INK, alpha=0.13, linewidth=0)
        axes.plot(x, weights, color=style.INK)
    else:
        axes.errorbar(x, weights, margins, fmt="o", color=style.INK, markersize=4, capsize=3, linewidth=1)
        axes.set_xticks(x, map(style.label, levels), rotation=45 if len(levels) > 3 else 0, **PLAIN)
        axes.set_xlim(-0.5, len(levels) - 0.5)
    label_panel(axes, graph, edge, column)


def _weights_at(graph: Graph, edge: int, points: Floats) -> tuple[Floats, Floats]:
    alone = replace(graph, coefficients=graph.coefficients[[edge]], covariance=graph.covariance[[edge]])
    moved = [replace(alone, point=point) for point in points]
    errors = np.concatenate([at.edge_errors for at in moved])
    return np.concatenate([at.edge_weights for at in moved]), style.BAND_ERRORS * errors
