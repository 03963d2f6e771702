// The page says only what is so.

import assert from "node:assert/strict";
import { test } from "node:test";
import { WAIT, gate, never, spawn } from "./model.js";
import { eventually, press, row, shows } from "./support.js";
import { open, world } from "./world.js";

test("a message is delivered once through lost replies and a look elsewhere, and again on purpose", async (t) => {
  await world.start("twice", { "Hear it twice": [] }, { background: false });
  const page = await open(t, "#/trees/twice");
  let lost = 0;
  await page.route("**/send", (route) =>
    route
      .fetch()
      .then(() => route.abort())
      .then(() => lost++),
  );
  await page.getByLabel("Message").fill("Again");
  await press(page, "Send");
  await eventually(() => assert.ok(lost >= 2));
  await page.getByRole("link", { name: "New task" }).click();
  await page.goBack();
  await press(page, "Send");
  await page.unrouteAll({ behavior: "wait" });
  await eventually(async () => assert.equal(await page.getByLabel("Message").inputValue(), ""));
  assert.equal((await world.api("sessions/twice/inbox")).total, 2);
  await page.getByLabel("Message").fill("Again");
  await press(page, "Send");
  await eventually(async () => assert.equal((await world.api("sessions/twice/inbox")).total, 3));
});

test("a start whose reply was lost makes one tree", async (t) => {
  const page = await open(t, "#/new");
  await page.route("**/v1/jobs", (route) => route.fetch().then(() => route.abort()), { times: 2 });
  await page.getByRole("textbox", { name: "Task", exact: true }).fill("Only once");
  await press(page, "Start");
  await shows(page.locator(".summary"), /Only once/);
  const { jobs } = await world.api("jobs");
  assert.equal(
    jobs.filter((/** @type {{ task: string }} */ job) => job.task === "Only once").length,
    1,
  );
});

test("a denial that loses to an approval says so", async (t) => {
  await world.start("race", { "Race to decide": [{ calls: [["shell", { command: "true" }]] }] });
  const page = await open(t, "#/trees/race");
  await page.route("**/deny", async (route) => {
    await world.api("sessions/race/approve", {});
    await shows(row(page, "race"), /completed/);
    await route.continue();
  });
  await press(page, "Deny");
  await shows(page.locator(".calls"), /decision on shell came too late, and had no effect/);
});

test("a stopped server is noticed, the clocks stop and a command shows that it waits", async (t) => {
  await world.start("frozen", { "Be frozen": [{ until: never }] });
  const page = await open(t, "#/trees/frozen");
  await shows(row(page, "frozen"), /running/);
  world.signal("SIGSTOP");
  t.after(() => world.signal("SIGCONT"));
  await page.getByLabel("Message").fill("Hello?");
  await press(page, "Send");
  await shows(page.locator(".composer"), /Waiting for the server/);
  await shows(page.locator("#offline"), /not answering/);
  await page.clock.setFixedTime(Date.now() + 3_600_000);
  await page.getByRole("tab", { name: "Inbox" }).click();
  assert.doesNotMatch(await page.locator(".summary").innerText(), /1h/);
  world.signal("SIGCONT");
  await shows(page.locator(".summary"), /1h 00m/);
  await world.api("sessions/frozen/cancel", {});
});

test("the time between a kill and the restart is not drawn as running", async (t) => {
  const end = gate();
  await world.start("killed", { "Be killed": [{ say: "Over.", until: end.until }] });
  await eventually(async () => assert.equal((await world.api("jobs/killed")).status, "running"));
  await world.kill();
  await world.restart();
  end.open();
  await world.api("jobs/killed?wait_seconds=45");
  const page = await open(t, "#/trees/killed?view=timeline");
  await shows(row(page, "killed"), /completed, 2 runs/);
  // The first run did nothing that was stored, so it has the least width that any run has.
  assert.match((await page.locator(".rows path.running").getAttribute("d")) ?? "", /^M[\d ]+h3M/);
});

test("a root that failed before it succeeded shows both", async (t) => {
  await world.start(
    "mended",
    { "Fail, then mend": [{ status: 400, say: "Mended." }] },
    { background: false },
  );
  await world.api("sessions/mended/send", { text: "Try again" });
  const page = await open(t, "#/trees/mended");
  await shows(row(page, "mended"), /completed after a failure/);
  await shows(
    page.locator(".session > header"),
    /Assignment 1 ended as failed: .*the model refused/,
  );
});

test("an earlier name and task are refused, not shown as a new answer", async (t) => {
  await world.start("old-name", { "Same words": [] }, { background: false });
  const page = await open(t, "#/new");
  await page.getByRole("textbox", { name: "Task", exact: true }).fill("Same words");
  await page.getByRole("textbox", { name: "Name" }).fill("old-name");
  await press(page, "Start");
  await shows(page.getByRole("alert"), /already a tree named old-name/);
});

test("the list shows a paused child and failed ones", async (t) => {
  await world.start("half", {
    "Have one pause": [{ calls: [spawn("a", "Lack a key"), spawn("b", "Hang on"), WAIT] }],
    "Lack a key": [{ status: 401 }],
    "Hang on": [{ until: never }],
  });
  await world.start("lame", {
    "Have one fail": [{ calls: [spawn("a", "Go wrong"), WAIT] }],
    "Go wrong": [{ status: 400 }],
  });
  t.after(() => world.api("sessions/half/cancel", {}));
  const page = await open(t, "#/trees/lame");
  await shows(
    page.getByRole("list", { name: "Needs you" }),
    /Have one pause paused 1 session paused/,
  );
  await shows(page.getByRole("list", { name: "Finished" }), /Have one fail completed 1 failed/);
  assert.equal(await page.locator('.trees a[title="lame"] .icon.completed').count(), 0);
});

test("a tree's time covers all of its assignments", async (t) => {
  await world.start("timed", { "Take your time": [] }, { background: false });
  const page = await open(t, "#/");
  // Its first events are moved back, since the test cannot wait an hour for the follow-up.
  await page.route("**/timed/stream?*", async (route) => {
    const { events } = await world.api("sessions/timed/events");
    const early = { ...events[0], at: events[0].at - 3_600_000 };
    await route.fulfill({
      contentType: "text/event-stream",
      body: `data: ${JSON.stringify(early)}\n\n`,
    });
  });
  await page.getByRole("link", { name: "Take your time" }).click();
  await shows(page.locator(".summary"), /1h 00m/);
  await page.unrouteAll({ behavior: "ignoreErrors" });
});
