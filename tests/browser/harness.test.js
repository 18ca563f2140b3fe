// The harness must notice what it promises to notice.
import assert from "node:assert/strict";
import { after, test } from "node:test";

import { checkAccessibility, Project, Site } from "./harness/index.js";

const site = await Site.start();
after(() => site.stop());

/** A page made of `body`, and the check that runs at the end of a test. */
async function pageOf(body, headers = {}) {
  let end;
  const page = await site.page({ after: (check) => (end = check) }, "about:blank", { user: null });
  await page.route("**/made-up", (route) => route.fulfill({ contentType: "text/html", headers, body }));
  await page.route("**/favicon.ico", (route) => route.fulfill({ body: "" }));
  await page.goto("/made-up");
  return { page, end };
}

test("an uncaught exception fails a test", async () => {
  const { end } = await pageOf("<script>throw new Error('broken')</script>");
  await assert.rejects(end, ({ actual }) => /uncaught: Error: broken/.test(actual));
});

test("a CSP violation fails a test", async () => {
  const { end } = await pageOf("<p style='color: red'>", { "content-security-policy": "default-src 'self'" });
  await assert.rejects(end, ({ actual }) => /Content Security Policy/.test(actual));
});

test("text that is too faint in the dark theme alone fails a test", async () => {
  const faint = "<style>@media (prefers-color-scheme: dark) { p { color: #eee } }</style>";
  const { page, end } = await pageOf(`<html lang=en><title>T</title>${faint}<p>Hard to read`);
  await assert.rejects(checkAccessibility(page), ({ actual }) => /color-contrast/.test(actual));
  await end();
});

test("a held job says what it is told, and ends when it is told", async () => {
  const project = await site.upload(new Project("held").held("a"));
  const run = await site.run("held");
  project.say(run, "a", "hello\n");
  project.release(run, "a", 3);
  await site.ends(run, "FAILED");
  assert.match(await site.api("GET", `/runs/${run}/jobs/a/log`), /a is at work\nhello\n/);
});
