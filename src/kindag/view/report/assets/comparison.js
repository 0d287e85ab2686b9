// The page that compares two graphs.

const kind = byId("kind");
if (!DATA.sides.some(({ only }) => only.includes(true))) kind.querySelector("[value=changed]").defaultSelected = true;

const sides = DATA.sides.map(({ network, only }, k) => ({
  network,
  views: [],
  heading: `In ${DATA.names[k]}: layer`,
  passes: (edge) => kind.value === "all" || only[edge] === (kind.value === "only"),
}));

const { columns, rows } = DATA.tables.edges;
const [source, target, change] = ["source", "target", "change"].map((name) => columns.indexOf(name));
const changes = { only_a: `only in ${DATA.names[0]}`, only_b: `only in ${DATA.names[1]}`, changed: "weight differs" };
for (const row of rows) row[change] = changes[row[change]] ?? row[change];
const edgeTable = new Table(byId("edge-table"), columns);

const explorer = new Explorer(sides, () => {
  const title = {
    only: "Edges only in",
    changed: "Weights or directions that differ, as in",
    all: "All differences, as in",
  }[kind.value];
  for (const heading of document.querySelectorAll("[data-side]")) {
    heading.textContent = `${title} ${DATA.names[heading.dataset.side]}`;
  }
  const { chosen } = explorer;
  edgeTable.show(rows.filter((row) => chosen === null || row[source] === chosen || row[target] === chosen));
});
for (const view of ["layered", "brain"]) {
  DATA.sides.forEach((scenes, k) => scenes[view] && explorer.addView(sides[k], byId(`${view}-${k}`), scenes[view]));
}
explorer.draw();
