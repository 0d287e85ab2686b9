"""Painting one scene on matplotlib axes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from kindag.arrays import Floats
from kindag.view.drawing import style
from kindag.view.drawing.network import Network
from kindag.view.drawing.scene import Scene, curves

# Users' names are text, whatever dollar signs or backslashes they hold.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
SMALLEST_FONT = 2.0  # points


def extent(scene: Scene) -> tuple[float, float]:
    """The scene's size with its legend and colour bar."""
    return scene.width + style.COLOUR_BAR_WIDTH * scene.anatomical, scene.height + style.LEGEND_HEIGHT


def paint(axes: Axes, network: Network, scene: Scene) -> None:
    width, height = extent(scene)
    axes.set(xlim=(0, width), ylim=(height, 0), aspect="equal")
    axes.set_axis_off()
    axes.apply_aspect()
    unit = axes.bbox.width / axes.figure.dpi * 72 / width  # points per layout unit
    font = style.FONT_SIZE * unit

    for top, bottom in scene.bands:
        axes.add_patch(Rectangle((0, top), scene.width, bottom - top, color=style.BAND, linewidth=0, zorder=0))
    axes.add_collection(LineCollection(scene.outlines, colors=style.OUTLINE, linewidths=0.7 * unit, zorder=0))
    for x, y, text in scene.captions:
        axes.text(x, y, text, size=max(font, 1), color=style.MUTED, ha="center", va="center")
    ink = style.ink(len(network.source), scene.anatomical)
    for points in scene.points:
        _paint_edges(axes, network, points, scene.bends, unit, ink)
    _paint_nodes(axes, network, scene, unit)
    _paint_legend(axes, network, unit, ink)


def _paint_edges(axes: Axes, network: Network, points: Floats, bends: Floats, unit: float, ink: float) -> None:
    order = np.argsort(np.abs(network.strength))
    start, end = points[network.source[order]], points[network.target[order]]
    strength, oriented = network.strength[order], network.oriented[order]
    looks = np.array([style.EDGE_WIDTHS, style.EDGE_OPACITIES, style.HEAD_SIZES])
    widths, opacities, sizes = looks[:, network.classes[order]]
    widths, opacities, sizes = widths * ink, opacities ** (1 / ink), sizes * np.sqrt(ink)
    colours = [(style.edge_colour(s), a) for s, a in zip(strength, opacities, strict=True)]
    if not colours:
        return

    lines = curves(start, end, bends[order], np.linspace(0, 1, 17))
    heading = lines[:, -1] - lines[:, -2]
    heading /= np.maximum(np.hypot(*heading.T), 1e-9)[:, None]
    tip = end - heading * (style.NODE_SIZE / 2 + 0.5)
    base, wing = tip - heading * sizes[:, None], heading[:, ::-1] * [1, -1] * sizes[:, None] * 0.33
    # Seen end-on, an edge has no room for a head. An arrow's line stops where its head begins.
    headed = oriented & (np.hypot(*(end - start).T) > style.NODE_SIZE)
    under_head = headed[:, None] & (np.linalg.norm(lines - end[:, None], axis=2) < np.hypot(*(base - end).T)[:, None])
    under_head[:, 0] = False
    lines = np.where(under_head[..., None], base[:, None], lines)
    # Matplotlib measures dashes in line widths.
    dashes = ["solid" if o else (0, tuple(np.divide(style.DASHES, w))) for o, w in zip(oriented, widths, strict=True)]
    axes.add_collection(LineCollection(list(lines), colors=colours, linewidths=widths * unit, linestyles=dashes))
    heads = np.stack([tip, base + wing, base - wing], 1)[headed]
    shades = [colour for colour, o in zip(colours, headed, strict=True) if o]
    axes.add_collection(PolyCollection(list(heads), facecolors=shades, linewidths=0, zorder=2.7))


def _paint_nodes(axes: Axes, network: Network, scene: Scene, unit: float) -> None:
    x, y = scene.points.reshape(-1, 2).T
    look: dict[str, Any] = {"s": (style.NODE_SIZE * unit) ** 2, "edgecolors": "white", "linewidths": unit, "zorder": 3}
    font = style.FONT_SIZE * unit
    if scene.anatomical:
        depths = np.tile(network.depths, len(scene.points))
        dots = axes.scatter(x, y, c=depths, cmap="viridis", vmin=0, vmax=max(depths.max(), 1), **look)
        width = extent(scene)[0]
        strip = axes.inset_axes(((scene.width + 18) / width, 0.3, 10 / width, 0.45))
        bar = axes.figure.colorbar(dots, strip, ticks=MaxNLocator(5, integer=True))
        bar.ax.set_title("layer", size=font, color=style.MUTED)
        bar.ax.tick_params(labelsize=font, labelcolor=style.MUTED, length=0)
        bar.outline.set_visible(False)
        return
    axes.scatter(x, y, color=style.INK, **look)
    halo = [withStroke(linewidth=3 * unit, foreground="white")]
    for name, left, middle in zip(network.names, x + 0.9 * style.NODE_SIZE, y + style.LABEL_DROP, strict=True):
        if font >= SMALLEST_FONT:
            text = style.label(name)
            # The halo is a separate artist, because an effect would turn the label into outlines in SVG and PDF.
            axes.text(left, middle, text, size=font, va="center", color="white", path_effects=halo, zorder=2.5, **PLAIN)
            axes.text(left, middle, text, size=font, va="center", color=style.INK, zorder=4, **PLAIN)


def _paint_legend(axes: Axes, network: Network, unit: float, ink: float) -> None:
    def entry(text: str, colour: str, width: float = 1.7, **more: Any) -> Line2D:
        return Line2D([], [], label=text, color=colour, linewidth=width * unit, **more)

    step = network.strong / len(style.EDGE_WIDTHS)
    entries = [
        entry("positive", style.POSITIVE),
        entry("negative", style.NEGATIVE),
        *([] if network.strength.all() else [entry("zero", style.MUTED)]),
        entry("direction undecided", style.MUTED, linestyle=(0, tuple(np.divide(style.DASHES, 1.7)))),
        entry(f"below {step:.2g} SD", style.MUTED, style.EDGE_WIDTHS[0] * ink),
        entry(f"above {network.strong - step:.2g} SD", style.MUTED, style.EDGE_WIDTHS[-1] * ink),
    ]
    size = max(style.FONT_SIZE * unit, 1)
    axes.legend(
        handles=entries,
        loc="lower center",
        ncols=len(entries),
        fontsize=size,
        frameon=False,
        columnspacing=1.0,
        handletextpad=0.5,
        borderaxespad=0.3,
    )
