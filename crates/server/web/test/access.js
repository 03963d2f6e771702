/** @import { Page } from "playwright-core" */
import assert from "node:assert/strict";
import { test } from "node:test";
import axe from "axe-core";
import { WAIT, spawn } from "./model.js";
import { eventually, press, row, shows } from "./support.js";
import { open, world } from "./world.js";

const MARKUP =
  '<img src=x onerror="document.title=1"><script>document.title=1</script><a href="javascript:1">[x](y)</a>';
const WIDE = "w".repeat(3000);

/**
 * A tree with markup and an unbroken line wherever an agent can put text, and a call to decide.
 * @param {string} id
 */
async function startAwkward(id) {
  const text = MARKUP + WIDE;
  await world.start(id, {
    [`${text} ${id}`]: [
      {
        say: text,
        calls: [
          ["spawn_agent", { name: MARKUP, task: `${text}!` }],
          spawn("asker", "Ask"),
          [MARKUP, text],
          WAIT,
        ],
      },
    ],
    [`${text}!`]: [{ say: text }],
    Ask: [{ calls: [["shell", { command: text }]] }],
  });
  await world.api(`jobs/${id}?wait_seconds=45`);
}

/** @param {Page} page */
export async function assertFits(page) {
  const wide = await page.evaluate(() =>
    [...document.querySelectorAll("html, main, .trees, .tree, .session, .scroll, .grid, .exact")]
      .filter(
        (element) =>
          element.scrollWidth > element.clientWidth ||
          element.getBoundingClientRect().right > screen.width,
      )
      .map((element) => element.className || element.tagName),
  );
  assert.deepEqual(wide, [], page.url());
}

/** @param {Page} page */
export async function assertAccessible(page) {
  await page.evaluate(axe.source);
  const { violations } = /** @type {axe.AxeResults} */ (
    await page.evaluate("axe.run({ resultTypes: ['violations'] })")
  );
  assert.deepEqual(
    violations.flatMap(({ id, nodes }) =>
      nodes.map((node) => `${id}: ${node.target} ${node.failureSummary}`),
    ),
    [],
  );
}

test("agents' markup stays text in every view", async (t) => {
  await startAwkward("markup");
  const page = await open(t, "#/trees/markup");
  const places = ["h1", ".trees [aria-current]", ".rows", ".exact", ".reply .prose", ".envelope"];
  await page.locator("summary").nth(2).click();
  for (const place of [...places, "details[open] .inside"])
    await shows(page.locator(place).first(), /<img src=x onerror=/);
  const planted = page.locator(
    '#app :is(img[src="x"], script, [onerror], [href^="javascript"], [href="y"])',
  );
  assert.equal(await planted.count(), 0);
  await page.getByRole("tab", { name: "Inbox" }).click();
  await shows(page.locator('[data-kind="outcome"]'), /<script>/);
  assert.equal(await planted.count(), 0);
  assert.equal(await page.title(), "markup · needs you · Homing");
});

test("a phone shows one pane at a time and never scrolls sideways", async (t) => {
  await startAwkward("phone");
  const size = { width: 360, height: 740 };
  const page = await open(t, "#/", {
    viewport: size,
    screen: size,
    isMobile: true,
    hasTouch: true,
  });
  /**
   * @param {import("playwright-core").Locator} control
   * @param {string} shown
   */
  async function tap(control, shown) {
    await control.tap();
    await page.locator(shown).first().waitFor();
    await assertFits(page);
  }
  await tap(page.locator('.trees a[title="phone"]'), ".exact");
  await tap(page.getByRole("tab", { name: "Timeline" }), ".axis span");
  await tap(row(page, "phone"), ".reply");
  assert.ok(await page.getByRole("treegrid").isHidden());
  await tap(page.getByRole("tab", { name: "Inbox" }), ".tag");
  await tap(page.getByRole("link", { name: "Tree", exact: true }), ".grid");
  await tap(page.getByRole("link", { name: "Trees", exact: true }), ".trees li");
  await tap(page.getByRole("link", { name: "New task" }), ".sheet");
});

test("the keyboard alone moves through the tree, opens a session and sends", async (t) => {
  await world.start("keys", {
    "Use keys": [{ calls: [spawn("a", "Nest"), spawn("b", "Rest"), WAIT] }],
    Nest: [{ calls: [spawn("deep", "Rest"), WAIT] }],
  });
  const page = await open(t, "#/trees/keys");
  const grid = page.getByRole("treegrid");
  await shows(row(page, "keys"), /completed/);
  /**
   * @param {string[]} keys
   * @param {string} id
   */
  async function leadTo(keys, id) {
    for (const key of keys) await page.keyboard.press(key);
    assert.equal(await grid.getAttribute("aria-activedescendant"), `row-${id}`);
  }
  await leadTo(["/", "Tab", "End"], "keys.b");
  await leadTo(["ArrowUp"], "keys.a.deep");
  await leadTo(["ArrowLeft", "ArrowLeft", "ArrowDown"], "keys.b");
  assert.equal(await row(page, "keys.a").getAttribute("aria-expanded"), "false");
  await leadTo(["Home", "ArrowRight", "ArrowRight", "ArrowRight", "Enter"], "keys.a.deep");
  await page.getByRole("heading", { name: "deep" }).waitFor();
  for (const key of ["Tab", "Tab", "ArrowRight", "Tab", "Tab", "Tab"])
    await page.keyboard.press(key);
  await page.keyboard.type("By keyboard");
  await page.keyboard.press("Control+Enter");
  await shows(page.getByRole("group", { name: "Inbox" }), /By keyboard/);
  await eventually(async () =>
    assert.equal(await page.locator(":focus").getAttribute("aria-label"), "Message"),
  );
});

test("axe finds no fault of roles, names or contrast, in light or dark", async (t) => {
  await startAwkward("axe");
  const page = await open(t, "#/trees/axe");
  await page.locator(".reply").waitFor();
  await assertAccessible(page);
  const paper = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await paper();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await paper(), light);
  await page.getByRole("tab", { name: "Timeline" }).click();
  await page.getByRole("tab", { name: "Inbox" }).click();
  await page.locator(".tag.pending").waitFor();
  await assertAccessible(page);
  await press(page, "Sign out");
  await assertAccessible(page);
});
