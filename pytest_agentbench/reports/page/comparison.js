const several = new Set(index.rows.map((row) => row.benchmark)).size > 1;
const causes = (cell) => [...new Set(cell?.attempts.map((attempt) => attempt.cause))].filter(Boolean).join(", ");

function cellButton(cell) {
  if (cell?.score == null) return element("button", cell?.lack === "error" ? "unsure" : "none", cell?.lack ?? "absent");
  const kind = cell.score === 1 ? "good" : cell.score === 0 ? "bad" : "unsure";
  return element("button", kind, `${Math.round(100 * cell.score)}% ${causes(cell)}`.trim());
}

async function answers(row, run) {
  const attempts = row.cells[run]?.attempts ?? [];
  const section = element("section", "", element("h2", "", index.runs[run]));
  if (!attempts.length) section.append(element("p", "note", "No answer is stored. A summary alone has none."));
  for (const { number, status, reason, place } of attempts) {
    const tag = element("span", `tag is-${status}`, status);
    section.append(element("p", "", tag, attempts.length > 1 ? ` run ${number} ` : " ", reason), await evidence(place));
  }
  return section;
}

async function toggle(line, button, row, runs) {
  const opens = button.ariaExpanded !== "true";
  if (line.classList.contains("open")) line.nextSibling.remove();
  line.classList.toggle("open", opens);
  for (const each of line.querySelectorAll("button")) each.ariaExpanded = opens && each === button;
  if (!opens) return;
  const cell = Object.assign(element("td", ""), { colSpan: line.cells.length });
  line.after(element("tr", "evidence", cell));
  cell.append(element("div", "answers", ...(await Promise.all(runs.map((run) => answers(row, run))))));
}

function draw(row) {
  const name = element("button", "", row.task);
  const buttons = row.cells.map(cellButton);
  const task = element("td", "task", name, " ", element("small", "", several ? row.benchmark : ""));
  const line = element("tr", "", task, ...buttons.map((button) => element("td", "cell", button)));
  name.onclick = () => toggle(line, name, row, [...buttons.keys()]);
  buttons.forEach((button, run) => (button.onclick = () => toggle(line, button, row, run ? [0, run] : [0])));
  for (const button of [name, ...buttons]) button.ariaExpanded = false;
  return line;
}

function filter() {
  const wanted = fields.search.value.trim().toLowerCase();
  const words = (row) => [row.task, several ? row.benchmark : "", ...row.cells.map(causes)].join("\n").toLowerCase();
  const matching = index.rows.filter((row) => (row.disputed || !fields.disputed.checked) && words(row).includes(wanted));
  show(matching, index.rows.length, draw);
}

form.addEventListener("input", filter);
filter();
