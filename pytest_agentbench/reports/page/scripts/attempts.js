// What an open task shows: its attempts to choose from, and one of them, alone or beside another.

function flagTags(attempts) {
  const failed = attempts.reduce((sum, attempt) => sum + (attempt.failedCommands ?? 0), 0);
  return [...new Set(attempts.flatMap((attempt) => attempt.flags ?? []))].map((flag) => {
    const made = tag("flag", flag);
    if (flag === "failed commands") made.textContent = counted(failed, "failed command");
    return made;
  });
}

function attemptButtons(task, shown) {
  const buttons = task.attempts.map((attempt) => {
    const flags = flagTags([attempt]).filter((each) => each.textContent !== "unstable");
    const facts = element("small", "", [attempt.time, attempt.price].filter(Boolean).join(" · "));
    const button = element("button", "", `Attempt ${attempt.number}`, tag(`is-${attempt.status}`, attempt.status), facts, ...flags);
    button.ariaPressed = attempt === shown;
    button.dataset.control = `attempt ${attempt.number}`;
    button.onclick = () => amend({ attempt: attempt.number });
    return button;
  });
  return element("div", "attempts", ...buttons);
}

// The attempts that `shown` can be set beside, by their names in the address.
function counterparts(task, shown) {
  const earlier = task.baseline.map((attempt) => {
    const name = task.baseline.length > 1 ? `Baseline, attempt ${attempt.number}` : "Baseline";
    return [`baseline-${attempt.number}`, { name, attempt }];
  });
  const own = task.attempts.filter((attempt) => attempt !== shown && attempt.status !== "unrun");
  return new Map([...earlier, ...own.map((attempt) => [`attempt-${attempt.number}`, { name: `Attempt ${attempt.number}`, attempt }])]);
}

function counterpartMenu(choices, chosen) {
  const menu = element("select", "", new Option("Nothing", "nothing"));
  for (const [key, { name, attempt }] of choices) menu.add(new Option(`${name} (${attempt.status})`, key, false, key === chosen));
  menu.dataset.control = "beside";
  menu.onchange = () => amend({ beside: menu.value });
  return element("label", "compare", "Compare with ", menu);
}

async function openedTask(task, shown, state) {
  const choices = counterparts(task, shown);
  const chosen = state.beside ?? (task.change || state.answer ? `baseline-${task.tellingBaseline}` : "nothing");
  const other = choices.get(chosen);
  const several = task.attempts.length > 1;
  const name = several ? `This run, attempt ${shown.number}` : "This run";
  const tools = element("div", "tools", several ? attemptButtons(task, shown) : null, choices.size ? counterpartMenu(choices, chosen) : null);
  return element("div", "", tools, await (other ? beside([other.name, name], [other.attempt, shown]) : alone(shown)));
}
