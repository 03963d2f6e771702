// A slip of the hand does no harm, and loses nothing.

import assert from "node:assert/strict";
import { test } from "node:test";
import { WAIT, never, spawn } from "./model.js";
import { eventually, press, row, shows } from "./support.js";
import { open, world } from "./world.js";

/**
 * A tree whose children each wait to run a command.
 * @param {string} id
 * @param {string[]} commands
 */
async function startAsking(id, commands) {
  const tasks = commands.map((_, n) => `Ask ${id} ${n}`);
  await world.start(id, {
    [`Have ${id} ask`]: [{ calls: [...tasks.map((task, n) => spawn(`c${n}`, task)), WAIT] }],
    ...Object.fromEntries(
      tasks.map((task, n) => [task, [{ calls: [["shell", { command: commands[n] }]] }]]),
    ),
  });
  await world.api(`jobs/${id}?wait_seconds=45`);
}

test("a click that lands on a call which has just appeared approves nothing", async (t) => {
  await startAsking("swap", ["echo first", "echo second"]);
  const page = await open(t, "#/trees/swap?session=swap.c0");
  await page.getByRole("button", { name: "Approve" }).click({ trial: true });
  /** @type {string[]} */
  const posts = [];
  page.on("request", (request) => request.url().endsWith("/approve") && posts.push(request.url()));
  await page.evaluate(() => {
    const click = () => {
      if (!document.querySelector(".exact")?.textContent.includes("second")) return;
      document.querySelector(".approval .primary")?.dispatchEvent(new MouseEvent("click"));
      watcher.disconnect();
    };
    const watcher = new MutationObserver(click);
    watcher.observe(document.body, { childList: true, subtree: true });
  });
  await world.api("sessions/swap.c0/deny", {});
  await shows(page.locator(".exact"), /second/);
  await press(page, "Deny");
  await shows(row(page, "swap"), /completed/);
  assert.deepEqual(posts, []);
});

test("the end of a long command is above the button that approves it", async (t) => {
  await startAsking("tall", [`true${"\n".repeat(200)}rm -r the-end`]);
  const page = await open(t, "#/trees/tall");
  await shows(page.locator(".exact"), /the-end/);
  assert.ok(await page.locator(".exact").evaluate((box) => box.scrollHeight <= box.clientHeight));
  await press(page, "Deny");
});

test("signing out reaches other tabs and forgets what was unsent", async (t) => {
  await world.start("private", { "Keep it private": [] });
  const page = await open(t, "#/trees/private");
  await page.getByLabel("Message").fill("A secret");
  const other = await page.context().newPage();
  await other.goto(page.url());
  await press(other, "Sign out");
  await page.bringToFront();
  await page.getByLabel("Token").fill(world.token);
  await press(page, "Sign in");
  assert.equal(await page.getByLabel("Message").inputValue(), "");
});

test("a stale link leaves a good token alone", async (t) => {
  const page = await open(t, "#token=stale");
  await shows(page.getByLabel("Agent"), /supervisor/);
  assert.equal(await page.evaluate(() => localStorage.getItem("homing.token")), world.token);
});

test("the task form keeps every field, and a dialog goes with its page", async (t) => {
  await world.start("detour", { "Take a detour": [{ until: never }] });
  t.after(() => world.api("sessions/detour/cancel", {}));
  const page = await open(t, "#/new");
  const fields = [
    page.getByLabel("Agent"),
    ...["Model", "Name"].map((name) => page.getByRole("textbox", { name })),
  ];
  await fields[0]?.selectOption("worker");
  await fields[1]?.fill("mock/other");
  await fields[2]?.fill("my-name");
  await page.getByRole("link", { name: "Take a detour" }).click();
  await press(page, "Cancel");
  await page.getByRole("dialog").waitFor();
  await page.goBack();
  await page.getByRole("dialog").waitFor({ state: "detached" });
  const values = await Promise.all(fields.map((field) => field.inputValue()));
  assert.deepEqual(values, ["worker", "mock/other", "my-name"]);
});

test("a phone decides a call on its session's screen", async (t) => {
  await startAsking("pocket", ["echo one", "echo two"]);
  const size = { width: 360, height: 740 };
  const page = await open(t, "#/trees/pocket?session=pocket.c1", {
    viewport: size,
    isMobile: true,
  });
  await shows(page.locator(".session .exact"), /echo two/);
  await press(page, "Approve");
  await shows(page.locator(".session .standing"), /completed/);
  await press(page, "Deny");
});

test("a key leads to the calls, a reason outlasts a look at another, and the next call gets the focus", async (t) => {
  await startAsking("typed", ["echo one", "echo two"]);
  const page = await open(t, "#/trees/typed");
  await page.getByRole("button", { name: "Approve" }).waitFor();
  await page.keyboard.press("c");
  const hasFocus = () =>
    eventually(async () => assert.equal(await page.locator(".approval h2:focus").count(), 1));
  await hasFocus();
  await page.getByLabel("Reason").fill("not\nthis");
  await press(page, "Next call");
  assert.equal(await page.getByLabel("Reason").inputValue(), "");
  await press(page, "Deny");
  await hasFocus();
  assert.equal(await page.getByLabel("Reason").inputValue(), "not\nthis");
  await press(page, "Deny");

  await world.start("serial", {
    "Ask in turn": ["sleep 0.3", "echo next"].map((command) => ({
      calls: [["shell", { command }]],
    })),
  });
  await page.getByRole("link", { name: "Ask in turn" }).click();
  await shows(page.locator(".approval"), /serial asks/);
  await press(page, "Approve");
  await shows(page.locator(".exact"), /next/);
  await hasFocus();
  await press(page, "Deny");
});
