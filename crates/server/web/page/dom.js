// Building elements. A string only ever becomes a text node, which is what keeps agents' text inert.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

/**
 * Sets attributes that differ. `false`, `null` and `undefined` remove one.
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 */
export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    const text = value === true ? "" : String(value);
    if (value === false || value === null || value === undefined) element.removeAttribute(name);
    else if (element.getAttribute(name) !== text) element.setAttribute(name, text);
  }
  return element;
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(
    ...children.filter((child) => typeof child === "string" || child instanceof Node),
  );
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes | string} attributes A string is the class.
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const named = typeof attributes === "string" ? { class: attributes } : attributes;
  return fill(set(document.createElement(tag), named), ...children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  return fill(
    set(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes),
    ...children,
  );
}

/**
 * Leaves equal text alone, so that a selection in it survives an update.
 * @param {Element} element
 * @param {string} text
 */
export function write(element, text) {
  const { firstChild, lastChild } = element;
  if (element.textContent === text) return;
  if (text && firstChild instanceof Text && firstChild === lastChild) firstChild.data = text;
  else element.textContent = text;
}

/**
 * Makes `children` the element's children. One that stays in order is not moved, so it keeps the focus.
 * @param {Element} element
 * @param {Element[]} children
 */
export function arrange(element, children) {
  const wanted = new Set(children);
  for (const child of [...element.children]) if (!wanted.has(child)) child.remove();
  children.forEach((child, index) => {
    const there = element.children[index] ?? null;
    if (there !== child) element.insertBefore(child, there);
  });
}

/**
 * @param {Attributes | string} attributes
 * @param {Child} label
 * @param {(event: MouseEvent) => unknown} act
 */
export function button(attributes, label, act) {
  const element = set(h("button", attributes, label), { type: "button" });
  element.addEventListener("click", act);
  return element;
}

/**
 * Tells a screen reader.
 * @param {string} text
 */
export function announce(text) {
  document.getElementById("announcer")?.replaceChildren(text);
}

/** A command that takes longer than this says that it is under way. */
const PROMPT_MS = 500;

/** A place for how a command is going, and a way to run one at a time. */
export function attempts() {
  const alert = h("p", { class: "problem", role: "alert" });
  let busy = false;
  /** @param {() => Promise<unknown>} command */
  async function attempt(
    command,
    meanwhile = "Waiting for the server. This takes effect once it answers.",
  ) {
    if (busy) return;
    busy = true;
    write(alert, "");
    const slow = setTimeout(() => write(set(alert, { "data-busy": true }), meanwhile), PROMPT_MS);
    try {
      await command();
      write(alert, "");
    } catch (error) {
      write(alert, error instanceof Error ? error.message : String(error));
    } finally {
      clearTimeout(slow);
      set(alert, { "data-busy": false });
      busy = false;
    }
  }
  return { alert, attempt };
}

/**
 * Calls `submit` when the form is submitted, also by Ctrl+Enter or ⌘+Enter.
 * @param {HTMLFormElement} form
 * @param {() => unknown} submit
 */
export function onSubmit(form, submit) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    submit();
  });
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    form.requestSubmit();
  });
  return form;
}
