const PAGE = 100;
const root = document.getElementById("agentbench");
// pytest-html has no hook for the top of its page.
document.body.prepend(root);
const [form, body, more] = ["form", "form ~ table > tbody", ".more"].map((selector) => root.querySelector(selector));
const fields = form.elements;
const index = JSON.parse(root.querySelector(".index").textContent);
form.addEventListener("submit", (event) => event.preventDefault());

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

async function evidence(place) {
  if (!place) return element("p", "note", "Left out for size. To read it, use agentbench show.");
  const packed = atob(root.querySelectorAll(".chunk")[place[0]].textContent);
  const bytes = Uint8Array.from(packed, (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  // The one place that takes markup. It comes from a template that escapes all that it is given.
  return Object.assign(element("div", ""), { innerHTML: (await new Response(stream).json())[place[1]] });
}

// Fills the table with the rows that match, a page at a time.
function show(matching, total, draw) {
  let drawn = 0;
  more.onclick = () => {
    body.append(...matching.slice(drawn, (drawn += PAGE)).map(draw));
    more.hidden = drawn >= matching.length;
  };
  fields.shown.textContent = `${matching.length.toLocaleString("en")} of ${total.toLocaleString("en")}`;
  body.replaceChildren();
  more.onclick();
}

