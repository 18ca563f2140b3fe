import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import { launch, openPage } from "./browser.js";
import { scratch } from "./scratch.js";
import { waitFor } from "./wait.js";

/** Of `admin`, and of any user that a test does not give another. */
export const PASSWORD = "a password for tests";

const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
const WEIR = resolve(ROOT, process.env.TEST_WEIR ?? join(process.env.CARGO_TARGET_DIR ?? "target", "debug/weir"));
const ENVIRONMENT = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("WEIR_")));

/** A `weir solo` of its own, and a Chromium to visit it with. */
export class Site {
  url = "";
  /** The bearer token of `admin`. */
  token = "";
  /** What the server has logged. */
  log = "";
  #server;
  #browser;

  static async start(flags = []) {
    const site = new Site();
    const words = ["solo", "--listen", "127.0.0.1:0", "--data", join(scratch(), "data"), "--slots", "16", ...flags];
    const env = { ...ENVIRONMENT, WEIR_ADMIN_PASSWORD: PASSWORD };
    site.#server = spawn(WEIR, words, { env, stdio: ["ignore", "ignore", "pipe"] });
    process.on("exit", () => site.#server.kill("SIGKILL"));
    site.#server.stderr.on("data", (text) => (site.log += text));
    await once(site.#server, "spawn");
    site.url = await waitFor("the server to listen", () => {
      assert.equal(site.#server.exitCode, null, site.log);
      return site.log.match(/listening on (\S+)\s/)?.[1];
    });
    const basic = `Basic ${btoa(`admin:${PASSWORD}`)}`;
    site.token = (await site.api("POST", "/tokens", { name: "tests" }, basic)).token;
    return site;
  }

  async stop() {
    await (await this.#browser)?.close();
    // The first signal waits for running jobs, and the second kills them.
    await waitFor("the server to stop", () => {
      this.#server.kill("SIGTERM");
      return this.#server.exitCode !== null || this.#server.signalCode !== null;
    });
    assert.doesNotMatch(this.log, /panicked/);
  }

  /** Calls the REST API as `admin`, at a path below `/api/v1`. A refusal throws. */
  async api(method, path, body, authorization = `Bearer ${this.token}`) {
    const headers = { authorization, "content-type": "application/json" };
    const response = await fetch(`${this.url}/api/v1${path}`, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    assert(response.ok, `${method} ${path} gave ${response.status}: ${text}`);
    return response.headers.get("content-type")?.includes("json") ? JSON.parse(text) : text;
  }

  /** Runs the `weir` command as `admin`, and gives what it printed. */
  async cli(...words) {
    const env = { ...ENVIRONMENT, WEIR_URL: this.url, WEIR_TOKEN: this.token };
    return (await promisify(execFile)(WEIR, words, { env, cwd: ROOT, maxBuffer: Infinity })).stdout;
  }

  /** Takes a `Project`, or any `{name, path}`. */
  async upload(project) {
    await this.cli("upload", project.path, "--project", project.name);
    return project;
  }

  /** Starts a run, and gives its id. */
  async run(project, options = {}, flow = "main") {
    const [p, f] = [project, flow].map(encodeURIComponent);
    return (await this.api("POST", `/projects/${p}/flows/${f}/runs`, options)).id;
  }

  /** Waits for a run's end, which must be `status`. */
  async ends(run, status) {
    const ended = await this.api("GET", `/runs/${run}?wait=120`);
    assert.equal(ended.status, status, ended.reason);
    return ended;
  }

  /**
   * Opens `path` for the test `t`, logged in as `user`, or as nobody if that is null. Other options are those of
   * Playwright's `newContext`, such as `viewport`, `colorScheme` and `timezoneId`.
   */
  async page(t, path, { user = "admin", password = PASSWORD, ...options } = {}) {
    const page = await openPage(await (this.#browser ??= launch()), t, this.url, options);
    if (user !== null) await logIn(page, user, password);
    await page.goto(path);
    return page;
  }
}

async function logIn(page, name, secret) {
  const answer = await page.request.post("/login", { form: { name, secret, next: "/" }, maxRedirects: 0 });
  assert.equal(answer.status(), 303, `${name} cannot log in`);
}
