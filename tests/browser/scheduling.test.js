// The home page, history, workers, schedules and backfills.
import assert from "node:assert/strict";
import { after, test } from "node:test";

import {
  answer,
  button,
  checkAccessibility,
  expectError,
  link,
  Project,
  Site,
  toast,
  waitFor,
} from "./harness/index.js";

const site = await Site.start(["--site-zone", "UTC"]);
after(() => site.stop());

const schedule = (project, definition) => site.api("POST", `/projects/${project}/flows/main/schedules`, definition);

test("home follows the night as it goes, groups failures by cause, and reruns one", async (t) => {
  const [sales, finance, other] = ["sales", "finance", "other"].map((name) =>
    new Project(name).held("load").command("report load", "true"),
  );
  for (const project of [sales, finance, other]) await site.upload(project);
  const page = await site.page(t, "/", { timezoneId: "Asia/Tokyo" });
  await page.getByText("Nothing needs you").waitFor();

  const late = { slas: [{ must: "finish", within: "1s" }] };
  const runs = [await site.run("sales", late), await site.run("finance"), await site.run("other")];
  const queued = await site.run("other", { concurrency: "queue" });
  await page.locator(`#running-${runs[2]}`).waitFor();
  await page.locator("#waiting").getByText(`queued behind run ${runs[2]}`).waitFor();
  await page.locator("#late").getByText("did not finish within 1s").waitFor();
  await button(page, `Cancel run ${queued}`).click();
  await answer(page);
  await site.ends(queued, "KILLED");

  const said = ["02:00:01 ERROR db refused port 1\n", "02:07:44 ERROR db refused port 2\n", "KeyError: 'region'\n"];
  [sales, finance, other].forEach((project, index) => {
    project.say(runs[index], "load", said[index]);
    project.release(runs[index], "load", 1);
  });
  await page.getByText("4 runs, 3 causes").waitFor();
  assert.match(
    await page.locator(".cause").first().textContent(),
    /ERROR db refused.*2 runs.*finance.*sales.*1 job blocked/s,
  );
  const time = page.locator(`#failure-${runs[0]} time`);
  const inTokyo = new Date(Date.parse(await time.getAttribute("datetime")) + 9 * 3_600_000).toISOString().slice(11, 16);
  assert.equal((await time.textContent()).slice(-5), inTokyo);

  sales.release(queued + 1, "load");
  await button(page, `Rerun #${runs[0]}`).click();
  await answer(page);
  await page.getByText("1 failure fixed since").waitFor();

  await link(page, "History").click();
  await page.getByLabel("Status").selectOption("FAILED");
  await page.getByText("3 runs found").waitFor();
  await page.getByLabel("Project or flow").fill("FIN");
  await page.getByLabel("From").fill("2020-01-01");
  await button(page, "Filter").click();
  await page.getByText("1 run found").waitFor();
  await page.getByLabel("Find a project, flow or run").fill(`#${runs[1]}`);
  await page.keyboard.press("Enter");
  await page.waitForURL(`/executor?execid=${runs[1]}`);
});

test("a worker is drained and resumed", async (t) => {
  const page = await site.page(t, "/workers");
  await button(page, "Drain").click();
  await waitFor("the drain", async () => (await site.api("GET", "/workers"))[0].state === "draining");
  await button(page, "Resume").click();
  await page.getByText("Ready", { exact: true }).waitFor();
});

test("the editor previews firings, saves an SLA, and keeps what it does not show", async (t) => {
  await site.upload(new Project("timed").command("load", "true"));
  const page = await site.page(t, "/schedule?project=timed&flow=main&new");
  const preview = page.locator("#preview");
  await page.getByLabel("Cron expression").fill("0 99 * * *");
  await preview.locator(".notice").waitFor();
  await page.getByLabel("Time zone").fill("Europe/Berlin");
  await page.getByLabel("Starts").fill("2090-01-06");
  await button(page, "Weekdays").click();
  await preview.getByText("Fri 6 Jan 2090, 07:00").waitFor();
  assert.match(await preview.locator("li").nth(2).textContent(), /^Mon 9 Jan 2090, 07:00/);
  await button(page, "Add a rule").click();
  await page.getByLabel("Limit").selectOption("by");
  await page.locator(".rule [name=time]").fill("09:30");
  await page.getByLabel("Parameters").fill("dt=${weir.date}\nwhere=a=b");
  await checkAccessibility(page);
  await button(page, "Save schedule").click();
  await page.getByText("the run must succeed by 09:30").waitFor();
  const path = `/schedules/${new URL(page.url()).searchParams.get("id")}`;
  const { definition, next_due } = await site.api("GET", path);
  assert.deepEqual(
    [next_due, definition.options.params],
    ["2090-01-06T06:00:00Z", { dt: "${weir.date}", where: "a=b" }],
  );

  const hidden = { job_params: { load: { a: "b" } }, params: { lines: "one\ntwo" }, success_emails: [] };
  const before = (await site.api("PUT", path, { ...definition, options: { ...definition.options, ...hidden } }))
    .definition;
  await link(page, "Edit").click();
  await page.getByLabel("At intervals").check();
  await page.locator("[name=every]").fill("6h");
  await button(page, "Save schedule").click();
  await page.getByRole("heading", { name: "Every 6h" }).waitFor();
  assert.deepEqual((await site.api("GET", path)).definition, { ...before, cron: null, every: "6h" });
});

test("schedules are paused together, and what one skipped is caught up from home", async (t) => {
  await site.upload(new Project("outage").command("load", "true"));
  const [first, second] = [
    await schedule("outage", { cron: "0 0 2 1 1 ? 2090" }),
    await schedule("outage", { at: "2090-01-01" }),
  ];
  const page = await site.page(t, "/schedule");
  await page.getByLabel("Filter the schedules").fill("outage");
  await button(page, "Pause all").click();
  await page.getByText("Pause the 2 shown?").waitFor();
  await page.keyboard.press("Escape");
  await page.getByLabel("Choose all that are shown").check();
  await button(page, "Pause").click();
  await toast(page, "2 schedules paused");
  const paused = async () => (await site.api("GET", "/schedules")).filter((one) => one.is_paused).map(({ id }) => id);
  assert.deepEqual(await paused(), [first.id, second.id]);

  const path = `/schedules/${first.id}`;
  const end = new Date(Date.now() + 20_000).toISOString();
  await site.api("PUT", path, { cron: "*/10 * * * * ?", end, catch_up: "all" });
  await waitFor("its last firing", async () => (await site.api("GET", path)).next_due === null);
  await button(page, "Resume all").click();
  await answer(page);
  await toast(page, "Resumed");
  assert.deepEqual(await paused(), []);

  await link(page, "Home").click();
  await link(page, "Catch up").click();
  await button(page, "Start backfill").click();
  await page.locator("h1 [data-status=SUCCEEDED]").waitFor();
  const { dates } = await site.api("GET", `/backfills/${new URL(page.url()).searchParams.get("id")}`);
  const skipped = (await site.api("GET", `${path}/firings`)).map((firing) => firing.due_at).reverse();
  assert.deepEqual(
    dates.map(({ time }) => time),
    skipped,
  );
  await link(page, "Home").click();
  await page.locator("#tiles").waitFor();
  assert.equal(await page.locator("#unstarted").count(), 0);
});

test("a backfill is previewed, followed, and its failed date retried", async (t) => {
  const project = await site.upload(new Project("past").held("load"));
  const page = await site.page(t, "/backfill?project=past&flow=main");
  expectError(page, /400/);
  await page.getByLabel("From").fill("2020-02-28");
  await page.getByLabel("To", { exact: true }).fill("2020-01-01");
  await page.getByText("no date lies between").waitFor();
  await page.getByLabel("To", { exact: true }).fill("2020-02-29");
  await page.getByText("will process today every time").waitFor();
  assert.deepEqual(await page.locator(".dates > *").allTextContents(), ["2020-02-28", "2020-02-29"]);
  await button(page, "Start backfill").click();

  const finish = async (date, code) => {
    const address = await page.locator(".dates a.busy", { hasText: date }).getAttribute("href");
    project.release(address.split("=")[1], "load", code);
  };
  await finish("2020-02-28", 1);
  await finish("2020-02-29", 0);
  await page.getByText("1 of 2 dates succeeded").waitFor();
  await button(page, "Retry the failed dates").click();
  await finish("2020-02-28", 0);
  await page.getByText("2 of 2 dates succeeded").waitFor();
});

test("an administrator sizes a pool, and holds and releases the queue", async (t) => {
  const page = await site.page(t, "/workers");
  await button(page, "Set a pool").click();
  await answer(page, { name: "warehouse", size: "4" });
  await page.locator("#pools", { hasText: "0 of 4" }).waitFor();
  await button(page, "Hold the queue").click();
  await answer(page);
  await page.locator("#held").waitFor();
  assert.deepEqual(await site.api("GET", "/queue"), { is_held: true });
  await button(page, "Release the queue").click();
  await page.locator("#held").waitFor({ state: "detached" });
});
