// What matters can be found and read.

import assert from "node:assert/strict";
import { test } from "node:test";
import { WAIT, gate, never, spawn } from "./model.js";
import { eventually, press, row, shows } from "./support.js";
import { open, world } from "./world.js";

const DONE = { background: false };

test("a list's children are shown and found by their items, and a failure gives its cause", async (t) => {
  const script = "case {} in src*) seq 100 >&2; echo LastWord >&2; false;; esac";
  world.shell(`printf '日本 語\\nsrc/A.js' | homing each --id items -- sh -c '${script}' || true`);
  const page = await open(t, "#/trees/items");
  await shows(page.locator("h1"), /^For each item: sh -c case/);
  await shows(page.locator(".rows"), /src\/A\.js command failed · .*LastWord/);
  await page.getByLabel("Filter sessions").fill("日本");
  await shows(page.locator(".rows"), /^items .* 日本 語 command completed [^/]*$/);
  await page.getByLabel("Filter sessions").fill("failed");
  await shows(page.locator(".rows"), /^items [^語]* src\/A\.js/);
  await page.locator(".rows .label", { hasText: "src/A.js" }).click();
  await shows(page.locator(".ending"), /… 99 100 LastWord Show all/);
});

test("a call keeps its result across the edge of a page", async (t) => {
  const turns = Array.from({ length: 40 }, () => ({ calls: Array(1).fill(["list_agents", {}]) }));
  await world.start("edge", { "Cross the edge": turns }, DONE);
  const page = await open(t, "#/trees/edge");
  await shows(page.locator("summary").first(), /^result/);
  await press(page, "Show earlier entries (22)");
  await shows(page.locator("summary").first(), /^list_agents/);
  assert.equal(await page.locator("summary").count(), 40);
  assert.equal(await page.locator("summary:has(.completed)").count(), 40);
});

test("a child links to its outcome, and the inbox's pages end at its start", async (t) => {
  const children = Array.from({ length: 60 }, (_, n) => spawn(`c${n}`, "Rest"));
  await world.start("crowd", { "Gather a crowd": [{ calls: [...children, WAIT] }] }, DONE);
  const { envelopes } = await world.api("sessions/crowd/inbox");
  const page = await open(t, `#/trees/crowd?session=${envelopes[2].from}`);
  await page.getByRole("link", { name: "Its outcome in the inbox of crowd" }).click();
  await shows(page.locator(".envelope[aria-current]"), /^Outcome from c\d+ .* № 3 /);
  await page.goto(page.url().replace(/&mail=.*/, ""));
  await page.reload();
  await shows(page.locator(".inbox .spread"), /22–61 of 61/);
  await page.getByRole("button", { name: "Older", exact: true }).evaluate((older) => {
    for (let clicks = 0; clicks < 3; clicks++) older.dispatchEvent(new MouseEvent("click"));
  });
  await shows(page.locator(".inbox .spread"), /1–21 of 61/);
});

test("an answer is Markdown that loads nothing, and can be copied and widened", async (t) => {
  const say = `# Title\n\n| a | b |\n|---|---|\n| 1 | **2** |\n\n~~~\n${"wide ".repeat(80)}\n~~~\n\n![cat](https://example.com/cat.png) [x](javascript:1) <b>raw</b>`;
  await world.start("marked-up", { "Write it up": [{ say }] }, DONE);
  const page = await open(t, "#/trees/marked-up", {
    permissions: ["clipboard-read", "clipboard-write"],
  });
  const reply = page.locator(".reply");
  await shows(reply.locator("td strong"), /^2$/);
  await shows(reply, /cat x <b>raw<\/b>/);
  assert.equal(await reply.locator("img, b, [href^='javascript']").count(), 0);
  assert.ok(await reply.locator("pre").evaluate((code) => code.scrollWidth > code.clientWidth));
  await press(page, "Copy");
  await page.getByRole("button", { name: "Copied" }).waitFor();
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), say);
  const width = async () => (await reply.boundingBox())?.width ?? 0;
  const narrow = await width();
  await press(page, "Widen this pane");
  assert.ok((await width()) > 1.8 * narrow);
});

test("an edit is a diff, when it is decided and afterwards", async (t) => {
  const same = "the same\n".repeat(50);
  world.write("notes.txt", `${same}before\n`);
  const edit = { path: "notes.txt", old: `${same}before`, new: `${same}after` };
  await world.start("edited", { "Edit the notes": [{ calls: [["edit_file", edit]] }] });
  const page = await open(t, "#/trees/edited");
  await shows(
    page.locator(".exact"),
    /^notes\.txt is edited @@ -48,4 \+48,4 @@( the same){3} -before \+after$/,
  );
  await press(page, "Approve");
  await shows(row(page, "edited"), /completed/);
  await page.locator("summary").click();
  await shows(page.locator("details[open] .diff"), /^the same the same -before \+after$/);
  await page.getByRole("tab", { name: "Changes" }).click();
  await shows(page.getByRole("group", { name: "Changes" }), /b\/notes\.txt .* -before \+after$/);
});

test("times are local, colour codes go, a report is indented and a cut stream says so", async (t) => {
  const begin = gate();
  await world.start("small", {
    "Mind small things": [
      {
        calls: [
          spawn("report", "Report"),
          spawn("timer", "Set a timer"),
          ["wait_agents", { children: ["report"] }],
        ],
        say: "\u001b[31mred\u001b[0m",
      },
      { calls: [["list_agents", {}]], until: begin.until },
      { say: "x".repeat(5000), until: never },
    ],
    Report: [{ say: '{"found":[1]}' }],
    "Set a timer": [{ calls: [["set_timer", { seconds: 600, note: "Look at CI" }]] }],
  });
  t.after(() => world.api("sessions/small/cancel", {}));
  const page = await open(t, "#/trees/small");
  const transcript = page.getByRole("group", { name: "Transcript" });
  await shows(transcript, / red spawn_agent.* { "found": \[ 1 \] }/);
  await shows(row(page, "small.timer"), /waiting/);
  assert.doesNotMatch(await page.locator(".rows").innerText(), /\dT\d\d:/);
  await page.getByRole("tab", { name: "Timeline" }).click();
  await page.locator(".axis span").first().waitFor();
  begin.open();
  await shows(page.locator(".draft"), /^\[…\] x{4000}$/);
  await row(page, "small.timer").click();
  await shows(page.locator(".remarks"), /^Timer for .*\d:\d\d.*: Look at CI$/);
});

test("zooming keeps the open session in sight", async (t) => {
  const late = gate();
  await world.start("zoom", {
    "Zoom in on one": [{ calls: [spawn("early", "Rest"), spawn("late", "Linger"), WAIT] }],
    Linger: [{ say: "At last.", until: late.until }],
  });
  const page = await open(t, "#/trees/zoom?view=timeline&session=zoom.early");
  await shows(row(page, "zoom.early"), /completed/);
  for (let times = 0; times < 3; times++) await press(page, "Zoom in");
  await eventually(async () =>
    assert.ok(await page.locator(".rows path.end-completed").getAttribute("d")),
  );
  late.open();
});

test("what a Python script or an outside agent did is readable", async (t) => {
  const op = { kind: "step", name: "list", input: "0a1b" };
  const items = [
    { script: { returned: { op, json: '["a.py"]' } } },
    {
      script: {
        spawned: { op: { kind: "spawn", name: "9f9f", nth: 0 }, agent: "reviewer", child: "a-py" },
      },
    },
    { assistant: [{ text: "Painted." }], acp: { ended: true, cost_usd: 0.1 } },
  ];
  await world.start("foreign", { "Be foreign": [{ calls: [["list_agents", {}]] }] }, DONE);
  const page = await open(t, "#/");
  await page.route("**/transcript?*", (route) =>
    route.fulfill({ json: { entries: items.map((item) => ({ item })), total: 3 } }),
  );
  await page.getByRole("link", { name: "Be foreign" }).click();
  await shows(
    page.getByRole("group", { name: "Transcript" }),
    /^step returned list spawned a-py Painted\./,
  );
  await page.locator("summary").first().click();
  await shows(page.locator("details[open]").first(), /value \[ "a\.py" \]/);
});
