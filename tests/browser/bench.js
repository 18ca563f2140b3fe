// Measures the pages of large runs and logs. scripts/bench-browser runs it.
import { Project, Site } from "./harness/index.js";

const site = await Site.start();
const endings = [];

/** Each job follows one or two of the sixty before it, so the graph is tangled and no part of it makes a grid. */
function tangle(name, count) {
  let seed = 1;
  const earlier = (job) => `job_${job - 1 - ((seed = (seed * 16_807) % 2_147_483_647) % Math.min(job, 60))}`;
  const parents = (job) => (job ? [...new Set([earlier(job), earlier(job)])] : ["gate"]);
  const jobs = Array.from({ length: count - 1 }, (_, n) => ({ name: `job_${n}`, type: "noop", dependsOn: parents(n) }));
  return new Project(name).held("gate").nodes(jobs);
}

function report(what, samples) {
  const sorted = samples.map(Math.round).sort((a, b) => a - b);
  console.log(`${what.padEnd(58)} median ${sorted[sorted.length >> 1]} ms, worst ${sorted.at(-1)} ms`);
}

/** Times `action` up to the frame after `selector` matches. */
async function time(page, selector, action) {
  const start = performance.now();
  await action();
  await page.waitForFunction((selector) => document.querySelector(selector), selector);
  await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve))));
  return performance.now() - start;
}

async function repeat(what, times, measure) {
  const samples = [];
  for (let turn = 0; turn < times; turn++) samples.push(await measure(turn));
  report(what, samples);
}

/** The lengths of 120 frames, in each of which an element is scrolled on. */
function frames(page, selector, step) {
  return page.locator(selector).evaluate(async (scroller, step) => {
    const times = [];
    while (times.length <= 120) {
      scroller.scrollBy(step);
      times.push(await new Promise(requestAnimationFrame));
    }
    return times.slice(1).map((time, index) => time - times[index]);
  }, step);
}

async function graph(page, count) {
  const project = await site.upload(tangle(`tangle${count}`, count));
  const run = await site.run(project.name);
  const address = `/executor?execid=${run}`;
  const drawn = ".graph:not([aria-busy]) .node[data-tone]";
  await repeat(`${count} jobs: open the graph`, 5, () => time(page, drawn, () => page.goto(address)));

  project.release(run, "gate");
  report(`${count} jobs: a frame, panning while they run`, await frames(page, ".canvas", { left: 60 }));
  await site.ends(run, "SUCCEEDED");
  await repeat(`${count} jobs: find one`, 5, (turn) => {
    const job = Math.floor((count * (turn + 1)) / 6);
    return time(page, `.found[data-node="${job + 1}"]`, () => page.getByLabel("Find a job").fill(`job_${job}`));
  });
  report(`${count} jobs: fit all`, [await time(page, ".far", () => page.getByText("Fit").click())]);
  for (const tab of ["jobs", "timeline"]) {
    await repeat(`${count} jobs: open the ${tab} tab`, 3, () =>
      time(page, "tbody", () => page.goto(`${address}&tab=${tab}`)),
    );
  }
}

/** From the end of a job's process, by its worker's clock, to the frame that shows it. */
async function statusChange(page) {
  const project = new Project("changes");
  const jobs = Array.from({ length: 15 }, (_, n) => `job_${n}`);
  for (const [n, job] of jobs.entries()) project.held(n ? `${job} job_${n - 1}` : job);
  const run = await site.run((await site.upload(project)).name);
  await page.goto(`/executor?execid=${run}`);
  await repeat("a job's end shows on the graph", jobs.length, async (turn) => {
    await page.locator(`[data-node="${turn}"][data-icon=running]`).waitFor();
    await page.waitForTimeout(300);
    const isShown = (node) => document.querySelector(`[data-node="${node}"][data-icon=succeeded]`) && Date.now();
    const shown = page.waitForFunction(isShown, turn);
    project.release(run, jobs[turn]);
    const shownAt = await (await shown).jsonValue();
    return shownAt - Date.parse((await site.api("GET", `/runs/${run}/jobs`)).jobs[turn].ended_at);
  });
}

async function log(page) {
  const line = String.raw`%08d \033[32mINFO\033[0m loader: copied one more batch of rows into the staging table\n`;
  const script = `awk 'BEGIN { for (n = 0; n < 900000; n++) printf "${line}", n }'`;
  const run = await site.run((await site.upload(new Project("log").file("a.sh", script).command("a", "sh a.sh"))).name);
  await site.ends(run, "SUCCEEDED");
  await site.cli("logs", String(run), "a");
  const address = `/executor?execid=${run}&job=a`;
  await repeat("64 MiB log: open at the end", 5, () => time(page, "[data-state=complete]", () => page.goto(address)));
  console.log(`  (${await page.locator("#state").innerText()})`);
  report("64 MiB log: a frame, scrolling", await frames(page, "#text", { top: -400 }));
  await repeat("64 MiB log: search all of it", 3, async (turn) => {
    const search = page.getByLabel("Search the whole log");
    await search.fill("");
    await search.fill(`00${turn + 1}00000`);
    return time(page, ".hit", () => search.press("Enter"));
  });
}

try {
  const viewport = { width: 1440, height: 900 };
  const page = await site.page({ after: (end) => endings.push(end) }, "about:blank", { viewport });
  await statusChange(page);
  await graph(page, 1_000);
  await graph(page, 10_000);
  await log(page);
  await Promise.all(endings.map((end) => end()));
} finally {
  await site.stop();
}
