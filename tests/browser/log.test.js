// A job's log.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";

import { checkAccessibility, Project, Site, waitFor } from "./harness/index.js";

const site = await Site.start();
after(() => site.stop());

const shown = (page) => page.locator("#text").textContent();
const shows = (page, text) => waitFor(JSON.stringify(text), async () => (await shown(page)).includes(text));
const below = (page) => page.locator("#text").evaluate((it) => it.scrollHeight - it.scrollTop - it.clientHeight);

async function open(t, project, job) {
  await site.upload(project);
  const run = await site.run(project.name);
  return { run, page: await site.page(t, `/executor?execid=${run}&job=${job}`) };
}

test("it waits for its job, follows the output, and goes on to the next attempt", async (t) => {
  const project = new Project("followed").held("first").held("a first", { retries: 1 });
  const { run, page } = await open(t, project, "a");
  await page.getByText("it waits for first").waitFor();
  project.release(run, "first");
  await shows(page, "a is at work\n");

  // A letter and an escape, each cut in two.
  const bytes = Buffer.from("café \x1b[1;31mred\x1b[0m plain\n10%\r100%\r\n\x1b[38;5;46mgreen\x1b[K\x1b[39m\n");
  project.say(run, "a", bytes.subarray(0, 4));
  await shows(page, "caf");
  project.say(run, "a", bytes.subarray(4, 10));
  await shows(page, "café ");
  project.say(run, "a", bytes.subarray(10));
  await shows(page, "green");
  assert.equal(await shown(page), "a is at work\ncafé red plain\n100%\ngreen\n");
  const colours = await page.locator("#text span").evaluateAll((all) => all.map((it) => [it.className, it.innerText]));
  assert.deepEqual(colours, [
    ["bold colour-1", "red"],
    ["colour-2", "green"],
  ]);
  await checkAccessibility(page);

  project.release(run, "a", 1);
  project.say(run, "a", "once more\n", 1);
  await shows(page, "once more");
  assert.equal(await shown(page), "a is at work\nonce more\n");
  await page.getByRole("link", { name: "Attempt 1" }).click();
  await shows(page, "café");
  await page.getByText("Complete").waitFor();
});

test("it stays where the reader has scrolled to, and follows again from the end", async (t) => {
  const project = new Project("scrolled").held("a");
  const { run, page } = await open(t, project, "a");
  project.say(run, "a", `${"a line\n".repeat(200)}middle\n`);
  await shows(page, "middle");
  assert((await below(page)) < 2);
  await page.getByRole("button", { name: "Start" }).click();
  await page.getByText("Still being written · 1 KiB").waitFor();
  project.say(run, "a", `${"a line\n".repeat(200)}later\n`);
  await page.getByText("Still being written · 3 KiB").waitFor();
  assert.equal(await page.locator("#text").evaluate((it) => it.scrollTop), 0);
  await page.getByRole("button", { name: "End" }).click();
  await page.getByText("Following").waitFor();
  project.say(run, "a", `${"a flood\n".repeat(100_000)}last\n`);
  await shows(page, "last");
  assert((await below(page)) < 2);
});

test("a long log opens at its end, scrolls without a gap, and is searched and downloaded whole", async (t) => {
  const lines = Array.from(
    { length: 300_000 },
    (_, n) => `${n} é ${n % 120_000 === 7 ? "Needle (x)" : "hay and hay"}\n`,
  );
  const project = new Project("long").file("text", lines.join("")).command("a", "cat text");
  const { page } = await open(t, project, "a");
  await shows(page, lines.at(-1));

  const numbers = async () =>
    (await shown(page))
      .trimEnd()
      .split("\n")
      .map((line) => parseInt(line));
  const isWhole = async () => {
    const text = await shown(page);
    const first = parseInt(text);
    const ended = text.slice(0, text.lastIndexOf("\n") + 1);
    assert(text.length < 1 << 20, "only a window is in the page");
    assert.equal(ended, lines.slice(first, first + ended.split("\n").length - 1).join(""));
  };
  for (const [top, isFar] of [
    [0, (all) => all[0] < 270_000],
    [1e9, (all) => all.at(-1) === 299_999],
  ]) {
    await waitFor("the window to move", async () => {
      await page.locator("#text").evaluate((it, top) => it.scrollTo({ top }), top);
      await isWhole();
      return isFar(await numbers());
    });
  }

  await page.getByLabel("Search the whole log").fill("needle (");
  for (const [place, line] of [
    ["3 of 3", 240_007],
    ["2 of 3", 120_007],
    ["1 of 3", 7],
  ]) {
    await page.keyboard.press("Enter");
    await page.getByText(place).waitFor();
    await page
      .locator(".hit", { hasText: new RegExp(`^${line} `) })
      .locator("mark")
      .waitFor();
  }
  await isWhole();
  await page.getByLabel("Search the whole log").fill("thread");
  await page.keyboard.press("Enter");
  await page.getByText("No match").waitFor();

  const [download] = await Promise.all([page.waitForEvent("download"), page.getByLabel("Download").click()]);
  assert.match(download.suggestedFilename(), /^\d+\.a\.0\.log$/);
  assert(readFileSync(await download.path(), "utf8") === lines.join(""), "the download is the whole log");
});

test("one enormous line is shown in parts, with its letters whole", async (t) => {
  const project = new Project("wide").file("text", `begin${"日本語".repeat(200_000)}end`).command("a", "cat text");
  const { page } = await open(t, project, "a");
  await shows(page, "end");
  assert.match(await shown(page), /^[日本語]{1,150000}end$/);
  await page.getByRole("button", { name: "Start" }).click();
  await shows(page, "begin");
  await page.locator("#text").evaluate((it) => it.scrollTo({ top: 1e9 }));
  await waitFor("more of the line", async () => (await shown(page)).length > 20_000);
  assert.match(await shown(page), /^begin(日本語)+日?本?$/);
});
