import { couldBeToken, hasToken, isRefused, server, setToken } from "./api.js";
import { fill, h, write } from "./dom.js";
import { stopClocks } from "./format.js";
import { signInForm, startForm } from "./forms.js";
import { treeList } from "./list.js";
import { within } from "./pace.js";
import { current, takeToken } from "./route.js";
import { treePage } from "./tree.js";

const app = document.getElementById("app") ?? document.body;
const offline = document.getElementById("offline") ?? h("p");

/** Ends whatever is on screen. */
let screen = new AbortController();
/** @type {(() => void) | undefined} Shows the current address, while signed in. */
let navigate;

function clear() {
  screen.abort();
  screen = new AbortController();
  navigate = undefined;
  return screen.signal;
}

/** @param {string} problem */
function signOut(problem) {
  clear();
  setToken("");
  document.title = "Homing";
  app.dataset.pane = "token";
  fill(
    app,
    signInForm(problem, (token) => void signIn(token)),
  );
  app.querySelector("input")?.focus();
}

/** @param {string} token */
async function signIn(token) {
  // An old link must not cost the token that works.
  if (hasToken() && (!couldBeToken(token) || (await isRefused(token)))) return open();
  if (!couldBeToken(token)) return signOut("A token has only ASCII characters, and no space.");
  setToken(token);
  open();
}

function open() {
  const signal = clear();
  const list = treeList(signal, () => server.dispatchEvent(new Event("signout")));
  const start = startForm(signal, list.refresh);
  const main = h("main");
  fill(app, list.element, main);
  /** @type {{ tree: string, life: AbortController, update: () => void } | undefined} */
  let page;
  navigate = () => {
    const { tree, pane } = current();
    app.dataset.pane = pane;
    if (page?.tree !== tree) {
      page?.life.abort();
      const life = within(signal);
      const { element, update } = tree ? treePage(tree, life.signal, list.refresh) : start;
      page = { tree, life, update };
      fill(main, element);
    }
    page.update();
    list.update();
  };
  navigate();
}

function onAddress() {
  const token = takeToken();
  if (token) void signIn(token);
  else if (navigate) navigate();
  else if (hasToken()) open();
  else signOut("");
}

server.addEventListener("unauthorized", () => signOut("The server does not accept that token."));
server.addEventListener("signout", () => signOut(""));
server.addEventListener("offline", () => {
  stopClocks(true);
  write(offline, "The server is not answering. Reconnecting…");
});
server.addEventListener("online", () => {
  stopClocks(false);
  write(offline, "");
});
addEventListener("hashchange", onAddress);
onAddress();
