"use strict";
// Sortable tables, and the recorder's notes. A cell is text, or [text, value, time range].

function tableCard({ title, note, columns, rows }, jumpTo) {
  const isNumber = columns.map((_, column) => rows.some((row) => Array.isArray(row[column])));
  const body = make("tbody");
  let shown = rows.length > 15 ? 10 : rows.length;

  const cell = (content, column) => {
    const [text, , range] = Array.isArray(content) ? content : [content];
    return make("td", { class: classes({ number: isNumber[column] }) },
      range ? linkButton(text, () => jumpTo({ from: range[0], to: range[1] })) : text || "–");
  };
  const fill = () =>
    body.replaceChildren(...rows.slice(0, shown).map((row) => make("tr", {}, row.map(cell))));

  const sortBy = (column) => {
    const order = headings[column].getAttribute("aria-sort");
    const isAscending = order ? order === "descending" : !isNumber[column];
    const compare = isNumber[column]
      ? (one, other) => (one[1] ?? -1) - (other[1] ?? -1)
      : (one, other) => one.localeCompare(other, "en", { numeric: true });
    rows.sort((one, other) => (isAscending ? 1 : -1) * compare(one[column], other[column]));
    for (const heading of headings) heading.removeAttribute("aria-sort");
    headings[column].setAttribute("aria-sort", isAscending ? "ascending" : "descending");
    fill();
  };
  const headings = columns.map((name, column) =>
    make("th", { scope: "col", class: classes({ number: isNumber[column] }) },
      make("button", { class: "plain", onclick: () => sortBy(column) }, name)));

  const toggle = ({ target }) => {
    shown = shown < rows.length ? rows.length : 10;
    target.textContent = shown < rows.length ? `Show all ${rows.length}` : "Show fewer";
    fill();
  };
  fill();
  return make("section", { class: "card", id: `${title.toLowerCase()}-table` },
    make("div", { class: "bar" }, make("h2", {}, title), make("span", { class: "quiet" }, note)),
    make("div", { class: "table-scroll" },
      make("table", { "aria-label": title }, make("thead", {}, make("tr", {}, headings)), body)),
    shown < rows.length && make("button", { class: "more", onclick: toggle }, `Show all ${rows.length}`));
}

function showTables(jumpTo) {
  byId("tables").append(...data.tables.map((table) => tableCard(table, jumpTo)));
  const notes = [...data.run.notices];
  if (data.stacks.frames === "") notes.push("No Python stacks were recorded, so no code is shown.");
  if (data.stacks.thinned) {
    notes.push("To keep this file small, brief stacks are a fair sample of those recorded. Their " +
      "shares are estimates, which are closer for longer selections.");
  }
  if (data.stacks.cut) notes.push("To keep this file small, the rarest calls count as their callers' time.");
  if (notes.length === 0) return;
  byId("tables").append(
    make("section", { class: "card", id: "notes" },
      make("div", { class: "bar" }, make("h2", {}, "Notes")),
      make("ul", { class: "notes" }, notes.map((note) => make("li", {}, withCode(note))))));
}
