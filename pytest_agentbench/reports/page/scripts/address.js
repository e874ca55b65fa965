// Keeps what is shown in the address, after its "#", so that a link leads to it and Back works.

const readAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
let drawPage;
let typingIn = null;

// Goes to a state. What is typed into one field makes a single entry in the history.
function go(state, field = null) {
  const parts = Object.entries(state).filter(([, value]) => value);
  const hash = `#${new URLSearchParams(parts).toString().replaceAll("%2F", "/")}`;
  if (hash !== (location.hash || "#")) {
    History.prototype[field && field === typingIn ? "replaceState" : "pushState"].call(history, null, "", hash);
  }
  typingIn = field;
  return drawPage(readAddress());
}

const amend = (changes, field) => go({ ...readAddress(), ...changes }, field);

// Brings the open task into view, or else the table.
function reveal() {
  const open = body.querySelector(".open");
  (open?.querySelector("button") ?? table).focus({ preventScroll: true });
  (open ?? form).scrollIntoView();
}

// Calls `draw` with the state, now and whenever it changes. Each field of the form is a part of the state.
async function followAddress(draw) {
  const controls = all(form, "input, select");
  drawPage = (state) => {
    for (const control of controls) {
      const value = state[control.name] ?? "";
      if (control.type === "checkbox") control.checked = Boolean(value);
      else if (control.value !== value) control.value = value;
    }
    return draw(state);
  };
  table.tabIndex = -1;
  form.onsubmit = (event) => event.preventDefault();
  form.onreset = (event) => {
    event.preventDefault();
    go({ sort: readAddress().sort });
  };
  form.oninput = ({ target }) => {
    const { name, value, type, checked } = target;
    const filters = Object.entries(readAddress()).filter(([key]) => key === "sort" || controls.some((each) => each.name === key));
    go({ ...Object.fromEntries(filters), [name]: type === "checkbox" && !checked ? "" : value }, type === "search" ? name : null);
  };
  root.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(Object.fromEntries(new URLSearchParams(link.hash.slice(1)))).then(reveal);
  });
  addEventListener("popstate", async () => {
    typingIn = null;
    const state = readAddress();
    await drawPage(state);
    if (state.task) reveal();
  });
  await drawPage(readAddress());
  if (location.hash) reveal();
}
