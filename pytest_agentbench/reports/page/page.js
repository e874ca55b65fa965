const rows = index.rows.map(([benchmark, task, number, status, score, change, cause, reason, seconds, cost, price, place]) => {
  const facets = index.facets[benchmark];
  const groups = Object.hasOwn(facets, task) ? facets[task] : [];
  return { benchmark, task, number, status, score, change, cause, reason, seconds, cost, price, place, groups };
});
const repeated = rows.some((row) => row.number > 1);
const natural = new Intl.Collator("en", { numeric: true }).compare;
const choices = {
  benchmark: (row) => [row.benchmark],
  status: (row) => [row.status],
  change: (row) => [row.change],
  cause: (row) => [row.cause],
  group: (row) => row.groups,
};
let order = rows;

async function toggle(line, row) {
  const open = line.classList.toggle("open");
  line.querySelector("button").setAttribute("aria-expanded", open);
  if (!open) return line.nextSibling.remove();
  const cell = Object.assign(element("td", ""), { colSpan: line.cells.length });
  line.after(element("tr", "evidence", cell));
  cell.append(await evidence(row.place));
}

function draw(row) {
  const name = element("button", "", row.task);
  name.setAttribute("aria-expanded", false);
  const where = [fields.benchmark.hidden ? "" : row.benchmark, repeated ? `run ${row.number}` : ""];
  const change = row.change ? element("span", `tag ${row.change}`, row.change) : "";
  const line = element(
    "tr",
    "attempt",
    element("td", "status", element("span", `tag is-${row.status}`, row.status)),
    element("td", "task", name, " ", change, " ", element("small", "", where.filter(Boolean).join(", "))),
    element("td", "score", row.score === null ? "" : `${Math.round(100 * row.score)}%`),
    element("td", "reason", row.reason),
    element("td", "seconds", row.status === "unrun" ? "" : `${row.seconds.toFixed(1)} s`),
    element("td", "cost", row.price),
  );
  line.addEventListener("click", () => toggle(line, row));
  return line;
}

function filter(task) {
  const wanted = fields.search.value.trim().toLowerCase();
  const chosen = Object.keys(choices).filter((name) => fields[name].value);
  const matching = order.filter(
    (row) =>
      (task ? row.task === task : `${row.task}\n${row.reason}`.toLowerCase().includes(wanted)) &&
      chosen.every((name) => choices[name](row).includes(fields[name].value)),
  );
  show(matching, rows.length, draw);
}

function choose(values) {
  fields.search.value = values.task ?? "";
  for (const name in choices) fields[name].value = values[name] ?? "";
  filter(values.task);
}

function sort(heading, key) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const compare = (a, b) => (typeof a === "string" ? natural(a, b) : (a ?? -1) - (b ?? -1));
  order = [...rows].sort((a, b) => sign * compare(a[key], b[key]));
  filter();
}

for (const [name, values] of Object.entries(choices)) {
  const all = [...new Set(rows.flatMap(values))].filter(Boolean).sort(natural);
  for (const value of all) fields[name].add(new Option(value, value));
  fields[name].hidden = all.length < (name === "benchmark" ? 2 : 1);
}
form.addEventListener("input", () => filter());
form.addEventListener("reset", (event) => {
  event.preventDefault();
  choose({});
});
for (const button of root.querySelectorAll("[data-sort]")) {
  button.addEventListener("click", () => sort(button.parentNode, button.dataset.sort));
}
for (const button of root.querySelectorAll("[data-benchmark]")) {
  button.addEventListener("click", () => {
    choose(button.dataset);
    if (button.dataset.task) body.firstChild?.click();
    form.scrollIntoView();
  });
}
filter();
