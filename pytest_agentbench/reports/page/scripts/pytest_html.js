// Lives with the page that pytest-html puts around ours.

// It has no hook for the top of its page, or for its head.
document.body.prepend(root);
document.head.append(Object.assign(element("meta", ""), { name: "viewport", content: "width=device-width, initial-scale=1" }));

// In a box of its own, its long table is not laid out until the reader comes near it.
document.addEventListener("readystatechange", () => {
  const results = document.getElementById("results-table");
  const box = element("div", "pytest-results");
  results?.replaceWith(box);
  if (results) box.append(results);
}, { once: true });

// It adds an entry to the history as it loads, which Back would stop at, and unescapes our part of the address.
history.pushState = (state, title, url) => history.replaceState(state, title, url.split("#")[0] + location.hash);
