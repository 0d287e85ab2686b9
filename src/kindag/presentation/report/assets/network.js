// One scene of a network, drawn by Plotly. Only what is in view is drawn, so that large graphs stay quick.

const MAX_EDGES = 2000;
const MAX_HEIGHT = 1400;
const LEGEND_HEIGHT = 34;
const COLOUR_BAR_WIDTH = 64;
const SMALLEST_LABEL = 0.62; // of the full size
const FADED = "#c9cfd6";

class NetworkView {
  constructor(container, network, scene, onPick) {
    Object.assign(this, { container, network, scene, range: null });
    this.plot = element("div");
    this.status = element("p", { className: "status" });
    container.append(this.plot, this.status);
    this.redraw = oncePerFrame(() => this.draw());
    this.listen = () => {
      this.plot.on("plotly_click", ({ points: [point] }) => point.data.name === "nodes" && onPick(point.customdata));
      this.plot.on("plotly_relayout", () => this.moved());
    };
    // The plain wheel scrolls the page.
    container.addEventListener("wheel", (event) => event.ctrlKey || event.metaKey || event.stopPropagation(), true);
    onWidthChange(container, () => this.showWhole());
  }

  // `edges` are those that pass the filters, weakest first; `chosen` is a node or -1; `marked` is a set of nodes.
  show(state) {
    this.state = state;
    this.draw();
  }

  showWhole() {
    this.range = null;
    this.redraw();
  }

  moved() {
    const { xaxis, yaxis } = this.plot.layout;
    this.range = { x: [...xaxis.range], y: [...yaxis.range] };
    this.redraw();
  }

  // Bring a node into view, at a scale at which it has a label.
  reveal(node) {
    const [x, y] = this.scene.points[0][node];
    const { width, height, zoom, range } = this.frame();
    if (this.scene.anatomical || (zoom >= SMALLEST_LABEL && inView(range, [x, y]))) return;
    this.range = { x: [x - width / 2, x + width / 2], y: [y + height / 2, y - height / 2] };
  }

  frame() {
    const { scene } = this;
    const side = scene.anatomical ? COLOUR_BAR_WIDTH : 0;
    const room = Math.max(this.container.clientWidth - side, 200);
    const fit = Math.min(room / scene.width, MAX_HEIGHT / scene.height, 1.15);
    const [width, height] = [room, Math.ceil(scene.height * fit)];
    const spare = (width / fit - scene.width) / 2;
    const range = this.range ?? { x: [-spare, scene.width + spare], y: [height / fit, 0] };
    return { width, height, side, range, zoom: width / (range.x[1] - range.x[0]) };
  }

  draw() {
    const { width, height, side, range, zoom } = this.frame();
    const { scene, network } = this;
    const size = Math.min(Math.max(zoom, 0.4), 1.15);
    const crosses = (edge) =>
      scene.points.some((points) => inView(range, points[network.source[edge]], points[network.target[edge]]));
    const visible = this.state.edges.filter(crosses);
    const own = visible.filter((edge) => this.isChosen(edge));
    const others = visible.filter((edge) => !this.isChosen(edge)).slice(-MAX_EDGES);
    const traces = [
      outlineTrace(scene.outlines),
      ...this.edgeTraces(others, size, this.state.chosen >= 0),
      ...this.edgeTraces(own, size, false),
      ...this.nodeTraces(range, zoom, size),
      ...legendTraces(network.strong),
    ];
    const axis = { visible: false, autorange: false };
    const layout = {
      width: width + side,
      height: height + LEGEND_HEIGHT,
      margin: { l: 0, r: side, t: 0, b: LEGEND_HEIGHT, autoexpand: false },
      xaxis: { ...axis, range: [...range.x] },
      yaxis: { ...axis, range: [...range.y], scaleanchor: "x" },
      shapes: scene.bands.map(([y0, y1]) => bandShape(y0, y1, scene.width)),
      legend: { orientation: "h", x: 0.5, xanchor: "center", y: 0, yanchor: "top", itemclick: false, itemdoubleclick: false },
      font: FONT,
      hoverlabel: HOVER,
      hovermode: "closest",
      hoverdistance: 10,
      dragmode: "pan",
    };
    const whole = { name: "whole", title: "Show the whole graph", icon: Plotly.Icons.home, click: () => this.showWhole() };
    const config = { ...plotConfig(this.container.id, ["zoomIn2d", "zoomOut2d", whole]), scrollZoom: true, doubleClick: false };
    Plotly.react(this.plot, traces, layout, config);
    this.listen?.();
    this.listen = null;

    const [drawn, total] = [own.length + others.length, network.source.length];
    const capped = drawn < visible.length ? `, the strongest in view. Zoom in for the others` : "";
    const unlabelled = !scene.anatomical && zoom < SMALLEST_LABEL ? " Zoom in or search for the names." : "";
    this.status.textContent = `Showing ${formatNumber(drawn)} of ${formatNumber(total)} edges${capped}.${unlabelled}`;
  }

  isChosen(edge) {
    return this.network.source[edge] === this.state.chosen || this.network.target[edge] === this.state.chosen;
  }

  // Edges that look alike share a trace, which Plotly draws as one group.
  edgeTraces(edges, size, faded) {
    const { network, scene } = this;
    const [lines, heads] = [new Map(), new Map()];
    const hints = { name: "edges", mode: "markers", x: [], y: [], text: [], hoverinfo: "text", marker: { opacity: 0 } };
    for (const edge of edges) {
      const strength = network.strength[edge];
      const rank = Math.min(Math.floor((Math.abs(strength) / network.strong) * STYLE.EDGE_WIDTHS.length), STYLE.EDGE_WIDTHS.length - 1);
      const look = faded
        ? { rank: 0, color: FADED, opacity: 0.45 }
        : { rank, color: strength < 0 ? STYLE.NEGATIVE : STYLE.POSITIVE, opacity: STYLE.EDGE_OPACITIES[rank] };
      if (this.isChosen(edge)) Object.assign(look, { rank: Math.max(rank, 1), opacity: 0.95 });
      const key = `${look.rank} ${look.color} ${network.oriented[edge]}`;
      if (!lines.has(key)) lines.set(key, lineTrace(look, network.oriented[edge], size));
      for (const points of scene.points) {
        const path = curve(points[network.source[edge]], points[network.target[edge]], scene.bends[edge]);
        for (const point of [...path, [null, null]]) addPoint(lines.get(key), point);
        if (faded) continue;
        addPoint(hints, path[(path.length - 1) / 2]);
        hints.text.push(plotText(`${edgeName(network, edge)}: ${formatNumber(strength, 2)} SD`));
        if (!network.oriented[edge]) continue;
        if (!heads.has(key)) heads.set(key, headTrace(look, size));
        const [[x0, y0], [x1, y1]] = path.slice(-2);
        addPoint(heads.get(key), [x1, y1]);
        heads.get(key).marker.angle.push((Math.atan2(x1 - x0, y0 - y1) * 180) / Math.PI);
      }
    }
    return [...lines.values(), ...heads.values(), hints].map((trace) => ({ showlegend: false, ...trace }));
  }

  nodeTraces(range, zoom, size) {
    const { network, scene } = this;
    const { chosen, marked } = this.state;
    const places = scene.points
      .flatMap((points) => points.map((point, node) => ({ node, point })))
      .filter(({ point }) => inView(range, point));
    const at = (some) => ({ x: some.map(({ point }) => point[0]), y: some.map(({ point }) => point[1]), showlegend: false });
    const faded = ({ node }) => marked.size > 0 && !marked.has(node);
    const colours = scene.anatomical
      ? { color: places.map(({ node }) => network.depths[node]), ...layerColours(network.depths) }
      : { color: STYLE.INK };
    const dots = {
      ...at(places),
      name: "nodes",
      mode: "markers",
      customdata: places.map(({ node }) => node),
      text: places.map(({ node }) => `<b>${plotText(network.names[node])}</b><br>layer ${network.depths[node]}`),
      hoverinfo: "text",
      marker: {
        ...colours,
        size: places.map(({ node }) => STYLE.NODE_SIZE * size * (node === chosen ? 1.6 : 1)),
        opacity: places.map((place) => (faded(place) ? 0.25 : 1)),
        line: { color: "white", width: size },
      },
    };
    const roomy = zoom >= (scene.anatomical ? 2.5 : SMALLEST_LABEL);
    const few = !scene.anatomical && marked.size <= 60;
    const named = places.filter(({ node }) => roomy || node === chosen || (few && marked.has(node)));
    const fontSize = STYLE.FONT_SIZE * (zoom >= SMALLEST_LABEL ? size : 1);
    const labels = {
      ...at(named),
      name: "labels",
      mode: "text",
      text: named.map(({ node }) => `\u2002${plotText(network.labels[node])}`),
      textposition: "middle right",
      textfont: {
        size: fontSize,
        color: named.map((place) => (faded(place) ? "#a7b0ba" : STYLE.INK)),
        weight: named.map(({ node }) => (node === chosen ? "bold" : "normal")),
        shadow: "1px 1px 1px white, -1px -1px 1px white, 1px -1px 1px white, -1px 1px 1px white, 0 0 3px white",
      },
      hoverinfo: "skip",
    };
    const captions = zoom >= SMALLEST_LABEL || scene.anatomical ? scene.captions : [];
    const legends = {
      ...at(captions.map((point) => ({ point }))),
      mode: "text",
      text: captions.map(([, , text]) => text),
      textfont: { size: fontSize, color: STYLE.MUTED },
      hoverinfo: "skip",
    };
    return [legends, dots, labels];
  }
}

function edgeName({ names, source, target, oriented }, edge) {
  const [from, to] = [names[source[edge]], names[target[edge]]];
  return oriented[edge] ? `${from} → ${to}` : `${from} – ${to} (undecided)`;
}

// Whether the box between two points reaches into the range.
function inView({ x, y }, a, b = a) {
  const overlaps = (low, high, p, q) => Math.max(p, q) >= low && Math.min(p, q) <= high;
  return overlaps(x[0], x[1], a[0], b[0]) && overlaps(y[1], y[0], a[1], b[1]);
}

function curve([x0, y0], [x1, y1], bend) {
  const steps = bend ? 14 : 2;
  return indices(steps + 1).map((step) => {
    const t = step / steps;
    const side = 2 * t * (1 - t) * bend;
    return [x0 + t * (x1 - x0) - side * (y1 - y0), y0 + t * (y1 - y0) + side * (x1 - x0)];
  });
}

function addPoint(trace, [x, y]) {
  trace.x.push(x);
  trace.y.push(y);
}

function lineTrace({ rank, color, opacity }, oriented, size) {
  const line = { color, width: STYLE.EDGE_WIDTHS[rank] * size, dash: oriented ? "solid" : "5px,3.5px" };
  return { name: oriented ? "decided" : "undecided", mode: "lines", x: [], y: [], line, opacity, hoverinfo: "skip" };
}

function headTrace({ rank, color, opacity }, size) {
  const standoff = (STYLE.NODE_SIZE / 2) * size;
  const marker = { symbol: "arrow", size: STYLE.HEAD_SIZES[rank] * size, angle: [], standoff, color };
  return { name: "heads", mode: "markers", x: [], y: [], marker, opacity: Math.sqrt(opacity), hoverinfo: "skip" };
}

function outlineTrace(outlines) {
  const line = { color: STYLE.OUTLINE, width: 0.7 };
  const trace = { name: "outline", mode: "lines", x: [], y: [], line, hoverinfo: "skip", showlegend: false };
  for (const outline of outlines) for (const point of [...outline, [null, null]]) addPoint(trace, point);
  return trace;
}

function bandShape(y0, y1, width) {
  return { type: "rect", layer: "below", x0: 0, x1: width, y0, y1, fillcolor: STYLE.BAND, line: { width: 0 } };
}

function layerColours(depths) {
  const top = depths.reduce((a, b) => Math.max(a, b), 1);
  const ticks = { dtick: Math.ceil(top / 25) * (top > 6 ? 5 : 1), ticks: "" };
  const colorbar = { title: { text: "layer" }, thickness: 10, len: 0.6, outlinewidth: 0, x: 1, ...ticks };
  return { colorscale: "Viridis", cmin: 0, cmax: top, colorbar };
}

function legendTraces(strong) {
  const step = strong / STYLE.EDGE_WIDTHS.length;
  return [
    ["positive", { color: STYLE.POSITIVE }],
    ["negative", { color: STYLE.NEGATIVE }],
    ["direction undecided", { dash: "5px,3.5px" }],
    [`below ${formatNumber(step, 2)} SD`, { width: STYLE.EDGE_WIDTHS[0] }],
    [`above ${formatNumber(strong - step, 2)} SD`, { width: STYLE.EDGE_WIDTHS.at(-1) }],
  ].map(([name, line]) => ({ name, mode: "lines", x: [null], y: [null], line: { color: STYLE.MUTED, width: 1.7, ...line } }));
}
