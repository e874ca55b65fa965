// Unpacks the evidence of an attempt, which packing.py has compressed.

async function unpacked(place) {
  if (!place) return element("div", "", element("p", "facts", "Left out for size. To read it, use agentbench show."));
  const packed = atob(root.querySelectorAll(".chunk")[place[0]].textContent);
  const bytes = Uint8Array.from(packed, (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  // The one place that takes markup. It comes from a template that escapes all that it is given.
  return Object.assign(element("div", ""), { innerHTML: (await new Response(stream).json())[place[1]] });
}

// Says how an attempt ended.
function outcome({ status, score, cause, reason }) {
  const grade = score > 0 && score < 1 ? ` ${percent(score)}` : "";
  const why = element("small", "", cause ? `${cause}: ${meaning(cause)}`.replace(/: $/, "") : meaning(status));
  return element("div", "outcome", element("p", "", tag(`is-${status}`, status), grade, " ", why), reason && element("p", "reason", reason));
}

async function alone(attempt) {
  const shown = await unpacked(attempt.place);
  shown.querySelector(".spare")?.remove();
  all(shown, ".conversation").forEach(searchable);
  shown.prepend(outcome(attempt));
  return shown;
}
