// What holds on every page: users' text stays text, all can use it, and other sites cannot.
import assert from "node:assert/strict";
import { after, test } from "node:test";

import { checkAccessibility, expectError, Project, Site } from "./harness/index.js";

const MARKUP = `"'><img src=x class=injected>`;
const FLOW = `f${MARKUP}`;
const JOB = `j${MARKUP}`;

const site = await Site.start();
after(() => site.stop());

const nodes = [
  { name: JOB, type: "command", config: { command: "sh fail.sh", [`k${MARKUP}`]: MARKUP } },
  { name: "after", type: "noop", dependsOn: [JOB] },
];
const project = new Project("odd").file(`${FLOW}.flow`, JSON.stringify({ nodes })).held("wait");
await site.upload(project.file("fail.sh", `cat <<'END'\nerror ${MARKUP}\nEND\nexit 1\n`));
const [flow, job, params] = [encodeURIComponent(FLOW), encodeURIComponent(JOB), { note: MARKUP }];
await site.api("PATCH", "/projects/odd", { description: MARKUP });
await site.api("POST", "/users/admin/tokens", { name: MARKUP });
await site.api("PUT", "/projects/odd/secrets/KEY", { value: "open-sesame" });
await site.ends(await site.run("odd", { params }, FLOW), "FAILED");
await site.api("POST", `/projects/odd/flows/${flow}/schedules`, { at: "2090-01-01", options: { params } });
await site.api("POST", `/projects/odd/flows/${flow}/backfills`, { from: "2020-01-01", to: "2020-01-01" });
await site.api("GET", "/backfills/1?wait=60");
await site.run("odd");
await site.run("odd", { concurrency: "queue" });

/** Each with whether it shows the markup. */
const PAGES = {
  "/": true,
  "/index": true,
  [`/index?search=none${encodeURIComponent(MARKUP)}`]: true,
  "/manager?project=odd": true,
  ...Object.fromEntries(
    ["versions", "permissions", "secrets", "alerts", "logs", "settings"].map((tab) => [
      `/manager?project=odd&${tab}`,
      true,
    ]),
  ),
  [`/manager?project=odd&flow=${flow}&job=${job}`]: true,
  [`/manager?project=odd&flow=${flow}&job=${job}&history`]: true,
  [`/manager?project=${encodeURIComponent(MARKUP)}`]: true,
  "/executor": true,
  [`/history?search=${encodeURIComponent(MARKUP)}`]: true,
  "/schedule": true,
  "/schedule?id=1": true,
  "/schedule?id=1&edit": true,
  "/backfill": true,
  "/backfill?id=1": true,
  [`/backfill?project=odd&flow=${flow}`]: true,
  "/workers": false,
  "/account": true,
  "/users": false,
  "/groups": false,
  "/alerts": false,
  "/audit": true,
  "/nowhere": false,
};

test("every page shows markup as text, passes axe-core in both themes, and fits a phone", async (t) => {
  const page = await site.page(t, "/");
  expectError(page, /404.*(project=%22|nowhere)/);
  for (const [address, showsMarkup] of Object.entries(PAGES)) {
    await page.setViewportSize({ width: 1280, height: 800 });
    await page.goto(address);
    if (await page.locator("#preview").count()) await page.locator("#preview :is(li, .dates)").first().waitFor();
    assert.equal((await page.locator("main").innerText()).includes(MARKUP), showsMarkup, address);
    assert.equal(await page.locator(".injected").count(), 0, address);
    await checkAccessibility(page);
    await page.setViewportSize({ width: 375, height: 700 });
    assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 375, address);
  }
});

test("every dialog opens from the keyboard, passes axe-core, and gives the focus back", async (t) => {
  const page = await site.page(t, "/");
  for (const [address, dialog] of [
    ["/index", "create"],
    ["/manager?project=odd&permissions", "grant"],
    ["/manager?project=odd&permissions", "proxies"],
    ["/manager?project=odd&secrets", "secret"],
    [`/manager?project=odd&flow=${flow}&job=${job}`, "property"],
    ["/alerts", "webhook"],
    ["/users", "add"],
    ["/users", "change"],
    ["/groups", "group"],
    ["/groups", "role"],
    ["/account", "token"],
  ]) {
    await page.goto(address);
    await page.locator(`[data-open=${dialog}]`).last().press("Enter");
    await page.locator(`#${dialog}[open]`).waitFor();
    await checkAccessibility(page);
    await page.keyboard.press("Escape");
    await page.locator(`[data-open=${dialog}]:focus`).waitFor();
  }
});

test("a page runs no inline script, and a change without its token is refused", async (t) => {
  const page = await site.page(t, "/");
  expectError(page, /Content Security Policy/);
  await page.evaluate(
    `document.head.append(Object.assign(document.createElement("script"), { text: "hasRun = true" }))`,
  );
  assert.equal(await page.evaluate("window.hasRun"), undefined);

  const create = async (headers) =>
    (await page.request.post("/api/v1/projects", { data: { name: "new" }, headers })).status();
  const token = await page.locator("html").getAttribute("data-csrf");
  assert.deepEqual(
    [await create({}), await create({ "weir-csrf": "0" }), await create({ "weir-csrf": token })],
    [403, 403, 201],
  );
});
