// Signing in, and starting a task.

/** @import { Child } from "./dom.js" */
import { Problem, get, post, randomHex } from "./api.js";
import { attempts, fill, h, onSubmit, write } from "./dom.js";
import { icon } from "./icons.js";
import { paced } from "./pace.js";
import { current, go } from "./route.js";

export const brand = () => [
  h("img", { src: "page/icon.svg", alt: "", width: 22, height: 22 }),
  "Homing",
];

/**
 * @param {string} name
 * @param {Child} control
 */
const field = (name, control) => h("label", "field", h("span", {}, name), control);

/**
 * @param {string} problem
 * @param {(token: string) => void} signIn
 */
export function signInForm(problem, signIn) {
  const token = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const form = h(
    "form",
    "sheet narrow",
    h("h1", "brand", ...brand()),
    h(
      "p",
      "lede",
      "Open the address that ",
      h("code", {}, "homing serve"),
      " printed, or give its token here.",
    ),
    field("Token", token),
    h("p", { class: "problem", role: "alert" }, problem),
    h("button", "primary", "Sign in"),
  );
  return h(
    "main",
    {},
    onSubmit(form, () => signIn(token.value.trim())),
  );
}

/**
 * A name that people can read, from a task's first words.
 * @param {string} task
 */
function nameFor(task) {
  const words = task
    .slice(0, 200)
    .toLowerCase()
    .match(/[a-z0-9]{1,16}/g) ?? ["task"];
  return [...words.slice(0, 3), randomHex(3)].join("-");
}

/**
 * The same name and task would give the old tree, as if it had just run.
 * @param {string} id
 * @param {AbortSignal} signal
 */
async function refuseIfTaken(id, signal) {
  try {
    await get("job", `jobs/${id}`, signal);
  } catch (error) {
    if (error instanceof Problem && error.status === 404) return;
    throw error;
  }
  throw new Error(`There is already a tree named ${id}. Choose another name, or leave it empty.`);
}

/**
 * There is one while the user is signed in, so what was typed outlasts a look at another page.
 * @param {AbortSignal} signal
 * @param {() => void} started
 */
export function startForm(signal, started) {
  const { alert, attempt } = attempts();
  const task = h("textarea", {
    rows: 6,
    required: true,
    "aria-label": "Task",
    placeholder: "Describe the work. The agent may hand parts of it to children.",
  });
  const agent = h("select");
  const about = h("p", "hint");
  const model = h("input", {
    placeholder: "The agent’s own",
    spellcheck: "false",
    autocapitalize: "off",
  });
  const name = h("input", {
    placeholder: "From the task",
    pattern: "[a-z0-9_\\-]{1,64}",
    title: "Up to 64 of a–z, 0–9, - and _",
    spellcheck: "false",
    autocapitalize: "off",
  });
  const form = h(
    "form",
    "sheet",
    h("a", { class: "back", href: "#/" }, icon("back"), "Trees"),
    h("h1", {}, "Start a task"),
    h("p", "lede", "It goes on when you close this page, and after the server restarts."),
    task,
    h("div", "fields", field("Agent", agent), field("Model", model), field("Name", name)),
    alert,
    h("div", "spread", about, h("button", "primary", "Start")),
  );

  const describe = () => write(about, agent.selectedOptions[0]?.title ?? "");
  const loadAgents = async () => {
    const { agents } = await get("agents", "agents", signal);
    fill(
      agent,
      ...agents.map(({ name, description }) =>
        h("option", { title: description, selected: name === "supervisor" }, name),
      ),
    );
    describe();
  };
  paced(signal, loadAgents, (problem) => write(alert, problem))();
  agent.addEventListener("change", describe);

  onSubmit(form, () =>
    attempt(async () => {
      if (name.value) await refuseIfTaken(name.value, signal);
      const id = name.value || nameFor(task.value);
      await post("jobs", {
        id,
        task: task.value,
        agent: agent.value || undefined,
        model: model.value.trim() || undefined,
        background: true,
      });
      task.value = name.value = "";
      started();
      if (form.isConnected) go({ tree: id });
    }),
  );

  function update() {
    document.title = "Homing";
    if (current().pane === "new") task.focus();
  }
  return { element: form, update };
}
