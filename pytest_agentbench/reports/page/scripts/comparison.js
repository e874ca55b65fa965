// Draws the grid of tasks by runs, which grid.py prepares, as the address describes it.

const several = new Set(index.tasks.map((row) => row.benchmark)).size > 1;
const causes = (cell) => [...new Set(cell?.attempts.map((attempt) => attempt.cause))].filter(Boolean).join(", ");

function cellButton(cell) {
  if (cell?.score == null) return element("button", cell?.lack === "error" ? "unsure" : "none", cell?.lack ?? "absent");
  const kind = cell.score === 1 ? "good" : cell.score === 0 ? "bad" : "unsure";
  return element("button", kind, `${percent(cell.score)} ${causes(cell)}`.trim());
}

async function answersOf(row, run) {
  const attempts = row.cells[run]?.attempts ?? [];
  const section = element("section", "", element("h3", "", index.runs[run]));
  if (!attempts.length) section.append(element("p", "note", "No answer is stored. A summary alone has none."));
  for (const attempt of attempts) {
    section.append(attempts.length > 1 ? element("p", "note", `Attempt ${attempt.number}`) : "", await alone(attempt));
  }
  return section;
}

// `run` counts from 0. If it is none of the runs, all are shown.
async function openedRow(row, run) {
  const runs = !(run in index.runs) ? [...index.runs.keys()] : run ? [0, run] : [0];
  const attempts = runs.map((each) => row.cells[each]?.attempts ?? []);
  if (runs.length === 2 && attempts.every((own) => own.length === 1)) {
    return beside(runs.map((each) => index.runs[each]), attempts.flat());
  }
  return element("div", "answers", ...(await Promise.all(runs.map((each) => answersOf(row, each)))));
}

function gridRow(row) {
  const name = element("button", "", row.id);
  const buttons = row.cells.map(cellButton);
  const task = element("td", "task", name, several ? element("small", "", row.benchmark) : null);
  [name, ...buttons].forEach((button, run) => {
    button.ariaExpanded = false;
    button.onclick = () => {
      const state = readAddress();
      const closes = isNamed(row, state) && Number(state.run ?? 0) === run;
      amend({ ...CLOSED, ...(closes ? {} : { ...nameOf(row, index.tasks), run }) });
    };
  });
  return element("tr", "", task, ...buttons.map((button) => element("td", "cell", button)));
}

async function drawGrid(state) {
  const wanted = (state.search ?? "").trim().toLowerCase();
  const words = (row) => [row.id, several ? row.benchmark : "", ...row.cells.map(causes)].join("\n").toLowerCase();
  const matching = index.tasks.filter((row) => (row.disputed || !state.disputed) && words(row).includes(wanted));
  list(JSON.stringify([wanted, state.disputed]), matching, index.tasks.length, gridRow);
  const row = matching.find((each) => isNamed(each, state));
  await openRow(row, JSON.stringify([state.task, state.of, state.run]), () => openedRow(row, state.run - 1));
  lines.get(row)?.cells[Number(state.run)]?.firstChild.setAttribute("aria-expanded", true);
  searchSteps(state);
}

followAddress(drawGrid);
