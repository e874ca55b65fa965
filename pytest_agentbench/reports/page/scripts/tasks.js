// The tasks of index.py, and how they are filtered and sorted.

const { tasks } = index;
for (const task of tasks) for (const name of ["groups", "answers", "baseline"]) task[name] ??= [];
const repeated = tasks.some((task) => task.attempts.length > 1);
const natural = new Intl.Collator("en", { numeric: true }).compare;

// For each filter, the values that an attempt at a task has.
const FILTERS = {
  benchmark: (task) => [task.benchmark],
  status: (task, attempt) => [attempt.status],
  change: (task) => [task.change],
  cause: (task, attempt) => [attempt.cause],
  exception: (task, attempt) => [attempt.exception],
  flag: (task, attempt) => attempt.flags ?? [],
  answer: (task) => task.answers,
  group: (task) => task.groups,
};

function matchingAttempts(task, state) {
  const wanted = (state.search ?? "").trim().toLowerCase();
  const chosen = Object.keys(FILTERS).filter((name) => state[name]);
  return task.attempts.filter(
    (attempt) =>
      chosen.every((name) => FILTERS[name](task, attempt).includes(state[name])) &&
      (!wanted || `${task.id}\n${attempt.reason ?? ""}`.toLowerCase().includes(wanted)),
  );
}

// The attempt with the highest `seconds` or `cost`.
const highest = (attempts, key) => attempts.reduce((best, each) => ((each[key] ?? -1) > (best[key] ?? -1) ? each : best));

// The attempt that a task stands for and opens to: one that the reader has filtered or sorted for.
function leadingAttempt(task, state) {
  const matching = matchingAttempts(task, state);
  const key = state.sort?.replace("-", "");
  if (key === "seconds" || key === "cost") return highest(matching, key);
  return matching.find((attempt) => attempt.number === task.telling) ?? matching[0];
}

// `state.sort` is a column's key, after a "-" if the order is falling.
function matchingTasks(state) {
  const matching = tasks.filter((task) => matchingAttempts(task, state).length);
  if (!state.sort) return matching;
  const [sign, key] = state.sort.startsWith("-") ? [-1, state.sort.slice(1)] : [1, state.sort];
  const valueOf = (task) => (key === "task" ? task.id : key === "score" ? task.score : leadingAttempt(task, state)[key]);
  const values = new Map(matching.map((task) => [task, valueOf(task)]));
  return matching.sort((one, other) => {
    const [a, b] = [values.get(one), values.get(other)];
    if (a === undefined || b === undefined) return (a === undefined) - (b === undefined); // What is unknown comes last.
    return sign * (typeof a === "string" ? natural(a, b) : a - b);
  });
}
