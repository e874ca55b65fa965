// Fills the table with rows, a page at a time, and opens one of them.

const PAGE = 100;
let listed = [];
let listedBy = null;
let lines = new Map();
let drawMore;
let openedBy = null;

// Lists the rows anew, unless `key` is what it was. The focus is then kept.
function list(key, matching, total, drawRow) {
  if (key === listedBy) return;
  [listed, listedBy, lines, openedBy] = [matching, key, new Map(), null];
  drawMore = () => {
    const next = listed.slice(lines.size, lines.size + PAGE);
    for (const row of next) body.append(lines.set(row, drawRow(row)).get(row));
    more.hidden = lines.size >= listed.length;
    return lines.get(next[0]);
  };
  more.onclick = () => drawMore().querySelector("button").focus();
  fields.shown.textContent = `${listed.length.toLocaleString("en")} of ${counted(total, "task")}`;
  body.replaceChildren();
  drawMore();
}

// Puts what `content` makes under a row, and closes any other. Without a row, it only closes.
async function openRow(row, key, content) {
  while (row && !lines.has(row)) drawMore();
  const line = lines.get(row);
  if (line?.classList.contains("open") && key === openedBy) return;
  const opening = (openedBy = key);
  const made = row && (await content());
  if (opening !== openedBy || line !== lines.get(row)) return; // The reader has moved on meanwhile.

  const top = line?.getBoundingClientRect().top;
  const focused = document.activeElement.dataset.control;
  body.querySelector(".evidence")?.remove();
  for (const each of all(body, ".open")) each.classList.remove("open");
  for (const button of all(body, "[aria-expanded=true]")) button.ariaExpanded = false;
  if (!line) return;
  line.classList.add("open");
  line.querySelector("button").ariaExpanded = true;
  line.after(element("tr", "evidence", Object.assign(element("td", "", made), { colSpan: line.cells.length })));
  scrollBy(0, line.getBoundingClientRect().top - top); // Closing a row above must not move this one.
  if (focused) all(body, "[data-control]").find((each) => each.dataset.control === focused)?.focus({ preventScroll: true });
}

// The part of the address that names a row. Two benchmarks may have tasks with one id.
function nameOf(row, rows) {
  return { task: row.id, of: rows.some((other) => other.id === row.id && other !== row) ? row.benchmark : "" };
}

const isNamed = (row, state) => row.id === state.task && (!state.of || state.of === row.benchmark);
const CLOSED = { task: "", of: "", attempt: "", beside: "", run: "", find: "", only: "" };
