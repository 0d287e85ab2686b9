// How edges look. Those that look alike share one path, so a picture has a few dozen paths however many edges it has.

const SIGN_COLOURS = [STYLE.NEGATIVE, STYLE.MUTED, STYLE.POSITIVE];
const DASHES = STYLE.DASHES.map((length) => `${length}px`).join();

// A pen has `size` (the scale of all marks), `ink` (less in a crowded picture) and `zoom` (pixels per layout unit).
class EdgeMarks {
  constructor(network, scene) {
    Object.assign(this, { network, scene, lines: new Map(), heads: new Map() });
    this.hints = { mode: "none", x: [], y: [], text: [], hoverinfo: "text" };
  }

  add(edge, { size, ink, zoom }, givenOpacity) {
    const { strength, strong, oriented } = this.network;
    const ranks = STYLE.EDGE_WIDTHS.length;
    const rank = Math.min(Math.floor((Math.abs(strength[edge]) / strong) * ranks), ranks - 1);
    const color = SIGN_COLOURS[Math.sign(strength[edge]) + 1];
    const opacity = givenOpacity ?? STYLE.EDGE_OPACITIES[rank] ** (1 / ink);
    const key = `${rank} ${color}`;
    for (const [start, control, end] of this.addLine(edge, key, color, STYLE.EDGE_WIDTHS[rank] * size * ink, opacity)) {
      addPoint(
        this.hints,
        [0, 1].map((axis) => (start[axis] + 2 * control[axis] + end[axis]) / 4),
      );
      this.hints.text.push(plotText(`${edgeName(this.network, edge)}: ${formatNumber(strength[edge], 2)} SD`));
      // Seen end-on, an edge has no room for a head.
      if (!oriented[edge] || Math.hypot(end[0] - start[0], end[1] - start[1]) * zoom < STYLE.NODE_SIZE * size) continue;
      if (!this.heads.has(key)) {
        const length = STYLE.HEAD_SIZES[rank] * size * Math.sqrt(ink);
        const marker = { symbol: "arrow", size: length, angle: [], standoff: (STYLE.NODE_SIZE / 2) * size, color };
        this.heads.set(key, {
          name: "heads",
          mode: "markers",
          x: [],
          y: [],
          marker,
          opacity: Math.sqrt(opacity),
          hoverinfo: "skip",
        });
      }
      addPoint(this.heads.get(key), end);
      this.heads.get(key).marker.angle.push((Math.atan2(end[0] - control[0], control[1] - end[1]) * 180) / Math.PI);
    }
  }

  addFaded(edge, size) {
    this.addLine(edge, "faded", STYLE.OUTLINE, STYLE.EDGE_WIDTHS[0] * size, 0.5);
  }

  // Returns the edge's curve in each view, as its start, control point and end.
  addLine(edge, look, color, width, opacity) {
    const { source, target, oriented } = this.network;
    const name = oriented[edge] ? "decided" : "undecided";
    const key = `${look} ${name}`;
    if (!this.lines.has(key)) {
      this.lines.set(key, { ...pathShape({ color, width, dash: oriented[edge] ? "solid" : DASHES }), name, opacity });
    }
    return this.scene.points.map((points) => {
      const [start, end, bend] = [points[source[edge]], points[target[edge]], this.scene.bends[edge]];
      const [dx, dy] = [end[0] - start[0], end[1] - start[1]];
      const control = [start[0] + dx / 2 - bend * dy, start[1] + dy / 2 + bend * dx];
      this.lines.get(key).path += `M${start}Q${control} ${end}`;
      return [start, control, end];
    });
  }
}

function pathShape(line) {
  return { type: "path", layer: "below", path: "", line };
}

function addPoint(trace, [x, y]) {
  trace.x.push(x);
  trace.y.push(y);
}

function edgeName({ names, source, target, oriented }, edge) {
  const [from, to] = [names[source[edge]], names[target[edge]]];
  return oriented[edge] ? `${from} → ${to}` : `${from} – ${to} (undecided)`;
}

function legendTraces({ strong, strength }, { size, ink }) {
  const step = strong / STYLE.EDGE_WIDTHS.length;
  return [
    ["positive", { color: STYLE.POSITIVE }],
    ["negative", { color: STYLE.NEGATIVE }],
    ...(strength.includes(0) ? [["zero", {}]] : []),
    ["direction undecided", { dash: DASHES }],
    [`below ${formatNumber(step, 2)} SD`, { width: STYLE.EDGE_WIDTHS[0] * size * ink }],
    [`above ${formatNumber(strong - step, 2)} SD`, { width: STYLE.EDGE_WIDTHS.at(-1) * size * ink }],
  ].map(([name, line]) => ({
    name,
    mode: "lines",
    x: [null],
    y: [null],
    line: { color: STYLE.MUTED, width: 1.7, ...line },
  }));
}
