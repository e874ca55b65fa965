// Marks stretches of an element's text, whatever markup is already in it.

// `ranges` are rising pairs of a start and an end in the element's textContent.
function mark(parent, ranges, className) {
  const walker = document.createTreeWalker(parent, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  let offset = 0;
  for (const node of nodes) {
    const [text, start] = [node.data, offset];
    offset += text.length;
    const pieces = [];
    let done = 0;
    for (const [from, to] of ranges.filter(([from, to]) => from < offset && to > start)) {
      const [first, last] = [Math.max(from - start, 0), Math.min(to - start, text.length)];
      pieces.push(text.slice(done, first), element("mark", className, text.slice(first, last)));
      done = last;
    }
    if (pieces.length) node.replaceWith(...pieces, text.slice(done));
  }
}

function unmark(parent, className) {
  for (const each of all(parent, `mark.${className}`)) each.replaceWith(...each.childNodes);
  parent.normalize();
}
