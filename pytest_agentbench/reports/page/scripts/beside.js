// Sets two attempts side by side, part by part, and marks where they differ.

const titleOf = (part) => part.querySelector("summary").firstChild.textContent.trim();
const contentOf = (part) => (part ? [...part.children].slice(1) : []);

function pair(names, left, right, className = "") {
  const sides = [left, right].map((children, side) => {
    const cell = element("div", children.length ? "" : "empty", ...children);
    Object.assign(cell.dataset, { side: side ? "now" : "old", name: names[side] });
    return cell;
  });
  return element("div", `pair ${className}`, ...sides);
}

function joined(title, remark, className, ...children) {
  const summary = element("summary", "", title, " ", element("small", "", remark));
  return Object.assign(element("details", `part ${className}`, summary, ...children), { open: true });
}

function answers(names, old, now) {
  const sides = [old, now].map((part) => (part.querySelector(".code").textContent ? all(part, ".code > span") : []));
  for (const side of sides) side.forEach((line, at) => (line.dataset.line = at + 1));
  const rows = aligned(...sides, (line) => line.textContent);
  const drawn = rows.map(([left, right, same]) => {
    if (!same && left && right) markWords(left, right);
    return pair(names, left ? [left] : [], right ? [right] : [], same ? "same" : "differs");
  });
  const [removed, added] = [0, 1].map((side) => rows.filter((row) => row[side] && !row[2]).length);
  const notes = [old, now].map((part) => all(part, ".facts"));
  const cut = notes.flat().length > 0;
  const change = removed + added ? `${counted(removed, "line")} removed, ${added} added` : "the same";
  const remark = cut ? `${change}, as far as shown` : change;
  const title = titleOf(now.matches(".spare") ? old : now);
  return joined(title, remark, "answer", element("div", "diff code", ...drawn), cut ? pair(names, ...notes) : null);
}

function conversations(names, old, now) {
  const sides = [old, now].map((part) => (part ? all(part, ".turn") : []));
  const headings = new Map(sides.flat().map((turn) => [turn, turn.previousElementSibling.closest(".step")]));
  const whole = (turn) => (turn ? [headings.get(turn), turn].filter(Boolean) : []);
  const rows = aligned(...sides, (turn) => `${turn.className}\n${turn.dataset.hash ?? turn.lastChild.textContent}`);
  const drawn = rows.map(([left, right, same]) => {
    if (!same && left && right) markWords(left.lastChild, right.lastChild);
    return pair(names, whole(left), whole(right), same ? "same" : "differs");
  });
  const first = rows.find((row) => !row[2]);
  const step = Number(first && (first[1] ?? first[0]).dataset.step);
  const remark = !first ? "the same" : step ? `first differs at step ${step}` : "differs";
  const part = joined(titleOf(now ?? old), remark, "", ...drawn);
  part.classList.add((now ?? old).matches(".prompt") ? "prompt" : "conversation");
  part.open = !part.matches(".prompt");
  return part.open ? searchable(part) : part;
}

// Any other part, such as the failed tests, is marked line by line if it is a text, and check by check if it is a list.
function others(names, old, now) {
  const sides = [old, now].map((part) => (part ? all(part, ".check, .code > span") : []));
  for (const [left, right, same] of old && now ? aligned(...sides, (each) => `${each.className}\n${each.textContent}`) : []) {
    if (!same) for (const each of [left, right]) each?.classList.add("unlike");
  }
  const texts = [old, now].map((part) => part?.querySelector(":scope > pre:not(.code)"));
  if (texts.every(Boolean)) markWords(...texts);
  const [left, right] = [old, now].map((part) => (part ? contentOf(part) : [element("p", "facts", "None.")]));
  const part = joined(titleOf(now ?? old), "", "", pair(names, left, right, "named"));
  part.firstChild.append(...all(now ?? old, "summary .key"));
  return part;
}

// `names` and `attempts` have the left side first.
async function beside(names, attempts) {
  const sides = await Promise.all(attempts.map((attempt) => unpacked(attempt.place)));
  const heads = sides.map((side, at) => [element("h3", "", names[at]), outcome(attempts[at]), side.firstElementChild]);
  const [old, now] = sides.map((side) => all(side, ".part"));
  const keyOf = (part) => (part.matches(".answer") ? "answer" : `${part.className} ${titleOf(part)}`);
  const pairs = now.map((part) => {
    const at = old.findIndex((other) => keyOf(other) === keyOf(part));
    return [at < 0 ? undefined : old.splice(at, 1)[0], part];
  });
  const blank = (part) => !part || (part.matches(".spare") && !part.querySelector(".code").textContent);
  const rank = (parts) => ["prompt", "answer", "", "conversation"].indexOf((parts[1] ?? parts[0]).classList[1] ?? "");
  const shown = [...pairs, ...old.map((part) => [part, undefined])].filter((each) => !each.every(blank));
  const parts = shown.sort((a, b) => rank(a) - rank(b)).map(([left, right]) => {
    const part = right ?? left;
    if (part.matches(".answer") && left && right) return answers(names, left, right);
    return (part.matches(".conversation, .prompt") ? conversations : others)(names, left, right);
  });
  return element("div", "beside", pair(names, ...heads, "heads"), ...parts);
}
