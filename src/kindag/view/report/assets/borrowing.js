// The study-by-node maps of what was borrowed.

const STUDY_HEIGHT = 20;
const MAP_TITLE_HEIGHT = 30;
const GREENS = [
  [0, "#f7faf7"],
  [0.5, "#74c476"],
  [1, "#00441b"],
];

function drawBorrowing(plot, maps, { names, labels }) {
  const { nodes, studies } = maps[0];
  const mapHeight = Math.min(studies.length * STUDY_HEIGHT, 600);
  const height = maps.length * (mapHeight + MAP_TITLE_HEIGHT);
  const margin = (texts) => 16 + 6.2 * texts.reduce((longest, text) => Math.max(longest, text.length), 0);
  // The axes count categories by keys of our own, so that Plotly thins out the labels and never parses a name.
  const axis = (texts) => ({
    type: "category",
    labelalias: Object.fromEntries(texts.map((text, k) => [`k${k}`, plotText(text)])),
    ticks: "",
    showgrid: false,
  });
  const keys = (items) => items.map((_, k) => `k${k}`);
  const layout = {
    width: Math.min(plot.clientWidth, margin(studies) + 100 + Math.max(32 * nodes.length, 300)),
    height: height + margin(labels),
    margin: { l: margin(studies), r: 80, t: 0, b: margin(labels), autoexpand: false },
    xaxis: {
      ...axis(nodes.map((node) => labels[node])),
      tickangle: -90,
      tickfont: { size: nodes.length > 70 ? 8 : 11 },
      nticks: Math.floor(plot.clientWidth / 8),
      anchor: "free",
      position: 0,
    },
    coloraxis: {
      colorscale: GREENS,
      cmin: 0,
      cmax: 1,
      colorbar: { thickness: 10, outlinewidth: 0, dtick: 0.5, x: 1, len: Math.min(height, 140), lenmode: "pixels" },
    },
    annotations: [],
    font: FONT,
    hoverlabel: HOVER,
  };
  const traces = maps.map(({ title, shares }, place) => {
    const suffix = place ? place + 1 : "";
    const top = 1 - (place * (mapHeight + MAP_TITLE_HEIGHT) + MAP_TITLE_HEIGHT) / height;
    layout[`yaxis${suffix}`] = {
      ...axis(studies),
      autorange: "reversed",
      fixedrange: true,
      domain: [Math.max(top - mapHeight / height, 0), top],
    };
    layout.annotations.push({
      text: title,
      xref: "paper",
      yref: "paper",
      x: 0,
      y: top,
      xanchor: "left",
      yanchor: "bottom",
      showarrow: false,
      font: { size: 12 },
    });
    const text = shares.map((row, k) =>
      row.map((share, j) => plotText(`${names[nodes[j]]} from ${studies[k]}: ${share ?? 0}`)),
    );
    const gaps = { xgap: nodes.length > 200 ? 0 : 1, ygap: studies.length > 60 ? 0 : 1 };
    return {
      type: "heatmap",
      x: keys(nodes),
      y: keys(studies),
      z: shares,
      yaxis: `y${suffix}`,
      coloraxis: "coloraxis",
      text,
      hoverinfo: "text",
      ...gaps,
    };
  });
  Plotly.react(plot, traces, layout, plotConfig("borrowing", ["zoomIn2d", "zoomOut2d", "resetScale2d"]));
}
