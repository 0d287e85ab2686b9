// The covariate controls, the weights at their values, and each modulated edge against its covariate.

const CURVES_PAGE = 8;
const CURVE_STEPS = 24;

class Covariates {
  constructor({ features, point, columns, terms, modulations }, onMove) {
    Object.assign(this, { features, columns, modulations, terms: new Map(terms) });
    // As in the model: 1, then each feature's distance from the target's mean.
    this.start = [1, ...point];
    this.point = [...this.start];
    const controls = columns.map((column) => (column.levels ? this.menu(column) : this.slider(column)));
    byId("covariate-controls").append(...controls.map(({ label }) => label));
    const move = (point) => {
      this.point = point;
      for (const control of controls) control.display();
      onMove(this);
    };
    for (const { input, read } of controls) input.addEventListener("input", () => move(read()));
    byId("controls").addEventListener("reset", () => move(this.start));
    for (const control of controls) control.display();
    this.pager = new Pager(byId("curves-pager"), CURVES_PAGE, "modulated edges", () => this.drawCurves());
    onWidthChange(byId("curves"), () => this.drawCurves());
  }

  get moved() {
    return this.point.some((value, slot) => value !== this.start[slot]);
  }

  // The current point, with one column set to a number or a level.
  pointWith(column, value) {
    const point = [...this.point];
    for (const slot of column.slots) {
      const { level, centre } = this.features[slot - 1];
      point[slot] = (level === null ? value : Number(level === value)) - centre;
    }
    return point;
  }

  valueOf({ slots: [slot] }, point = this.point) {
    return this.features[slot - 1].centre + point[slot];
  }

  slider(column) {
    const { low, high } = this.features[column.slots[0] - 1];
    // A round step, so that the value that is shown is the value that is used.
    const step = 10 ** Math.floor(Math.log10((high - low) / 40));
    const [min, max] = [Math.ceil(low / step), Math.floor(high / step)].map((n) => Number((n * step).toPrecision(15)));
    const input = element("input", { type: "range", min, max, step, autocomplete: "off" });
    input.defaultValue = this.valueOf(column, this.start);
    const output = element("output");
    const digits = Math.max(Math.ceil(Math.log10(Math.max(-low, high) / step)), 3);
    return {
      input,
      label: element("label", {}, `${column.name} `, output, input),
      read: () => this.pointWith(column, input.valueAsNumber),
      display: () => {
        const mean = this.point[column.slots[0]] === 0 ? " (mean)" : "";
        output.value = formatNumber(Number(this.valueOf(column).toPrecision(digits)), digits) + mean;
      },
    };
  }

  menu(column) {
    const isStart = (level) =>
      column.slots.every((slot) => Math.abs(this.pointWith(column, level)[slot] - this.start[slot]) < 1e-9);
    const options = column.levels.map((level) => element("option", { defaultSelected: isStart(level) }, level));
    const input = element(
      "select",
      { autocomplete: "off" },
      element("option", {}, "as mixed in the target"),
      ...options,
    );
    const mixed = () => this.point.map((value, slot) => (column.slots.includes(slot) ? 0 : value));
    return {
      input,
      label: element("label", {}, column.name, input),
      read: () => (input.selectedIndex ? this.pointWith(column, column.levels[input.selectedIndex - 1]) : mixed()),
      display: () => {},
    };
  }

  // The weight of a modulated edge and its standard error.
  estimate(edge, point = this.point) {
    const { slots, values, covariance } = this.terms.get(edge);
    const dot = (row) => slots.reduce((sum, slot, k) => sum + point[slot] * row[k], 0);
    return { weight: dot(values), error: Math.sqrt(Math.max(dot(covariance.map(dot)), 0)) };
  }

  slopesText(edge) {
    const { slots, values } = this.terms.get(edge) ?? { slots: [] };
    const text = (slot, k) => `${this.features[slot - 1].name}: ${formatNumber(values[k + 1], 2)}`;
    return slots.slice(1).map(text).join("; ") || null;
  }

  showCurves(edges) {
    const listed = new Set(edges);
    this.listed = this.modulations.filter(([edge]) => listed.has(edge));
    this.drawCurves();
  }

  drawCurves() {
    const [shown, container] = [this.pager.take(this.listed), byId("curves")];
    while (container.children.length > shown.length) {
      Plotly.purge(container.lastChild.lastChild);
      container.lastChild.remove();
    }
    while (container.children.length < shown.length) {
      container.append(element("figure", {}, element("figcaption"), element("div")));
    }
    shown.forEach(([edge, column], place) => {
      const [caption, plot] = container.children[place].children;
      caption.textContent = caption.title = edgeName(DATA.network, edge);
      this.drawCurve(plot, edge, this.columns[column]);
    });
  }

  drawCurve(plot, edge, column) {
    const { low, high } = this.features[column.slots[0] - 1];
    const values = column.levels ?? indices(CURVE_STEPS + 1).map((step) => low + ((high - low) * step) / CURVE_STEPS);
    const estimates = values.map((value) => this.estimate(edge, this.pointWith(column, value)));
    const [y, margins] = [
      estimates.map(({ weight }) => weight),
      estimates.map(({ error }) => STYLE.BAND_ERRORS * error),
    ];
    const xaxis = {
      title: { text: plotText(column.name), standoff: 4 },
      showgrid: false,
      zeroline: false,
      showline: true,
    };
    const main = {
      name: "weight",
      y,
      hovertemplate: "%{y:.3g}<extra></extra>",
      line: { color: STYLE.INK, width: 1.7 },
    };
    let traces;
    if (column.levels) {
      const x = indices(values.length);
      Object.assign(xaxis, { tickvals: x, ticktext: values.map(plotText), range: [-0.5, x.length - 0.5] });
      traces = [
        { ...main, x, mode: "markers", marker: { color: STYLE.INK }, error_y: { array: margins, thickness: 1.2 } },
      ];
    } else {
      const limit = (sign) => ({
        x: values,
        y: y.map((w, k) => w + sign * margins[k]),
        mode: "lines",
        line: { width: 0 },
        hoverinfo: "skip",
      });
      const now = { x: [this.valueOf(column)], y: [this.estimate(edge).weight], mode: "markers", hoverinfo: "skip" };
      traces = [
        { ...limit(-1), name: "low" },
        { ...limit(1), name: "high", fill: "tonexty", fillcolor: "rgba(31,41,51,0.13)" },
        { ...main, x: values, mode: "lines" },
        { ...now, marker: { color: "white", size: 7, line: { color: STYLE.INK, width: 1.5 } } },
      ];
      xaxis.range = [low, high];
    }
    const axis = { fixedrange: true, automargin: true, linecolor: STYLE.MUTED };
    const layout = {
      width: plot.clientWidth,
      height: 165,
      margin: { l: 48, r: 8, t: 4, b: 36 },
      xaxis: { ...axis, ...xaxis },
      yaxis: {
        ...axis,
        title: { text: "weight", standoff: 4 },
        rangemode: "tozero",
        showgrid: false,
        showline: true,
        zerolinecolor: STYLE.OUTLINE,
      },
      font: { ...FONT, size: 10 },
      hoverlabel: HOVER,
      showlegend: false,
    };
    Plotly.react(plot, traces, layout, plotConfig("covariate"));
  }
}
