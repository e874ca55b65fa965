// Draws the table of tasks as the address describes it.

function statusCell({ attempts }) {
  const statuses = [...new Set(attempts.map((attempt) => attempt.status))].sort();
  const tags = statuses.map((status) => {
    const made = tag(`is-${status}`, status);
    if (repeated) made.prepend(`${attempts.filter((attempt) => attempt.status === status).length} `);
    return made;
  });
  return element("td", "status", ...tags);
}

function taskRow(task, state) {
  const name = Object.assign(element("button", "", task.id), { ariaExpanded: false });
  const [matching, leading] = [matchingAttempts(task, state), leadingAttempt(task, state)];
  const where = fields.benchmark.hidden ? null : element("small", "", task.benchmark);
  const before = task.change && task.before !== undefined ? element("small", "", `${percent(task.before)} → `) : null;
  const line = element(
    "tr",
    "row",
    statusCell(task),
    element("td", "task", name, task.change && tag(task.change, task.change), ...flagTags(task.attempts), where),
    element("td", "score", before, task.score === undefined ? null : percent(task.score)),
    element("td", "reason", leading.reason && element("div", "", leading.reason)),
    element("td", "seconds", highest(matching, "seconds").time),
    element("td", "cost", highest(matching, "cost").price),
  );
  line.onclick = () => amend({ ...CLOSED, ...(line.classList.contains("open") ? {} : nameOf(task, tasks)) });
  return line;
}

async function drawTable(state) {
  for (const button of all(table, "[data-sort]")) {
    const key = button.dataset.sort;
    button.parentNode.ariaSort = state.sort === key ? "ascending" : state.sort === `-${key}` ? "descending" : null;
  }
  const matching = matchingTasks(state);
  const key = JSON.stringify(["search", "sort", ...Object.keys(FILTERS)].map((name) => state[name]));
  const task = matching.find((each) => isNamed(each, state));
  list(key, matching, tasks.length, (each) => taskRow(each, state));
  const shown = task && (task.attempts.find((each) => each.number === Number(state.attempt)) ?? leadingAttempt(task, state));
  await openRow(task, JSON.stringify([state.task, state.of, shown?.number, state.beside]), () => openedTask(task, shown, state));
  searchSteps(state);
}

for (const [name, values] of Object.entries(FILTERS)) {
  const found = new Set(tasks.flatMap((task) => task.attempts.flatMap((attempt) => values(task, attempt))));
  for (const value of [...found].filter(Boolean).sort(natural)) fields[name].add(new Option(value, value));
  fields[name].hidden = fields[name].length < (name === "benchmark" ? 3 : 2);
}
for (const button of all(table, "[data-sort]")) {
  const key = button.dataset.sort;
  const amount = key === "seconds" || key === "cost";
  const orders = amount ? [`-${key}`, key] : [key, `-${key}`];
  if (amount && repeated) button.textContent = `Top ${button.textContent.toLowerCase()}`;
  button.onclick = () => amend({ sort: orders[orders.indexOf(readAddress().sort) + 1] });
}
table.classList.toggle("unpriced", !tasks.some((task) => task.attempts.some((attempt) => attempt.price)));
followAddress(drawTable);
