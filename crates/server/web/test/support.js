// The real `homing serve`, a scripted model and a headless Chromium.

/** @import { ChildProcess } from "node:child_process" */
/** @import { BrowserContextOptions, Locator, Page } from "playwright-core" */
/** @import { Turn } from "./model.js" */
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, delimiter, dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";
import { startModel } from "./model.js";

const BINARY =
  process.env.HOMING_BIN ?? join(import.meta.dirname, "../../../../target/debug/homing");
const PATIENCE_MS = 60_000;

/** @param {string} url */
const config = (url) => `
model = "mock/model"
[providers.mock]
api = "openai-chat"
base_url = "${url}"
price = { input = 3, output = 15 }
[limits]
max_sessions = 2000
`;

function findChromium() {
  const folders = (process.env.PATH ?? "").split(delimiter);
  // The headless shell opens a page several times sooner.
  const names = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"];
  const found =
    process.env.CHROMIUM ??
    names.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
  assert.ok(found, "install Chromium, or name it in CHROMIUM");
  return found;
}

/**
 * Retries `check` until it stops throwing.
 * @param {() => unknown} check
 */
export async function eventually(check) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(30)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/**
 * Waits for the visible text to match, without the Copy buttons.
 * @param {Locator} locator
 * @param {RegExp} pattern
 */
export const shows = (locator, pattern) =>
  eventually(async () =>
    assert.match((await locator.innerText()).replace(/\s+(Copy\b\s*)?/g, " ").trim(), pattern),
  );

/**
 * @param {Page} page
 * @param {string} id
 */
export const row = (page, id) => page.locator(`[role="row"][data-id="${id}"]`);

/**
 * @param {Page} page
 * @param {string} name
 */
export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

export async function startWorld() {
  const home = mkdtempSync(join(tmpdir(), "homing-web-"));
  const workspace = join(home, "workspace");
  const model = await startModel();
  mkdirSync(workspace);
  writeFileSync(join(workspace, "homing.toml"), config(model.url));

  /**
   * @param {string} address
   * @returns {Promise<{ child: ChildProcess, url: string, token_file: string }>}
   */
  function serve(address) {
    const child = spawn(BINARY, ["-C", workspace, "--json", "serve", "--listen", address], {
      env: { HOME: home, PATH: process.env.PATH },
    });
    let log = "";
    child.stderr.on("data", (chunk) => (log = log.slice(-4000) + chunk));
    process.on("exit", () => child.kill("SIGKILL"));
    child.on("exit", (code, signal) => {
      // Otherwise every later test fails with a refused connection, and none gives the cause.
      if (signal !== "SIGKILL") console.error(`homing serve ended with ${signal ?? code}: ${log}`);
    });
    return new Promise((resolve, reject) => {
      createInterface(child.stdout).once("line", (line) => resolve({ child, ...JSON.parse(line) }));
      child.on("error", reject).on("exit", () => reject(new Error(`homing serve ended: ${log}`)));
    });
  }

  const first = await serve("127.0.0.1:0");
  const token = readFileSync(first.token_file, "utf8").trim();
  const link = new URL(`${first.url}/#token=${token}`);
  let { child } = first;
  const browser = await chromium.launch({
    executablePath: findChromium(),
    args: ["--disable-gpu", "--disable-quic"],
  });

  /**
   * @param {string} path
   * @param {object} [body]
   */
  async function api(path, body) {
    const headers = {
      authorization: `Bearer ${token}`,
      "content-type": "application/json",
      connection: "close",
    };
    const response = await fetch(`${link.origin}/v1/${path}`, {
      method: body ? "POST" : "GET",
      headers,
      body: JSON.stringify(body),
    });
    assert.ok(response.ok, await response.clone().text());
    return response.json();
  }

  async function kill() {
    if (child.kill("SIGKILL")) await once(child, "exit");
  }

  return {
    workspace,
    token,
    api,
    kill,
    link,

    /**
     * @param {string} name
     * @param {string} text
     */
    write(name, text = "") {
      mkdirSync(dirname(join(workspace, name)), { recursive: true });
      writeFileSync(join(workspace, name), text);
    },

    /** @param {NodeJS.Signals} name */
    signal: (name) => child.kill(name),

    /**
     * Runs a shell command in the workspace, with `homing` at hand.
     * @param {string} script
     */
    shell: (script) =>
      execFileSync("sh", ["-c", `homing() { "$BINARY" "$@"; }; ${script}`], {
        cwd: workspace,
        env: { HOME: home, PATH: process.env.PATH, BINARY },
        encoding: "utf8",
        stdio: "pipe",
      }),

    async restart() {
      ({ child } = await serve(link.host));
    },

    /**
     * Starts a tree for the first task.
     * @param {string} id
     * @param {Record<string, Turn[]>} scripts
     * @param {object} [fields]
     */
    async start(id, scripts, fields) {
      for (const [task, turns] of Object.entries(scripts)) model.scripts.set(task, turns);
      await api("jobs", { id, task: Object.keys(scripts)[0], background: true, ...fields });
    },

    /**
     * Opens a page in a browser of its own. `faults` gathers exceptions, breaches of the policy and requests to other origins.
     * @param {string} hash
     * @param {BrowserContextOptions} options
     */
    async open(hash, options = {}) {
      const storageState = {
        cookies: [],
        origins: [{ origin: link.origin, localStorage: [{ name: "homing.token", value: token }] }],
      };
      const context = await browser.newContext({
        viewport: { width: 1440, height: 900 },
        storageState,
        ...options,
      });
      context.setDefaultTimeout(PATIENCE_MS);
      if (process.env.HOMING_PAGE_FROM_DISK) {
        await context.route(
          ({ pathname }) => !/^\/(v1|review)\//.test(pathname),
          (route) => {
            const name = basename(new URL(route.request().url()).pathname) || "index.html";
            return route.fulfill({ path: join(import.meta.dirname, "../page", name) });
          },
        );
      }
      const page = await context.newPage();
      /** @type {string[]} */
      const faults = [];
      page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
      page.on(
        "console",
        (message) => /Security Policy|Trusted/.test(message.text()) && faults.push(message.text()),
      );
      page.on(
        "request",
        (request) => request.url().startsWith(link.origin) || faults.push(request.url()),
      );
      await page.goto(`${link.origin}/${hash}`);
      return { page, faults };
    },

    async stop() {
      await Promise.all([browser.close(), kill()]);
      model.stop();
      rmSync(home, { recursive: true, force: true });
    },
  };
}
