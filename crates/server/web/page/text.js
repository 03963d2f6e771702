// Showing what agents wrote.

import { announce, button, h, write } from "./dom.js";
import { count, isRecord, tryParse, uncoloured } from "./format.js";
import { markdown } from "./markdown.js";

const FOLD_CHARS = 1200;
const FOLD_LINES = 14;
/** What stays in sight at the end of a folded text, where a traceback has its cause. */
const TAIL_CHARS = 400;
const TAIL_LINES = 3;
/** A longer answer is folded, and plain. */
const MARKDOWN_CHARS = 50_000;

/** Characters that draw nothing, pass for a space or reorder their neighbours. */
const UNSEEN = /((?![\n\t ])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}])/u;

/**
 * A text, folded if it is long.
 * @param {string} written
 * @param {"prose" | "code"} face
 */
export function passage(written, face = "prose") {
  const text = uncoloured(written);
  const head = text.slice(0, FOLD_CHARS).split("\n", FOLD_LINES).join("\n");
  const tail = text.trimEnd().slice(-TAIL_CHARS).split("\n").slice(-TAIL_LINES).join("\n");
  if (text.length - head.length - tail.length < 80) return h("div", face, text);
  const body = h("div", { class: face, tabindex: -1 }, `${head}\n…\n${tail}`);
  const more = button("link", `Show all ${count(text.length, "character")}`, () => {
    body.textContent = text;
    body.focus({ preventScroll: true });
    more.remove();
  });
  return h("div", {}, body, more);
}

/** @param {string} text */
export function copyButton(text) {
  const element = button("link copy", "Copy", async () => {
    // The clipboard needs https or localhost.
    const said = await Promise.resolve()
      .then(() => navigator.clipboard.writeText(text))
      .then(
        () => "Copied",
        () => "Select the text to copy it",
      );
    write(element, said);
    announce(said);
  });
  element.addEventListener("blur", () => write(element, "Copy"));
  return element;
}

/**
 * What an agent said: a report as indented JSON, and anything else as Markdown. It emits `grow`
 * just before it changes size.
 * @param {string} text
 */
export function answer(text) {
  const value = /^\s*[[{]/.test(text) ? tryParse(text) : text;
  const plain = value === text ? passage(text) : passage(JSON.stringify(value, null, 2), "code");
  if (value === text && text.length <= MARKDOWN_CHARS)
    void markdown(uncoloured(text)).then((rendered) => {
      if (!rendered) return;
      plain.dispatchEvent(new Event("grow", { bubbles: true }));
      plain.replaceWith(rendered);
    });
  return h(
    "div",
    { class: "answer", "data-opening": text.trim().slice(0, 40) },
    plain,
    copyButton(text),
  );
}

/**
 * All of a text, with each unseen character spelled out.
 * @param {string} text
 */
export function spelled(text) {
  const element = h("span");
  text.split(UNSEEN).forEach((part, index) => {
    const code = () => (part.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0");
    element.append(index % 2 ? h("mark", {}, `U+${code()}`) : part);
  });
  return element;
}

/**
 * A call's arguments, by name. `exact` is for a decision: it folds nothing and hides no character.
 * @param {unknown} value
 * @param {{ exact: boolean }} options
 */
export function argumentList(value, { exact }) {
  /** @param {unknown} part */
  const show = (part) => {
    const text = typeof part === "string" && part ? part : JSON.stringify(part, null, 2);
    const shown = exact ? h("div", "code", spelled(text)) : passage(text, "code");
    shown.classList.toggle("literal", text !== part);
    return shown;
  };
  if (!isRecord(value) || !Object.keys(value).length) return show(value);
  const list = h("dl", "arguments");
  for (const [name, part] of Object.entries(value))
    list.append(h("dt", {}, spelled(name)), h("dd", {}, show(part)));
  return list;
}
