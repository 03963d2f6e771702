// Markdown. The server parses it, and only these elements are ever made of it: no HTML, no image.

/** @import { Piece } from "./types.js" */
import { ask } from "./api.js";
import { h } from "./dom.js";

const TAGS = /** @type {const} */ ([
  "blockquote",
  "code",
  "del",
  "em",
  "h3",
  "hr",
  "li",
  "p",
  "pre",
  "strong",
  "table",
  "td",
  "thead",
  "tr",
  "ul",
]);

/** Deeper elements are left out, and their text is kept. */
const MAX_DEPTH = 24;

/** A text with none of these reads the same either way. */
const MARKS = /[`*_|]|\]\(|~~|^\s*(#|>|[-+] |\d+[.)] )/m;

/**
 * The address is always in sight, since an agent chooses the words.
 * @param {string} address
 */
function link(address) {
  if (!/^https?:\/\//i.test(address)) return h("span", { "data-address": address });
  return h("a", { href: address, "data-address": address, rel: "noreferrer", target: "_blank" });
}

/**
 * @param {Exclude<Piece, "end" | { text: string }>} piece
 * @param {HTMLElement} parent
 */
function elementFor(piece, parent) {
  if ("link" in piece) return link(piece.link);
  if ("numbered" in piece) return h("ol", { start: piece.numbered });
  const tag = TAGS.find((tag) => tag === piece.start) ?? "p";
  if (tag === "td" && parent.matches("thead tr")) return h("th");
  // What scrolls sideways must be within reach of the keyboard.
  return h(tag, { tabindex: (tag === "pre" || tag === "table") && 0 });
}

/** @param {Piece[]} pieces */
function build(pieces) {
  const top = h("div", "prose markdown");
  /** @type {HTMLElement[]} */
  const open = [];
  for (const piece of pieces) {
    const parent = open.at(-1) ?? top;
    if (piece === "end") open.pop();
    else if ("text" in piece) parent.append(piece.text);
    else if (open.length >= MAX_DEPTH) open.push(parent);
    else {
      const element = parent.appendChild(elementFor(piece, parent));
      open.push(element.matches("thead") ? element.appendChild(h("tr")) : element);
    }
  }
  return top;
}

/**
 * The text as elements, or nothing if it is plain or the server cannot say.
 * @param {string} text
 */
export async function markdown(text) {
  if (!MARKS.test(text)) return null;
  return ask("markdown", "review/markdown", { text }).then(build, () => null);
}
