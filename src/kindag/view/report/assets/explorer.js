// The controls that both kinds of page have: search, the chosen node and the weight filter.

const MAX_SUGGESTIONS = 30;

class Explorer {
  // A side is a network, a heading for its lists, and `passes(edge)`. `onChange` runs after every redraw.
  constructor(sides, onChange) {
    Object.assign(this, { sides, onChange, chosen: null });
    this.update = oncePerFrame(() => this.draw());
    this.names = [...new Set(sides.flatMap(({ network }) => network.names))];
    const strongest = sides.flatMap(({ network }) => network.strength).reduce((a, b) => Math.max(a, Math.abs(b)), 0);
    byId("min-weight").max = strongest || 1;

    const controls = byId("controls");
    controls.addEventListener("input", this.update);
    controls.addEventListener("submit", (event) => event.preventDefault());
    controls.addEventListener("reset", () => {
      for (const view of sides.flatMap(({ views }) => views)) view.range = null;
      this.chosen = null;
      this.update();
    });
    byId("search").addEventListener("input", () => this.search());
    byId("search").addEventListener("keydown", ({ key }) => key === "Enter" && this.choose(this.matches()[0] ?? null));
    document.addEventListener("keydown", ({ key }) => key === "Escape" && this.choose(null));
  }

  addView(side, container, scene) {
    const pick = (node) => this.choose(side.network.names[node] === this.chosen ? null : side.network.names[node]);
    side.views.push(new NetworkView(container, side.network, scene, pick));
  }

  // The names that hold the search text, an exact match first.
  matches() {
    const text = byId("search").value;
    const found = text ? this.names.filter((name) => name.toLowerCase().includes(text.toLowerCase())) : [];
    return found.sort((a, b) => (b === text) - (a === text));
  }

  search() {
    const found = this.matches();
    byId("names").replaceChildren(...found.slice(0, MAX_SUGGESTIONS).map((value) => element("option", { value })));
    this.focus(found.length === 1 || found[0] === byId("search").value ? found[0] : null);
  }

  choose(name) {
    byId("search").value = name ?? "";
    this.focus(name);
  }

  focus(name) {
    this.chosen = name;
    for (const { network, views } of this.sides) {
      if (network.names.includes(name)) for (const view of views) view.reveal(network.names.indexOf(name));
    }
    this.update();
  }

  draw() {
    const least = byId("min-weight").valueAsNumber;
    byId("min-weight-value").value = `${formatNumber(least, 2)} SD`;
    const found = new Set(this.matches());
    for (const side of this.sides) {
      const { names, source, target, strength } = side.network;
      const chosen = names.indexOf(this.chosen);
      const edges = indices(source.length)
        .filter((edge) => Math.abs(strength[edge]) >= least && side.passes(edge))
        .sort((a, b) => Math.abs(strength[a]) - Math.abs(strength[b]));
      const own = edges.filter((edge) => source[edge] === chosen || target[edge] === chosen);
      const near = [chosen, ...own.flatMap((edge) => [source[edge], target[edge]])];
      const marked = new Set(
        this.chosen === null ? indices(names.length).filter((node) => found.has(names[node])) : near,
      );
      side.listed = (this.chosen === null ? [...edges] : own).reverse();
      for (const view of side.views) view.show({ edges, chosen, marked });
    }
    this.drawDetails(found.size);
    this.onChange();
  }

  drawDetails(nFound) {
    const details = byId("details");
    const lost = byId("search").value !== "" && !nFound;
    details.hidden = this.chosen === null && !lost;
    if (this.chosen === null) return details.replaceChildren(element("h4", {}, "No node has this text in its name."));
    const close = Object.assign(
      linkButton("✕", () => this.choose(null)),
      { ariaLabel: "Close" },
    );
    const lists = this.sides
      .filter(({ network }) => network.names.includes(this.chosen))
      .flatMap((side) => this.lists(side));
    details.replaceChildren(element("h3", {}, this.chosen, close), ...lists);
    // The card takes the side of the page that the node leaves free.
    const { network, views } = this.sides.find((side) => side.network.names.includes(this.chosen));
    const [x] = views[0].scene.points[0][network.names.indexOf(this.chosen)];
    details.classList.toggle("left", x > views[0].scene.width / 2);
  }

  lists({ network, listed, heading }) {
    const { names, depths, source, target, strength, oriented } = network;
    const node = names.indexOf(this.chosen);
    const groups = {
      Parents: listed.filter((edge) => oriented[edge] && target[edge] === node),
      Children: listed.filter((edge) => oriented[edge] && source[edge] === node),
      "Direction undecided": listed.filter((edge) => !oriented[edge]),
    };
    const item = (edge) => {
      const other = names[source[edge] === node ? target[edge] : source[edge]];
      const weight = element("span", {}, `${formatNumber(strength[edge], 2)} SD`);
      return element(
        "li",
        {},
        linkButton(other, () => this.choose(other)),
        weight,
      );
    };
    const lists = Object.entries(groups)
      .filter(([, edges]) => edges.length)
      .flatMap(([title, edges]) => [element("h4", {}, title), element("ul", { ariaLabel: title }, ...edges.map(item))]);
    return [element("div", {}, `${heading} ${depths[node]}${listed.length ? "" : "; no edges shown"}`), ...lists];
  }
}
