// A flow's page, and the dialog that starts a run.
import assert from "node:assert/strict";
import { after, test } from "node:test";

import { checkAccessibility, expectError, Project, Site } from "./harness/index.js";

const site = await Site.start(["--site-zone", "America/New_York"]);
after(() => site.stop());

const button = (within, name) => within.getByRole("button", { name, exact: true });
const job = (name, ...dependsOn) => ({ name, type: "command", dependsOn, config: { command: "true" } });

async function open(t, project, query = "", options = {}) {
  await site.upload(project);
  return site.page(t, `/manager?project=${project.name}&flow=main${query}`, options);
}

/** Submits the dialog, and gives the run and its options. */
async function start(page) {
  await button(page, "Start run").click();
  await page.waitForURL(/execid/);
  const run = Number(new URL(page.url()).searchParams.get("execid"));
  return { run, options: await site.api("GET", `/runs/${run}/options`) };
}

test("a run is started with a job disabled and with options, and again with the same", async (t) => {
  const project = new Project("chosen").nodes([job("a"), job("b", "a")]);
  project.command("c b", "test ${db.password} = open-sesame");
  const page = await open(t, project, "", { timezoneId: "Asia/Tokyo" });
  await button(page, "Execute").click();
  await button(page, "b, enabled").click();
  await page.getByText("2 of 3 jobs will run").waitFor();
  await page.getByLabel("Parameters").fill("db.password=open-sesame\nquery=a=b");
  await page.getByLabel("Logical time").fill("2030-01-31T09:00");
  await page.getByText("Jobs see 2030-01-30 19:00:00 (America/New_York)").waitFor();
  await page.getByLabel("If a job fails").selectOption("Finish all that still can");
  await page.getByLabel("already running").selectOption("pipeline");
  await page.getByLabel("Each job waits").selectOption("2");
  await page.getByText("Notifications").click();
  await page.getByLabel("Mail on failure").fill("oncall@example.com, data@example.com");
  await page.getByLabel("first failure").uncheck();
  await checkAccessibility(page);
  const first = await start(page);
  await button(page, "b, Skipped").waitFor();
  await page.getByText("2030-01-30 19:00 America/New_York").waitFor();
  await site.ends(first.run, "SUCCEEDED");
  const expected = {
    disabled: ["b"],
    params: { "db.password": "***", query: "a=b" },
    time: "2030-01-31T00:00:00Z",
    on_failure: "finish-possible",
    concurrency: "pipeline",
    pipeline_level: 2,
    failure_emails: ["oncall@example.com", "data@example.com"],
    success_emails: null,
    notify_first_failure: false,
  };
  assert.deepEqual(first.options, { ...first.options, ...expected });

  await page.getByRole("link", { name: "Run again" }).click();
  await button(page, "b, disabled").waitFor();
  const second = await start(page);
  assert.deepEqual(second.options, first.options);
  // `c` fails unless it has the real password.
  await site.ends(second.run, "SUCCEEDED");
  await site.ends((await site.api("POST", `/runs/${first.run}/repeat`)).id, "SUCCEEDED");
});

test("the keyboard disables a job with its ancestors or descendants, through an embedded flow", async (t) => {
  const inner = { name: "f", type: "flow", dependsOn: ["a"], nodes: [job("x"), job("y", "x"), job("z", "y")] };
  const page = await open(t, new Project("keys").nodes([job("a"), inner, job("b", "f"), job("c", "b")]), "&execute");
  const press = async (keys, disabled) => {
    for (const key of keys) await page.keyboard.press(key);
    const off = page.locator("#execute .node[data-icon=disabled]");
    assert.deepEqual((await off.locator(".name").allTextContents()).join(" "), disabled);
  };
  await page.locator("#execute .graph:not([aria-busy])").waitFor();
  await button(page, "a, enabled").focus();
  await press(["ArrowRight", "ArrowRight", " "], "y");
  await press(["a"], "a x y");
  await press(["d"], "a f x y z b c");
  await press(["e", "o"], "a x z b c");
  await press(["d"], "a x");
  await press([" ", "d", "ArrowLeft", "ArrowLeft", " "], "f x y z b c");
  assert.deepEqual((await start(page)).options.disabled, ["f", "b", "c"]);
});

test("a refused start says why, and keeps what was typed", async (t) => {
  const page = await open(t, new Project("busy").held("a"), "&execute");
  const run = await site.run("busy");
  expectError(page, /409/);
  await page.getByLabel("Parameters").fill("x=1");
  await button(page, "Start run").click();
  await page.getByRole("alert").getByText(`run ${run} of \`main\` has not ended`).waitFor();
  await page.getByLabel("already running").selectOption("ignore");
  assert.deepEqual((await start(page)).options.params, { x: "1" });
});

test("the grid sets runs of different versions side by side, and follows them", async (t) => {
  await site.upload(new Project("grid").command("a", "false"));
  const first = await site.run("grid");
  await site.ends(first, "FAILED");
  const project = new Project("grid").held("new").command("a new", "true");
  const page = await open(t, project, "&tab=runs");
  const second = await site.run("grid");
  await page.getByTitle(`Running in run ${second}`).waitFor();
  project.release(second, "new");
  await page.getByRole("link", { name: `Run ${second}: Succeeded` }).waitFor();
  const words = (row) => [...row.cells].slice(0, 3).map((it) => it.querySelector("a")?.title.split(",")[0]);
  const rows = await Promise.all((await page.locator("tbody tr").all()).map((row) => row.evaluate(words)));
  assert.deepEqual(rows, [
    ["new", undefined, `Succeeded in run ${second}`],
    ["a", `Failed in run ${first}`, `Succeeded in run ${second}`],
  ]);
  await checkAccessibility(page);
  await page.getByTitle(`Failed in run ${first}`).click();
  await page.waitForURL(`**/executor?execid=${first}&job=a`);
});

test("a flow is locked and unlocked, and its schedule paused", async (t) => {
  const page = await open(t, new Project("locked").command("a", "true"));
  await button(page, "a").waitFor();
  await checkAccessibility(page);
  await button(page, "Lock").click();
  await page.getByLabel("Reason").fill("the warehouse is down");
  await page.keyboard.press("Enter");
  await page.getByText("the warehouse is down (admin)").waitFor();
  assert.equal(await button(page, "Execute").count(), 0);
  await button(page, "Unlock").click();
  await button(page, "Execute").waitFor();

  const { id } = await site.api("POST", "/projects/locked/flows/main/schedules", { cron: "0 2 1 1 *" });
  await page.getByRole("navigation", { name: "Views" }).getByRole("link", { name: "Schedules" }).click();
  await button(page, "Pause").click();
  await button(page, "Resume").waitFor();
  assert.equal((await site.api("GET", `/schedules/${id}`)).is_paused, true);
  await checkAccessibility(page);
});
