import { button, h, set } from "./dom.js";
import { sentence } from "./format.js";

/**
 * Tabs that the arrow keys move between.
 * @template {string} Name
 * @param {string} label
 * @param {readonly Name[]} names
 * @param {HTMLElement} panel It needs an id.
 * @param {(name: Name) => void} choose
 */
export function tabs(label, names, panel, choose) {
  const buttons = names.map((name) =>
    button({ role: "tab", id: `tab-${name}`, "aria-controls": panel.id }, sentence(name), () =>
      choose(name),
    ),
  );
  const element = h("div", { class: "tabs", role: "tablist", "aria-label": label }, ...buttons);
  element.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step || event.altKey || event.metaKey) return;
    const next = buttons.at(
      (buttons.findIndex((tab) => tab === event.target) + step) % buttons.length,
    );
    next?.focus();
    next?.click();
  });
  /** @param {Name} chosen */
  function show(chosen) {
    buttons.forEach((tab, index) =>
      set(tab, {
        "aria-selected": String(names[index] === chosen),
        tabindex: names[index] === chosen ? 0 : -1,
      }),
    );
    set(panel, { role: "tabpanel", "aria-labelledby": `tab-${chosen}` });
  }
  return { element, show, buttons };
}
