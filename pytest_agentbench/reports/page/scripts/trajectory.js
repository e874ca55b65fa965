// Searches the steps of the open trajectories.

const MOST_MARKS = 200;

// Gives the part a search box. Every such box shows the same search, which is in the address.
function searchable(part) {
  const box = Object.assign(element("input", "find"), { type: "search", placeholder: "Search the steps", ariaLabel: "Search the steps" });
  const only = Object.assign(element("input", "only"), { type: "checkbox" });
  box.oninput = () => amend({ find: box.value }, "find");
  only.oninput = () => amend({ only: only.checked && "failed" });
  const failed = all(part, ".went-wrong").length;
  const label = failed ? element("label", "", only, ` Only failed commands (${failed})`) : null;
  part.querySelector("summary").after(element("div", "tools", box, label, element("output", "note")));
  return part;
}

// Keeps the steps that match, whole, and marks the matches.
function searchSteps({ find = "", only }) {
  const pattern = find.trim() && new RegExp(find.trim().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi");
  for (const part of all(body, ".conversation")) {
    const [box, check, count] = [".find", ".only", "output"].map((selector) => part.querySelector(selector));
    if (box.value !== find) box.value = find;
    if (check) check.checked = Boolean(only);
    unmark(part, "hit");
    const stepOf = (each) => `${each.closest("[data-side]")?.dataset.side} ${each.dataset.step}`;
    const turns = all(part, ".turn");
    const found = turns.filter((turn) => {
      const matches = pattern ? [...turn.lastChild.textContent.matchAll(pattern)].slice(0, MOST_MARKS) : [];
      if (matches.length) mark(turn.lastChild, matches.map((match) => [match.index, match.index + match[0].length]), "hit");
      return !pattern || matches.length;
    });
    const failed = new Set(all(part, ".went-wrong").map(stepOf));
    const kept = new Set(found.map(stepOf).filter((step) => !(only && check) || failed.has(step)));
    for (const each of all(part, "[data-step]")) each.hidden = !kept.has(stepOf(each));
    const numbered = new Set(turns.filter((turn) => turn.dataset.step > 0).map(stepOf));
    const steps = counted(numbered.size, "step") + (part.querySelector(".pair") ? " on the two sides" : "");
    count.textContent = pattern || (only && check) ? `${[...kept].filter((step) => numbered.has(step)).length} of ${steps}` : steps;
    for (const turn of pattern ? found : []) {
      const [text, hit] = [turn.lastChild, turn.querySelector(".hit")];
      text.scrollTop += hit.getBoundingClientRect().top - text.getBoundingClientRect().top - 40;
    }
  }
}
