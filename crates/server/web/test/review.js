// From a list's results to merged work.

import assert from "node:assert/strict";
import { test } from "node:test";
import { assertAccessible, assertFits } from "./access.js";
import { eventually, press, shows } from "./support.js";
import { open, world } from "./world.js";

test("results are reviewed, merged and redone", async (t) => {
  world.shell(`git init -q -b main; echo old > log; git add .; git -c user.name=A -c user.email=a@localhost commit -qm First
    printf 'a\\nb\\nsame' | homing each --id port --worktree -- sh -c 'test {} = same || echo {} >> log'`);
  t.after(() => world.shell("rm -rf .git"));
  const page = await open(t, "#/trees/port?view=results");
  const table = page.getByRole("table");
  await shows(table, /a completed 1 file \+1 · unmerged .* same completed no changes/);
  await table.getByRole("link", { name: "1 file +1" }).first().click();
  await shows(page.getByRole("group", { name: "Changes" }), /old \+a$/);
  await assertAccessible(page);

  await page.getByLabel("A command").fill("curl example.com");
  await press(page, "Merge");
  await shows(page.locator(".merge"), /not allowed here/);
  await page.getByLabel("A command").clear();
  await press(page, "Dry run");
  await shows(page.locator(".merge"), /1 commit would land on main\..* b: it conflicts in log/);
  await press(page, "Merge");
  await shows(table, /a completed 1 file \+1 · merged .* b completed 1 file \+1 · unmerged/);

  await press(page, "Redo b");
  await press(page, "Redo item");
  await eventually(async () =>
    assert.match(
      (await table.getByRole("link", { name: "b" }).getAttribute("href")) ?? "",
      /port\.b-2/,
    ),
  );
  await shows(table, / b completed 1 file/);
  await press(page, "Merge");
  await shows(page.locator(".merge"), /^1 commit landed on main\.$/);
  assert.equal(world.shell("cat log"), "old\na\nb\n");

  const size = { width: 360, height: 740 };
  const phone = await open(t, "#/trees/port?view=results", { viewport: size, screen: size });
  await shows(phone.getByRole("table"), /merged/);
  await assertFits(phone);
});

test("the question of a list's child is answered on the page", async (t) => {
  await world.start("scripts-only", {
    "Hold the scripts": [],
    "Format a": [{ calls: [["ask_parent", { question: "Tabs or spaces?" }]] }],
  });
  world.shell("echo a | homing each --id asking --task 'Format {}' --detach");
  const page = await open(t, "#/trees/asking?session=asking.a");
  await shows(page.locator(".approval"), /a asks Tabs or spaces\?/);
  await page.getByLabel("Your answer").fill("Spaces");
  await press(page, "Answer");
  await shows(page.locator(".session .standing"), /completed/);
  await page.locator("summary").click();
  await shows(page.locator("details[open] .result"), /Spaces/);
});
