// The page's fixed elements, and how to make further ones.

const root = document.getElementById("agentbench");
const [form, table, more] = ["form", "table.tasks", ".more"].map((selector) => root.querySelector(selector));
const body = table.tBodies[0];
const fields = form.elements;
const index = JSON.parse(root.querySelector(".index").textContent);

// A child that is a string stays text, and one that is null or undefined is left out.
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children.filter((child) => child != null));
  return made;
}

const all = (parent, selector) => [...parent.querySelectorAll(selector)];
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const percent = (score) => `${Number((100 * score).toFixed(1))}%`;
const tag = (className, text) => Object.assign(element("span", `tag ${className}`, text), { title: meaning(text) });
const meaning = (word) => index.meanings[word] ?? "";
