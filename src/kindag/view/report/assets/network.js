// One scene of a network, drawn by Plotly. Only what is in view is drawn, so that large graphs stay quick.

const MAX_EDGES = 2000;
const MAX_HEIGHT = 1400;
const MAX_SCALE = 1.15;
const SMALLEST_LABEL = 0.62; // of the full size
const BRAIN_LABEL_ZOOM = 2.5;
const MAX_MARKED_LABELS = 60;

class NetworkView {
  constructor(container, network, scene, onPick) {
    Object.assign(this, { container, network, scene, onPick, range: null });
    this.plot = element("div");
    this.status = element("p", { className: "status" });
    container.append(this.plot, this.status);
    this.redraw = oncePerFrame(() => this.draw());
    // The plain wheel scrolls the page.
    container.addEventListener("wheel", (event) => event.ctrlKey || event.metaKey || event.stopPropagation(), true);
    onWidthChange(container, () => this.showWhole());
  }

  // `edges` are those that pass the filters, weakest first; `chosen` is a node or -1; `marked` is a set of nodes.
  show(state) {
    const first = !this.state;
    this.state = state;
    this.draw();
    if (!first) return;
    this.plot.on("plotly_click", ({ points: [point] }) => point.data.name === "nodes" && this.onPick(point.customdata));
    this.plot.on("plotly_relayout", () => {
      const { xaxis, yaxis } = this.plot.layout;
      this.range = { x: [...xaxis.range], y: [...yaxis.range] };
      this.redraw();
    });
  }

  showWhole() {
    this.range = null;
    this.redraw();
  }

  reveal(node) {
    if (this.range && !this.scene.points.some((points) => inView(this.range, points[node]))) this.range = null;
  }

  frame() {
    const { scene } = this;
    const side = scene.anatomical ? STYLE.COLOUR_BAR_WIDTH : 0;
    const width = Math.max(this.container.clientWidth - side, 200);
    const fit = Math.min(width / scene.width, MAX_HEIGHT / scene.height, MAX_SCALE);
    const height = Math.ceil(scene.height * fit);
    const spare = (width / fit - scene.width) / 2;
    const range = this.range ?? { x: [-spare, scene.width + spare], y: [height / fit, 0] };
    return { width, height, side, range, zoom: width / (range.x[1] - range.x[0]) };
  }

  draw() {
    const { width, height, side, range, zoom } = this.frame();
    const { scene, network } = this;
    const { source, target } = network;
    const { edges, chosen } = this.state;
    const seen = indices(network.names.length).map((node) =>
      scene.points.some((points) => inView(range, points[node])),
    );
    const isOwn = (edge) => source[edge] === chosen || target[edge] === chosen;
    const own = edges.filter(isOwn);
    const visible = edges.filter((edge) => !isOwn(edge) && (seen[source[edge]] || seen[target[edge]]));
    const others = visible.slice(-MAX_EDGES);

    const size = clamp(zoom, 0.4, MAX_SCALE);
    const crowd = (chosen < 0 ? others : own).length * (scene.anatomical ? STYLE.BRAIN_CROWDING : 1);
    const ink = clamp((STYLE.ROOMY_EDGES / crowd) ** 0.3, ...STYLE.INK_RANGE);
    const pen = { zoom, ink, size: chosen < 0 ? size : Math.max(size, 1) };
    const marks = new EdgeMarks(network, scene);
    for (const edge of others) chosen < 0 ? marks.add(edge, pen) : marks.addFaded(edge, size);
    for (const edge of own) marks.add(edge, pen, 0.95);

    const axis = { visible: false, autorange: false };
    const layout = {
      width: width + side,
      height: height + STYLE.LEGEND_HEIGHT,
      margin: { l: 0, r: side, t: 0, b: STYLE.LEGEND_HEIGHT, autoexpand: false },
      xaxis: { ...axis, range: [...range.x] },
      yaxis: { ...axis, range: [...range.y], scaleanchor: "x" },
      shapes: [...backdrop(scene), ...marks.lines.values()],
      legend: {
        orientation: "h",
        x: 0.5,
        xanchor: "center",
        y: 0,
        yanchor: "top",
        itemclick: false,
        itemdoubleclick: false,
      },
      font: FONT,
      hoverlabel: HOVER,
      hovermode: "closest",
      hoverdistance: 10,
      dragmode: "pan",
    };
    const drawn = [...marks.heads.values(), marks.hints, ...this.nodeTraces(range, zoom, size)];
    const traces = [...drawn.map((trace) => ({ ...trace, showlegend: false })), ...legendTraces(network, pen)];
    const whole = {
      name: "whole",
      title: "Show the whole graph",
      icon: Plotly.Icons.home,
      click: () => this.showWhole(),
    };
    const config = plotConfig(this.container.id, ["zoomIn2d", "zoomOut2d", whole]);
    Plotly.react(this.plot, traces, layout, { ...config, scrollZoom: true, doubleClick: false });

    const counts = `Showing ${formatNumber(own.length + others.length)} of ${formatNumber(source.length)} edges`;
    const capped = others.length < visible.length ? ", the strongest in view" : "";
    const unlabelled = !scene.anatomical && zoom < SMALLEST_LABEL;
    this.status.textContent = `${counts}${capped}.${capped || unlabelled ? " Zoom in or find a node to see more." : ""}`;
  }

  nodeTraces(range, zoom, size) {
    const { network, scene } = this;
    const { chosen, marked } = this.state;
    const places = scene.points
      .flatMap((points) => points.map((point, node) => ({ node, point })))
      .filter(({ point }) => inView(range, point));
    const at = (some) => ({ x: some.map(({ point }) => point[0]), y: some.map(({ point }) => point[1]) });
    const faded = ({ node }) => marked.size > 0 && !marked.has(node);
    const scale = ({ node }) => (marked.has(node) ? Math.max(size, 1) : size) * (node === chosen ? 1.25 : 1);
    const dots = {
      ...at(places),
      name: "nodes",
      mode: "markers",
      customdata: places.map(({ node }) => node),
      text: places.map(({ node }) => `<b>${plotText(network.names[node])}</b><br>layer ${network.depths[node]}`),
      hoverinfo: "text",
      marker: {
        ...(scene.anatomical ? layerColours(network.depths, places) : { color: STYLE.INK }),
        size: places.map((place) => STYLE.NODE_SIZE * scale(place)),
        opacity: places.map((place) => (faded(place) ? 0.25 : 1)),
        line: { color: "white", width: size },
      },
    };

    const roomy = zoom >= (scene.anatomical ? BRAIN_LABEL_ZOOM : SMALLEST_LABEL);
    const few = !scene.anatomical && marked.size <= MAX_MARKED_LABELS;
    const named = places.filter(({ node }) => roomy || node === chosen || (few && marked.has(node)));
    const fontSize = STYLE.FONT_SIZE * (zoom >= SMALLEST_LABEL ? size : 1);
    // The layout leaves room only for labels at its own scale.
    const overflows = ({ node, point }) =>
      (range.x[1] - point[0]) * zoom < (0.6 * network.labels[node].length + 1) * fontSize;
    const labels = {
      x: named.map(({ point }) => point[0] + 1 / zoom),
      y: named.map(({ point }) => point[1] + (STYLE.LABEL_DROP * size) / zoom),
      mode: "text",
      text: named.map(({ node }) => `\u2002${plotText(network.labels[node])}\u2002`),
      textposition: named.map((place) => (!roomy && overflows(place) ? "middle left" : "middle right")),
      textfont: {
        size: fontSize,
        color: named.map((place) => (faded(place) ? "#9aa5b1" : STYLE.INK)),
        weight: named.map(({ node }) => (node === chosen ? "bold" : "normal")),
      },
      hoverinfo: "skip",
    };
    const shown = zoom >= SMALLEST_LABEL || scene.anatomical ? scene.captions : [];
    const captions = {
      ...at(shown.map((point) => ({ point }))),
      mode: "text",
      text: shown.map(([, , text]) => text),
      textfont: { size: fontSize, color: STYLE.MUTED },
      hoverinfo: "skip",
    };
    return [captions, dots, labels];
  }
}

function inView({ x: [left, right], y: [bottom, top] }, [x, y]) {
  return x >= left && x <= right && y >= top && y <= bottom;
}

function backdrop({ bands, outlines, width }) {
  const stripes = bands.map(([top, bottom]) => `M0,${top}H${width}V${bottom}H0Z`).join("");
  const outline = outlines.map((points) => `M${points.join("L")}`).join("");
  return [
    { ...pathShape({ width: 0 }), path: stripes, fillcolor: STYLE.BAND },
    { ...pathShape({ color: STYLE.OUTLINE, width: 0.7 }), path: outline },
  ].filter(({ path }) => path);
}

function layerColours(depths, places) {
  const top = depths.reduce((a, b) => Math.max(a, b), 1);
  const colorbar = {
    title: { text: "layer" },
    thickness: 10,
    len: 0.6,
    outlinewidth: 0,
    x: 1,
    dtick: top < 8 ? 1 : undefined,
  };
  return { color: places.map(({ node }) => depths[node]), colorscale: "Viridis", cmin: 0, cmax: top, colorbar };
}
