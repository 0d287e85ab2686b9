// Sortable tables that hold any number of rows and show one page of them.

const TABLE_PAGE = 15;

class Pager {
  constructor(container, size, noun, onTurn) {
    Object.assign(this, { container, size, noun, onTurn, page: 0 });
  }

  // The items of the current page. Also redraws the buttons.
  take(items) {
    const last = Math.max(Math.ceil(items.length / this.size) - 1, 0);
    this.page = Math.min(this.page, last);
    const start = this.page * this.size;
    const shown = items.slice(start, start + this.size);
    const button = (text, step, disabled) =>
      element("button", { type: "button", disabled, onclick: () => this.turn(step) }, text);
    const place = `${formatNumber(start + 1)}–${formatNumber(start + shown.length)} of ${formatNumber(items.length)}`;
    if (last) {
      this.container.replaceChildren(button("Previous", -1, !this.page), button("Next", 1, this.page === last), place);
    } else this.container.replaceChildren(items.length ? "" : `No ${this.noun} to show.`);
    return shown;
  }

  turn(step) {
    this.page += step;
    this.onTurn();
  }
}

class Table {
  constructor(container, columns, rows = []) {
    this.body = element("tbody");
    this.headings = columns.map((name, column) =>
      element(
        "th",
        { scope: "col" },
        linkButton(name.replaceAll("_", " "), () => this.sortBy(column)),
      ),
    );
    const table = element("table", {}, element("thead", {}, element("tr", {}, ...this.headings)), this.body);
    this.pager = new Pager(element("p", { className: "pager" }), TABLE_PAGE, "rows", () => this.draw());
    container.replaceChildren(element("div", { className: "scroller" }, table), this.pager.container);
    this.show(rows);
  }

  show(rows) {
    this.rows = rows;
    this.pager.page = 0;
    this.draw();
  }

  sortBy(column) {
    this.order = { column, sign: this.order?.column === column ? -this.order.sign : 1 };
    for (const heading of this.headings) heading.removeAttribute("aria-sort");
    this.headings[column].setAttribute("aria-sort", this.order.sign > 0 ? "ascending" : "descending");
    this.show(this.rows);
  }

  sorted() {
    if (!this.order) return this.rows;
    const { column, sign } = this.order;
    const { compare } = new Intl.Collator("en", { numeric: true });
    return [...this.rows].sort(({ [column]: a }, { [column]: b }) => {
      if (a === null || b === null) return (a === null) - (b === null);
      return sign * (typeof a === "string" ? compare(a, b) : a - b);
    });
  }

  draw() {
    const kinds = this.headings.map((heading, column) => {
      heading.className = this.rows.some((row) => typeof row[column] === "number") ? "number" : "";
      return heading.className;
    });
    const cell = (value, column) => element("td", { className: kinds[column] }, cellText(value));
    this.body.replaceChildren(...this.pager.take(this.sorted()).map((row) => element("tr", {}, ...row.map(cell))));
  }
}

function cellText(value) {
  if (typeof value === "number") return formatNumber(value);
  if (typeof value === "boolean") return value ? "yes" : "no";
  return value ?? "";
}

for (const container of document.querySelectorAll("[data-table]")) {
  const { columns, rows } = DATA.tables[container.dataset.table];
  new Table(container, columns, rows);
}
