// The page of one fit.

const { network, edges } = DATA;
const stabilitySlider = byId("min-stability");
const side = {
  network,
  views: [],
  heading: "Layer",
  passes: (edge) =>
    (!stabilitySlider || edges.stability[edge] >= stabilitySlider.valueAsNumber) &&
    (byId("kind")?.value !== "modulated" || covariates.terms.has(edge)),
};

const covariates = DATA.covariates && new Covariates(DATA.covariates, moveWeights);

function moveWeights(at) {
  for (const edge of at.terms.keys()) {
    const { weight, error } = at.estimate(edge);
    [edges.weight[edge], edges.std_error[edge]] = [weight, error];
    network.strength[edge] = weight * DATA.standardising[edge];
  }
}

// The interval of a modulated edge holds only at the covariate values that the page opened with.
const intervalEnd = (ends) => ends && ((edge) => (covariates?.moved && covariates.terms.has(edge) ? null : ends[edge]));
const column = (values) => values?.some((value) => value !== "") && ((edge) => values[edge]);
const columns = Object.entries({
  source: (edge) => network.names[network.source[edge]],
  target: (edge) => network.names[network.target[edge]],
  direction: (edge) => (network.oriented[edge] ? "decided" : "undecided"),
  weight: column(edges.weight),
  "std error": column(edges.std_error),
  "interval from": intervalEnd(edges.weight_low),
  to: intervalEnd(edges.weight_high),
  standardised: column(network.strength),
  probability: column(edges.probability),
  stability: column(edges.stability),
  "direction frequency": column(edges.direction_frequency),
  slopes: covariates && ((edge) => covariates.slopesText(edge)),
  shape: edges.nonlinear?.some(Boolean) && ((edge) => (edges.nonlinear[edge] ? "curved" : "")),
  "own evidence": column(edges.own_evidence),
  "borrowed from": column(edges.borrowed_from),
}).filter(([, read]) => read);
const edgeTable = new Table(
  byId("edge-table"),
  columns.map(([name]) => name),
);

const explorer = new Explorer([side], () => {
  if (stabilitySlider) byId("min-stability-value").value = `${Math.round(100 * stabilitySlider.valueAsNumber)}%`;
  edgeTable.show(side.listed.map((edge) => columns.map(([, read]) => read(edge))));
  covariates?.showCurves(side.listed);
});
explorer.addView(side, byId("graph-plot"), DATA.layered);
if (DATA.brain) explorer.addView(side, byId("brain-plot"), DATA.brain);
explorer.draw();

if (DATA.borrowing.length) {
  const draw = () => drawBorrowing(byId("borrowing-plot"), DATA.borrowing, network);
  draw();
  onWidthChange(byId("borrowing-plot"), draw);
}
