// Asking before something that cannot be undone.

import { attempts, button, h } from "./dom.js";

/**
 * @param {{ title: string, text: string, no: string, yes: string }} words
 * @param {AbortSignal} signal Closes it, when what it is about leaves the screen.
 * @param {() => Promise<unknown>} act
 */
export function confirm({ title, text, no, yes }, signal, act) {
  const { alert, attempt } = attempts();
  const agree = () =>
    attempt(async () => {
      await act();
      dialog.close();
    });
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { "aria-labelledby": "dialog-title" },
    h("h2", { id: "dialog-title" }, title),
    h("p", "lede", text),
    alert,
    h(
      "div",
      "decision",
      button({ autofocus: true }, no, () => dialog.close()),
      button("danger", yes, agree),
    ),
  );
  dialog.addEventListener("close", () => dialog.remove());
  signal.addEventListener("abort", () => dialog.close());
  document.body.append(dialog);
  dialog.showModal();
}
