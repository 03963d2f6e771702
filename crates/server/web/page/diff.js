// Unified diffs.

import { button, h } from "./dom.js";
import { count } from "./format.js";
import { spelled } from "./text.js";

/** Lines that are drawn at once, where no decision rests on the rest. */
const PAGE = 1500;

/** @param {string} line */
function kindOf(line) {
  if (/^(\+\+\+|---) (a\/|b\/|"|\/dev\/null)/.test(line)) return "file";
  return { "+": "added", "-": "removed", "@": "hunk", " ": "same" }[line.charAt(0)] ?? "file";
}

/**
 * `exact` is for a decision: it folds nothing and hides no character.
 * @param {string} patch
 * @param {{ exact: boolean }} options
 */
export function diffView(patch, { exact }) {
  const lines = patch.replace(/\n$/, "").split("\n");
  const body = h("div", "code diff");
  const more = button("link", "", draw);
  function draw() {
    for (const line of lines.splice(0, exact ? lines.length : PAGE))
      body.append(h("div", kindOf(line), exact ? spelled(line) : line));
    more.hidden = !lines.length;
    more.textContent = `Show more (${count(lines.length, "line")})`;
  }
  draw();
  return h("div", {}, body, more);
}

/**
 * The lines in which two texts differ, with two lines around them.
 * @param {string} before
 * @param {string} after
 */
export function hunkOf(before, after) {
  const [old, fresh] = [before.split("\n"), after.split("\n")];
  const most = Math.min(old.length, fresh.length);
  let [start, end] = [0, 0];
  while (start < most && old[start] === fresh[start]) start++;
  while (start + end < most && old.at(-1 - end) === fresh.at(-1 - end)) end++;
  return [
    ...old.slice(Math.max(0, start - 2), start).map((line) => ` ${line}`),
    ...old.slice(start, old.length - end).map((line) => `-${line}`),
    ...fresh.slice(start, fresh.length - end).map((line) => `+${line}`),
    ...old
      .slice(old.length - end)
      .slice(0, 2)
      .map((line) => ` ${line}`),
  ].join("\n");
}
