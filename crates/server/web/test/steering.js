import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { WAIT, never, spawn } from "./model.js";
import { eventually, press, row, shows } from "./support.js";
import { open, world } from "./world.js";

const SIGNED_OUT = { storageState: undefined };

test("the printed address signs in, and its token leaves the address", async (t) => {
  const page = await open(t, world.link.hash, SIGNED_OUT);
  await shows(page.getByLabel("Agent"), /supervisor/);
  assert.equal(page.url(), `${world.link.origin}/#/`);
  await page.reload();
  await press(page, "Sign out");
  await page.getByLabel("Token").waitFor();
  assert.equal(await page.evaluate(() => localStorage.length), 0);
});

test("a bookmark asks for the token, refuses a wrong one and then opens", async (t) => {
  await world.start("marked", { "Keep my place": [] });
  const page = await open(t, "#/trees/marked?view=timeline&tab=inbox", SIGNED_OUT);
  await page.getByLabel("Token").fill("not-the-token");
  await press(page, "Sign in");
  await shows(page.getByRole("alert"), /does not accept/);
  await page.getByLabel("Token").fill(world.token);
  await press(page, "Sign in");
  await shows(page.getByRole("tabpanel", { name: "Inbox" }), /Keep my place/);
  await page.getByRole("tabpanel", { name: "Timeline" }).waitFor();
});

test("a task is started from the form, which keeps it when it is refused", async (t) => {
  const page = await open(t, "#/new");
  await page.getByRole("textbox", { name: "Task", exact: true }).fill("Count the files");
  await page.getByRole("textbox", { name: "Model" }).fill("nowhere/none");
  await press(page, "Start");
  await shows(page.getByRole("alert"), /nowhere/);
  await page.getByRole("textbox", { name: "Model" }).clear();
  await press(page, "Start");
  await shows(page.getByRole("group", { name: "Transcript" }), /Count the files Done\. Completed/);
  assert.match(page.url(), /#\/trees\/count-the-files-\w+$/);
  await shows(
    page.getByRole("list", { name: "Finished" }),
    /Count the files completed 1 session · \$0\.04/,
  );
});

test("a message whose reply was lost is sent again, and delivered once", async (t) => {
  await world.start("chat", { "Have a chat": [{ say: "Hello." }, { say: "Hello again." }] });
  const page = await open(t, "#/trees/chat");
  await shows(row(page, "chat"), /completed/);
  await page.route("**/send", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await page.getByLabel("Message").fill("One more thing");
  await press(page, "Send");
  await eventually(async () => assert.equal(await page.getByLabel("Message").inputValue(), ""));
  await shows(
    page.getByRole("group", { name: "Transcript" }),
    /Hello\. Your message One more thing Hello again\. Completed/,
  );
  assert.equal((await world.api("sessions/chat/inbox")).total, 2);
});

test("cancelling a child asks first, and leaves its sibling running", async (t) => {
  await world.start("stop", {
    "Stop one": [{ calls: [spawn("a", "Hang"), spawn("b", "Hang"), WAIT] }],
    Hang: [{ until: never }],
  });
  const page = await open(t, "#/trees/stop?session=stop.a");
  await press(page, "Cancel");
  await press(page, "Keep going");
  await shows(row(page, "stop.a"), /running/);
  await press(page, "Cancel");
  await press(page, "Cancel session");
  await shows(row(page, "stop.a"), /cancelled/);
  await shows(row(page, "stop.b"), /running/);
  await row(page, "stop").click();
  await shows(page.locator(".session h2"), /^stop$/);
  await press(page, "Cancel");
  await shows(page.getByRole("dialog"), /1 unfinished descendant/);
  await press(page, "Cancel session");
  await shows(row(page, "stop"), /cancelled/);
});

test("calls are shown exactly, then approved or denied one by one", async (t) => {
  const content = `${"a line\n".repeat(300)}\u202ethe\u200b end`;
  await world.start("ask", {
    "Write two files": [
      {
        calls: [
          ["write_file", { path: "yes.txt", content }],
          ["write_file", { path: "no.txt", content: "no" }],
        ],
      },
    ],
  });
  const page = await open(t, "#/trees/ask");
  const exact = page.getByRole("group", { name: "Exact change" });
  await shows(page.getByRole("list", { name: "Needs you" }), /Write two files/);
  await shows(exact, /yes\.txt is created/);
  assert.ok((await exact.textContent())?.includes(`${"+a line".repeat(300)}+U+202EtheU+200B end`));
  await page.getByRole("button", { name: "Approve" }).dblclick({ delay: 150 });
  await shows(exact, /no\.txt/);
  await page.getByLabel("Reason").fill("not that one");
  await press(page, "Deny");
  await shows(row(page, "ask"), /completed/);
  assert.equal(readFileSync(join(world.workspace, "yes.txt"), "utf8"), content);
  assert.ok(!existsSync(join(world.workspace, "no.txt")));
  await page.locator("summary", { hasText: "no.txt" }).click();
  await shows(page.locator("details[open]"), /not that one/);
});

test("an external call keeps a long number's digits, and takes a result", async (t) => {
  const external_tools = [
    { name: "refund", description: "Refunds an order", parameters: { type: "object" } },
  ];
  await world.start(
    "outside",
    { "Refund it": [{ calls: [["refund", '{"order": 9007199254740993}']] }] },
    { external_tools },
  );
  const page = await open(t, "#/trees/outside");
  await shows(page.getByRole("group", { name: "Exact arguments" }), /order 9007199254740993/);
  await page.getByLabel("The result").fill("refunded");
  await press(page, "Give result");
  await page.locator("summary").click();
  await shows(page.locator("details[open]"), /refunded/);
});

test("a paused session is resumed, and a failed one is tried again", async (t) => {
  await world.start("key", { "Be refused": [{ status: 401, say: "Let in." }] });
  await world.start("bad", { "Be wrong": [{ status: 400, say: "Put right." }] });
  const page = await open(t, "#/trees/key");
  await shows(row(page, "key"), /paused/);
  await press(page, "Resume");
  await shows(page.getByRole("group", { name: "Transcript" }), /Let in\. Completed/);
  await page.getByRole("link", { name: "Be wrong" }).click();
  await shows(page.getByRole("group", { name: "Transcript" }), /Failed .*the model refused/);
  await press(page, "Retry failed");
  await shows(page.getByRole("group", { name: "Transcript" }), /Put right\. Completed$/);
  assert.equal(await page.locator("h2:focus").innerText(), "bad");
});

test("a retry that cannot happen says why", async (t) => {
  await world.start("stuck", {
    "Fail twice": [{ calls: [spawn("kid", "Fail first"), WAIT] }, { status: 400 }],
    "Fail first": [{ status: 400 }],
  });
  await world.api("jobs/stuck?wait_seconds=30");
  const page = await open(t, "#/trees/stuck");
  await row(page, "stuck.kid").click();
  await page.getByRole("heading", { name: "kid" }).waitFor();
  await press(page, "Retry failed");
  await shows(page.getByRole("alert").filter({ hasText: "retried" }), /retry `stuck` instead/);
});

test("a call that was decided elsewhere leaves the page", async (t) => {
  await world.start("other", { "Ask two people": [{ calls: [["shell", { command: "true" }]] }] });
  const page = await open(t, "#/trees/other");
  await page.getByRole("button", { name: "Approve" }).waitFor();
  await world.api("sessions/other/deny", {});
  await page.getByRole("button", { name: "Approve" }).waitFor({ state: "hidden" });
  await shows(row(page, "other"), /completed/);
});

test("a tree that waits for approval stays in the list behind a page of newer ones", async (t) => {
  await world.start("buried", {
    "Write it later": [{ calls: [["write_file", { path: "later.txt", content: "x" }]] }],
  });
  await world.api("jobs/buried?wait_seconds=30");
  for (let number = 0; number < 55; number++) {
    await world.start(`newer-${number}`, { "Be newer": [{ say: "Done." }] }, { background: false });
  }
  const page = await open(t, "#/");
  await shows(page.getByRole("list", { name: "Needs you" }), /Write it later/);
});
