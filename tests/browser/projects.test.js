// Logging in, projects and what they hold, and the site's users.
import assert from "node:assert/strict";
import { after, test } from "node:test";

import {
  answer,
  button,
  checkAccessibility,
  expectError,
  link,
  PASSWORD,
  Project,
  Site,
  toast,
  zipOf,
} from "./harness/index.js";

const site = await Site.start(["--trust-users"]);
after(() => site.stop());

const project = (name) => site.upload(new Project(name).config("region", "north").command("load", "echo one"));

test("a link leads through the login to its page, and logging out ends the session", async (t) => {
  const page = await site.page(t, "/history?status=FAILED", { user: null });
  expectError(page, /401/);
  await page.getByLabel("User name").fill("admin");
  await page.getByLabel("Password").fill("not the password");
  await button(page, "Log in").click();
  await page.getByRole("alert").getByText("the password is wrong").waitFor();
  await checkAccessibility(page);
  await page.keyboard.type(`${PASSWORD}\n`);
  await page.waitForURL("/history?status=FAILED");

  await page.getByLabel("Menu of admin").click();
  await page.getByLabel("Dark").check();
  await page.reload();
  assert.equal(await page.evaluate("getComputedStyle(document.documentElement).colorScheme"), "dark");
  await page.getByLabel("Menu of admin").click();
  await button(page, "Log out").click();
  await page.waitForURL("/login");
  assert.equal((await page.request.get("/api/v1/me")).status(), 401);
});

test("a bad zip shows each error at its line, a dropped one goes live, and it can be rolled back", async (t) => {
  const page = await site.page(t, "/index");
  expectError(page, /422/);
  await button(page, "New project").click();
  await answer(page, { name: "uploads", description: "For the night" });
  await page.waitForURL("/manager?project=uploads");

  const first = { "etl/extract.job": "type=command\ncommand=true\n" };
  const upload = async (files) => {
    await page.getByLabel("Zip", { exact: true }).setInputFiles(zipOf(files));
    await answer(page);
  };
  await button(page, "Upload").click();
  await upload({ ...first, "etl/load.job": "type=command\ndependencies=extrct\ncommand=echo <b>\n" });
  const finding = page.locator(".finding.bad");
  assert.match(await finding.locator("h3").textContent(), /load\.job:2$/);
  assert.equal(await finding.locator("mark").textContent(), "dependencies=extrct");
  assert.match(await finding.textContent(), /command=echo <b>.*`extract`/);
  await checkAccessibility(page);
  assert.equal((await site.api("GET", "/projects/uploads")).version, null);
  await upload(first);
  await link(page, "extract").waitFor();

  const dataTransfer = await page.evaluateHandle(
    (bytes) => {
      const dropped = new globalThis.DataTransfer();
      dropped.items.add(new File([new Uint8Array(bytes)], "dropped.zip"));
      return dropped;
    },
    [...zipOf({ "report.job": "type=command\ncommand=echo *\n" }).buffer],
  );
  await page.dispatchEvent("main", "drop", { dataTransfer });
  await answer(page);
  assert.equal(await page.locator(".finding.warn mark").textContent(), "command=echo *");
  await button(page, "Close").click();

  await link(page, "Versions").click();
  await button(page, "Roll back").click();
  await answer(page);
  await page.locator("#version-1").getByText("Live").waitFor();
  assert.deepEqual((await site.api("GET", "/projects/uploads")).flows, ["extract"]);
});

test("a job shows where each property comes from, takes an edit, and lists its runs", async (t) => {
  await project("jobs");
  const run = await site.run("jobs");
  await site.ends(run, "SUCCEEDED");
  const page = await site.page(t, "/manager?project=jobs&flow=main&job=load");
  assert.match(await page.getByRole("row", { name: /^region/ }).textContent(), /north\s*main\.flow:3\s*Inherited/);
  await button(page, "Edit command").click();
  await answer(page, { value: "echo two" });
  await page.getByText("Uploaded as echo one").waitFor();
  const command = async () => {
    const { properties } = await site.api("GET", "/projects/jobs/flows/main/jobs/load");
    return properties.find(({ key }) => key === "command").value;
  };
  assert.equal(await command(), "echo two");
  await button(page, "Undo the edits").click();
  await answer(page);
  await toast(page, "Edits undone");
  assert.equal(await command(), "echo one");
  await link(page.getByRole("main"), "History").click();
  await link(page, `Log of run ${run}`).waitFor();
});

test("an admin adds a user and grants READ, who then sees no action and is refused one", async (t) => {
  await project("guarded");
  const page = await site.page(t, "/groups");
  await button(page, "Add a role").click();
  await answer(page, { name: "creator", CREATEPROJECTS: true });
  await toast(page, "Role saved");
  await link(page, "Users").click();
  await button(page, "Add a user").click();
  await answer(page, { name: "reader", password: PASSWORD, groups: "night shift, analysts", creator: true });
  await toast(page, "User added");
  const { groups, roles } = await site.api("GET", "/users/reader");
  assert.deepEqual([groups.sort(), roles], [["analysts", "night shift"], ["creator"]]);

  await page.goto("/manager?project=guarded&permissions");
  await button(page, "Grant access").click();
  await answer(page, { group: true, name: "night shift", READ: true, EXECUTE: true });
  await toast(page, "Permissions saved");
  const reader = await site.page(t, "/manager?project=guarded", { user: "reader" });
  expectError(reader, /403/);
  await link(reader, "Backfill").click();
  await reader.locator(".dates").waitFor();

  await button(page, "Change night shift").click();
  await page.locator("input[value=EXECUTE]").uncheck();
  await answer(page);
  await page.locator("dialog[open]").waitFor({ state: "detached" });
  await button(reader, "Start backfill").click();
  await reader.getByRole("alert").getByText("reader lacks EXECUTE").waitFor();
  await reader.goto("/manager?project=guarded");
  await link(reader, "main").waitFor();
  assert.equal(await reader.locator("main button, main td .button").count(), 0);
  await reader.goto("/users");
  await reader.getByRole("heading", { name: "You do not have access" }).waitFor();
});

test("a project's secrets, proxy users, webhooks and description are changed, and it is deleted", async (t) => {
  await project("kept");
  const page = await site.page(t, "/manager?project=kept&secrets");
  await button(page, "Add a secret").click();
  await answer(page, { name: "DB_PASSWORD", value: "open-sesame" });
  await page.getByText("${weir.secret.DB_PASSWORD}").waitFor();

  await link(page, "Permissions").click();
  await button(page, "Edit").click();
  await answer(page, { accounts: "hive, etl" });
  await toast(page, "Proxy users saved");

  await link(page, "Alerts").click();
  await button(page, "Add a webhook").click();
  // The project never runs, so nothing is sent.
  await answer(page, { url: `${site.url}/unused`, success: true });
  await page.locator("#reveal[open]").waitFor();
  assert.match(await page.locator("#revealed").textContent(), /^\S{20,}$/);
  await button(page, "Done").click();
  const [webhook] = await site.api("GET", "/webhooks");
  assert.deepEqual([webhook.project, webhook.on.sort()], ["kept", ["failure", "firing", "sla", "success"]]);

  await link(page, "Settings").click();
  await page.getByLabel("Description").fill("Soon gone");
  await button(page, "Save").click();
  await toast(page, "Description saved");
  const { description, proxy_users } = await site.api("GET", "/projects/kept");
  assert.deepEqual([description, proxy_users.sort()], ["Soon gone", ["etl", "hive"]]);
  await link(page.getByRole("main"), "Audit log").click();
  await page.getByText("added the secret DB_PASSWORD").waitFor();

  await link(page, "Settings").click();
  await button(page, "Delete").click();
  await answer(page);
  await toast(page, "Project deleted");
  await assert.rejects(site.api("GET", "/projects/kept"), /404/);
});

test("a user makes and revokes a token, and changes their password", async (t) => {
  await site.api("POST", "/users", { name: "oncall", password: PASSWORD });
  const page = await site.page(t, "/account", { user: "oncall" });
  await button(page, "New token").click();
  await answer(page, { name: "CI", password: PASSWORD });
  const bearer = `Bearer ${await page.locator("#reveal[open] #revealed").textContent()}`;
  assert.equal((await site.api("GET", "/me", undefined, bearer)).name, "oncall");
  await button(page, "Done").click();
  await button(page, "Revoke").click();
  await answer(page);
  await toast(page, "Token revoked");
  await assert.rejects(site.api("GET", "/me", undefined, bearer), /401/);

  await page.getByLabel("Current password").fill(PASSWORD);
  await page.getByLabel("New password").fill("another password");
  await button(page, "Change password").click();
  await page.waitForURL("/login");
  await site.page(t, "/", { user: "oncall", password: "another password" });
});
