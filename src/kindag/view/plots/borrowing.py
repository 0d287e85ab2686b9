"""The figure of what each node took from each study."""

import math

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from kindag.errors import InputError
from kindag.model.fit import Fit
from kindag.view.drawing.borrowing import borrowing_maps
from kindag.view.drawing.style import label
from kindag.view.plots.painting import PLAIN

MAX_LABELS = 150


def plot_borrowing(fit: Fit) -> Figure:
    """Studies by nodes: the share of each node's structure, and of its weights, that came from each study."""
    if not (maps := borrowing_maps(fit)):
        if fit.graph.study_names:
            raise InputError("The graphs of learn_each have no map of what was borrowed. Read edges, or use learn.")
        raise InputError("This graph was fitted without auxiliary studies, so nothing was borrowed.")
    n_nodes, n_studies = len(fit.graph.variables), len(fit.graph.study_names)
    size = (2.5 + min(max(0.1 * n_nodes, 3.5), 0.1 * MAX_LABELS), 1 + len(maps) * (0.45 + 0.2 * n_studies))
    figure, panels = plt.subplots(len(maps), figsize=size, sharex=True, squeeze=False, layout="constrained")
    for axes, (title, shares) in zip(panels.flat, maps.items(), strict=True):
        image = paint_shares(axes, shares)
        axes.set_title(title, loc="left", size=9)
    figure.colorbar(image, ax=panels, label="share borrowed", ticks=[0, 0.5, 1], pad=0.01).ax.tick_params(labelsize=8)
    return figure


def paint_shares(axes: Axes, shares: pd.DataFrame) -> AxesImage:
    n_studies, n_nodes = shares.shape
    image = axes.imshow(shares.to_numpy(float), cmap="Greens", vmin=0, vmax=1, aspect="auto", interpolation="none")
    ticks = range(0, n_nodes, math.ceil(n_nodes / MAX_LABELS))
    axes.set_xticks(ticks, map(label, shares.columns[ticks]), size=6 if n_nodes > 40 else 8, rotation=90, **PLAIN)
    axes.set_yticks(range(n_studies), map(label, shares.index), size=8, **PLAIN)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.hlines(np.arange(1, n_studies) - 0.5, -0.5, n_nodes - 0.5, color="white", linewidth=0.8)
    if n_nodes <= MAX_LABELS:
        axes.vlines(np.arange(1, n_nodes) - 0.5, -0.5, n_studies - 0.5, color="white", linewidth=0.8)
    return image
