// A run's page: watching it, and steering it.
import assert from "node:assert/strict";
import { after, test } from "node:test";

import { checkAccessibility, expectError, PASSWORD, Project, Site, waitFor } from "./harness/index.js";

const site = await Site.start(["--trust-users"]);
after(() => site.stop());

const button = (within, name) => within.getByRole("button", { name, exact: true });
/** Waits until the graph has a node with this label. */
const drawn = (page, label) => button(page.locator("#graph"), label).waitFor();
const runIs = (page, status) => page.locator(`h1 [data-status=${status}]`).waitFor();
const tab = (page, name) => page.getByRole("navigation", { name: "Views" }).getByRole("link", { name }).click();
const runOf = (page) => Number(new URL(page.url()).searchParams.get("execid"));

async function open(t, project, options, pageOptions) {
  await site.upload(project);
  const run = await site.run(project.name, options);
  return { run, page: await site.page(t, `/executor?execid=${run}`, pageOptions) };
}

async function statuses(run) {
  const { jobs } = await site.api("GET", `/runs/${run}/jobs`);
  return Object.fromEntries(jobs.map(({ id, status }) => [id, status]));
}

test("the graph follows the run, and a failure is shown and retried in place", async (t) => {
  const project = new Project("live").held("load").held("aside").command("report load", "true");
  const { run, page } = await open(t, project, { on_failure: "finish-possible" });
  await drawn(page, "load, Running");
  await button(page, "report, Ready").click();
  await page.locator("#panel").getByText("it waits for load").waitFor();

  project.say(run, "load", "the disk is full\n");
  project.release(run, "load", 3);
  await drawn(page, "load, Failed");
  await page.getByRole("region", { name: "load failed" }).getByText("the disk is full").waitFor();
  await checkAccessibility(page);

  await button(page, "Retry failed jobs").click();
  await drawn(page, "load, Running, 2 attempts");
  await page.locator("#failure").waitFor({ state: "detached" });
  project.release(run, "load", 0, 1);
  project.release(run, "aside");
  await drawn(page, "report, Succeeded");
  await runIs(page, "SUCCEEDED");
  assert.deepEqual(await page.locator(".heading .actions > *").allInnerTexts(), ["Run again", "Backfill"]);
});

test("a run is paused, resumed and cancelled, and a job edited, killed and marked done", async (t) => {
  const project = new Project("steered").held("hung").held("a").command("next hung", "echo before");
  const { run, page } = await open(t, project, { on_failure: "finish-possible" });
  await button(page, "Pause").click();
  await page.locator("#why").getByText("the run is paused").waitFor();
  await button(page, "Resume").click();
  await runIs(page, "RUNNING");

  await button(page, "next, Ready").click();
  await button(page, "Edit job").click();
  await page.getByLabel("Properties to set").fill("command=echo after");
  await button(page, "Save").click();
  await page.getByText("Saved for its next attempt").waitFor();

  await button(page, "hung, Running").click();
  await page.getByRole("complementary", { name: "hung" }).getByRole("button", { name: "Kill job" }).click();
  await button(page.locator("#confirm"), "Kill job").click();
  await button(page.getByRole("region", { name: "hung was killed" }), "Mark done").click();
  await page.getByLabel("Note").fill("loaded by hand");
  await checkAccessibility(page);
  await page.keyboard.press("Enter");
  await drawn(page, "next, Succeeded");
  assert.equal(await site.api("GET", `/runs/${run}/jobs/next/log`), "after\n");

  await button(page, "Cancel run").click();
  await button(page.locator("#confirm"), "Cancel run").click();
  await runIs(page, "KILLED");
  await page.locator("#reason").getByText("cancelled by admin").waitFor();
  await tab(page, "Run log");
  await page.getByText("marked done by admin: loaded by hand").waitFor();
  await checkAccessibility(page);
});

test("a rerun goes on from the failure, and a job can be marked done on the way", async (t) => {
  const project = new Project("again").command("a", "true").command("b.1 a", "test ${ok} = yes");
  const { run, page } = await open(t, project.command("c.1 b.1", "false"), { params: { ok: "no" } });
  await button(page, "Rerun from failure").click();
  assert.equal(await page.locator("#rerun").getByLabel("fresh directory").isChecked(), false);
  await page.getByLabel("Parameters to change").fill("ok=yes");
  await button(page, "Rerun").click();
  await page.getByRole("link", { name: `run ${run}`, exact: true }).waitFor();
  await runIs(page, "FAILED");
  assert.deepEqual(await statuses(runOf(page)), { a: "SKIPPED", "b.1": "SUCCEEDED", "c.1": "FAILED" });

  await button(page, "Mark done").click();
  await page.getByLabel("Note").fill("not needed");
  await button(page, "Mark done and rerun").click();
  await runIs(page, "SUCCEEDED");
  await page.goto(`/executor?execid=${run}`);
  await page.getByText("has gone on from this run").waitFor();
  assert.equal(await button(page, "Rerun from failure").count(), 0);
});

test("a rerun says so when the directory is gone, and goes on in a fresh one", async (t) => {
  const forgetful = await Site.start(["--keep-directories", "1s"]);
  await forgetful.upload(new Project("gone").command("a", "touch left").command("b a", "test ! -e left"));
  const page = await forgetful.page(t, `/executor?execid=${await forgetful.run("gone")}`);
  t.after(() => forgetful.stop());
  await waitFor("the directory to go", async () => (await (await page.reload()).text()).includes("directory is gone"));
  await button(page, "Rerun from failure").click();
  await page.locator("#rerun").getByText("directory is gone").waitFor();
  await button(page, "Rerun").click();
  await runIs(page, "SUCCEEDED");
});

test("a queued run says what it waits for", async (t) => {
  const project = await site.upload(new Project("queued").held("a"));
  const first = await site.run("queued");
  const { page } = await open(t, project, { concurrency: "queue" });
  await page.locator("#why").getByText(`it is queued behind run ${first}`).waitFor();
  project.release(first, "a");
  await drawn(page, "a, Running");
  await page.locator("#why").waitFor({ state: "detached" });
});

test("a large graph opens at its failure, and is searched, folded, zoomed and dragged", async (t) => {
  const job = (name, command = "true") => ({ name, type: "command", config: { command } });
  const many = Array.from({ length: 400 }, (_, n) => ({ name: `part_${n}`, type: "noop" }));
  const project = new Project("large").nodes([
    { name: "parts", type: "flow", nodes: many },
    { name: "tail", type: "flow", dependsOn: ["parts"], nodes: [job("broken", "false")] },
  ]);
  await site.upload(project);
  const run = await site.run("large");
  await site.ends(run, "FAILED");
  const page = await site.page(t, `/executor?execid=${run}`);
  await drawn(page, "tail:broken, Failed");
  assert.equal(await page.locator(".node").count(), 3);

  await page.getByLabel("Find a job").fill("part_399");
  await drawn(page, "parts:part_399, Succeeded");
  await page.getByText("1 of 1").waitFor();
  const found = button(page, "parts:part_399, Succeeded");
  const [canvas, before] = [await page.locator(".canvas").boundingBox(), await found.boundingBox()];
  assert(before.y > canvas.y && before.y + before.height < canvas.y + canvas.height, "it is in view");

  await page.mouse.move(before.x + 20, before.y + 20);
  await page.mouse.down();
  await page.mouse.move(before.x + 20, before.y + 70, { steps: 3 });
  await page.mouse.up();
  assert.equal(Math.round((await found.boundingBox()).y - before.y), 50);
  assert(!page.url().includes("show="), "a drag is not a click");
  await button(page, "Zoom out").click();
  assert((await found.boundingBox()).width < before.width);

  await page.getByLabel("Find a job").fill("tail");
  await button(page, "tail, Failed").locator(".opener").click();
  await button(page, "tail:broken, Failed").waitFor({ state: "detached" });
  await page.keyboard.press("Enter");
  await drawn(page, "tail:broken, Failed");

  await tab(page, "Jobs");
  await page.getByRole("link", { name: "Next" }).click();
  await page.getByText("201–400 of 401").waitFor();
  await page.getByRole("link", { name: "1 failed" }).click();
  await page.getByText("1 job", { exact: true }).waitFor();
  assert.deepEqual(await page.locator("tbody th a").allInnerTexts(), ["tail:broken"]);
  await checkAccessibility(page);
});

test("the timeline marks the critical path and shows a retry's wait", async (t) => {
  const project = new Project("timed").command("quick", "true").held("slow", { retries: 1, "retry.backoff": 50 });
  const { run, page } = await open(t, project.command("last quick slow", "true"));
  await drawn(page, "quick, Succeeded");
  await tab(page, "Timeline");
  project.release(run, "slow", 1);
  project.release(run, "slow", 0, 1);
  await runIs(page, "SUCCEEDED");
  await page.locator("tr.critical", { hasText: "last" }).waitFor();
  assert.deepEqual(await page.locator("tr.critical a").allInnerTexts(), ["slow", "last"]);
  const bars = page.locator("tr", { hasText: "slow" }).locator("td rect");
  const classes = await bars.evaluateAll((all) => all.map((bar) => bar.getAttribute("class")));
  assert.deepEqual(classes, ["wait", "bad", "wait", "good"]);
  await checkAccessibility(page);
});

test("a run is compared with the last good one, and its alerts are listed", async (t) => {
  const project = await site.upload(new Project("compared").command("a", "test ${region} = north"));
  await site.api("POST", "/webhooks", { url: `${site.url}/healthz` });
  await site.ends(await site.run("compared", { params: { region: "north", same: "1" } }), "SUCCEEDED");
  const { page } = await open(t, project, { params: { region: "south", same: "1", "db.password": "hidden" } });
  await runIs(page, "FAILED");
  await tab(page, "Details");
  await page.getByText("Beside the last good run").waitFor();
  const differing = await page.locator("tr", { hasText: "differs" }).locator("th").allInnerTexts();
  assert.deepEqual(differing, ["Version", "db.password", "region"]);
  assert.doesNotMatch(await page.locator("main").innerText(), /hidden/);
  await checkAccessibility(page);

  await tab(page, "Alerts");
  await page.getByRole("row").filter({ hasText: site.url }).getByText("405").waitFor();
  await checkAccessibility(page);
});

test("a reader sees a run and no way to change it", async (t) => {
  await site.api("POST", "/users", { name: "reader", password: PASSWORD });
  const project = await site.upload(new Project("guarded").command("broken", "false").held("going"));
  await site.api("PUT", "/projects/guarded/permissions/user/reader", { permissions: ["READ"] });
  const { run, page } = await open(t, project, {}, { user: "reader" });
  await button(page, "going, Running").click();
  await page.locator("#panel").waitFor();
  await page.locator("#failure").waitFor();
  const actions = "main :is([data-api], [data-open])";
  assert.equal(await page.locator(actions).count(), 0);

  expectError(page, /403/);
  const refusal = await page.evaluate(async (run) => {
    const { call } = await import(new URL("api.js", document.querySelector("script").src).href);
    return Promise.all(
      ["cancel", "repeat"].map((it) => call("POST", `/api/v1/runs/${run}/${it}`).catch((e) => e.status)),
    );
  }, run);
  assert.deepEqual(refusal, [403, 403]);
  for (const path of [`/executor?execid=${run}&job=broken`, "/manager?project=guarded&flow=main"]) {
    assert.equal((await page.goto(path)).status(), 200);
    assert.equal(await page.locator(`${actions}, #execute`).count(), 0, path);
  }
});

test("markup in a job's name, a parameter and a log stays text, and a phone needs no sideways scrolling", async (t) => {
  const [name, text] = [`<img/src=x>"'&#?%${"long".repeat(20)}`, "<b id=injected>bold</b>"];
  const project = new Project("markup").file("say.sh", `echo '${text}'; exit 1`).command(name, "sh say.sh");
  const { run, page } = await open(t, project, { params: { [text]: text } }, { viewport: { width: 375, height: 700 } });
  await page.locator("#failure").getByText(text).waitFor();
  await button(page, `${name}, Failed`).click();
  await page.locator("#panel").getByRole("link", { name: "Open log" }).click();
  await page.locator("#text").getByText(text).waitFor();

  const ofRun = ["graph", "jobs", "timeline", "events"].map((tab) => `/executor?execid=${run}&tab=${tab}`);
  const ofFlow = ["tab=runs", `again=${run}`].map((view) => `/manager?project=markup&flow=main&${view}`);
  for (const path of [page.url(), ...ofRun, ...ofFlow]) {
    await page.goto(path);
    await page.getByText("<img/src=x>").filter({ visible: true }).first().waitFor();
    assert.equal(await page.locator("#injected, img[src=x]").count(), 0, path);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375, path);
  }
});
