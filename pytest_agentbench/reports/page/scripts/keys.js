// The keyboard's shortcuts. Everything that they do can also be reached with Tab.

addEventListener("keydown", async (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input:not([type=checkbox]), select, textarea")) return;
  const open = body.querySelector(".open");
  if (event.key === "/") {
    event.preventDefault();
    (body.querySelector(".conversation[open] .find") ?? fields.search).focus();
  } else if (event.key === "Escape" && open) {
    await amend(CLOSED);
    open.querySelector("button").focus();
  } else if (event.key === "j" || event.key === "k") {
    const at = listed.findIndex((row) => isNamed(row, readAddress()));
    const next = listed[at + (event.key === "j" ? 1 : -1)];
    if (next) amend({ ...CLOSED, ...nameOf(next, index.tasks) }).then(reveal);
  }
});
