// Finds what two sequences have in common.

const MOST_CELLS = 4_000_000;

// Returns the pairs of places of a longest common subsequence. If that would take too long, only the ends are matched.
function common(old, now) {
  const shortest = Math.min(old.length, now.length);
  let [head, tail] = [0, 0];
  while (head < shortest && old[head] === now[head]) head++;
  while (head + tail < shortest && old.at(-1 - tail) === now.at(-1 - tail)) tail++;
  const [rows, columns] = [old.length - head - tail, now.length - head - tail];
  const pairs = Array.from({ length: head }, (_, at) => [at, at]);
  if (rows * columns <= MOST_CELLS) {
    const lengths = Array.from({ length: rows + 1 }, () => new Uint16Array(columns + 1));
    const same = (i, j) => old[head + i] === now[head + j];
    for (let i = rows - 1; i >= 0; i--) {
      for (let j = columns - 1; j >= 0; j--) {
        lengths[i][j] = same(i, j) ? lengths[i + 1][j + 1] + 1 : Math.max(lengths[i + 1][j], lengths[i][j + 1]);
      }
    }
    for (let i = 0, j = 0; i < rows && j < columns; ) {
      if (same(i, j)) pairs.push([head + i++, head + j++]);
      else if (lengths[i + 1][j] >= lengths[i][j + 1]) i++;
      else j++;
    }
  }
  for (let back = tail; back > 0; back--) pairs.push([old.length - back, now.length - back]);
  return pairs;
}

// Sets two lists of elements in rows of [old, now, same]. A side that has nothing in a row is undefined.
function aligned(old, now, key) {
  const rows = [];
  let [i, j] = [0, 0];
  for (const [nextI, nextJ] of [...common(old.map(key), now.map(key)), [old.length, now.length]]) {
    while (i < nextI || j < nextJ) rows.push([i < nextI ? old[i++] : undefined, j < nextJ ? now[j++] : undefined, false]);
    if (i < old.length) rows.push([old[i++], now[j++], true]);
  }
  return rows;
}

// Marks the words in which two elements differ, if they are alike enough for that to help.
function markWords(old, now) {
  const sides = [old, now].map((each) => [...each.textContent.matchAll(/[\p{L}\p{N}_]+|\S/gu)]);
  const pairs = common(...sides.map((words) => words.map((word) => word[0])));
  if (2 * pairs.length < Math.max(sides[0].length, sides[1].length)) return;
  sides.forEach((words, side) => {
    const kept = new Set(pairs.map((pair) => pair[side]));
    const ranges = [];
    words.forEach((word, at) => {
      if (kept.has(at)) return;
      if (!at || kept.has(at - 1)) ranges.push([word.index]);
      ranges.at(-1)[1] = word.index + word[0].length;
    });
    mark(side ? now : old, ranges, "word");
  });
}
