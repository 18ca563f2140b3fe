import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

import axe from "axe-core";
import { chromium } from "playwright-core";

import { PATIENCE_MS } from "./wait.js";

const expectedErrors = new WeakMap();

export function launch() {
  const folders = process.env.PATH.split(delimiter);
  const places = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) => folders.map((f) => join(f, name)));
  const executablePath = process.env.CHROMIUM ?? places.find((place) => existsSync(place));
  assert(executablePath, "Chromium is not on PATH; install it, or name it in CHROMIUM");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/**
 * A page in a profile of its own, which is closed when the test `t` ends. An uncaught exception, an error on the
 * console (which a CSP violation is) or a request to another host then fails the test.
 */
export async function openPage(browser, t, baseURL, options) {
  const context = await browser.newContext({ baseURL, locale: "en-GB", timezoneId: "UTC", ...options });
  context.setDefaultTimeout(PATIENCE_MS);
  const errors = [];
  expectedErrors.set(context, []);
  context.on("weberror", (error) => errors.push(`uncaught: ${error.error().stack}`));
  context.on("console", (message) => {
    if (message.type() === "error") errors.push(`${message.text()} at ${message.location().url}`);
  });
  context.on("request", (request) => {
    const url = request.url();
    if (url.startsWith("http") && !url.startsWith(`${baseURL}/`)) errors.push(`asked another host for ${url}`);
  });
  t.after(async () => {
    await context.close();
    const unexpected = errors.filter((error) => !expectedErrors.get(context).some((pattern) => pattern.test(error)));
    assert.deepEqual(unexpected, [], "the browser reported errors");
  });
  return context.newPage();
}

/** Chromium logs every refused request as an error. A test that provokes one says so: `expectError(page, /403/)`. */
export function expectError(page, pattern) {
  expectedErrors.get(page.context()).push(pattern);
}

/** Fails if axe-core finds anything serious on the page as it stands, in the light theme or the dark. */
export async function checkAccessibility(page) {
  await page.evaluate(axe.source);
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    const { violations } = await page.evaluate(async () => {
      // Colours are only measured once they have stopped changing.
      const ending = document.getAnimations().filter((one) => one.effect.getComputedTiming().endTime < Infinity);
      await Promise.allSettled(ending.map((animation) => animation.finished));
      return globalThis.axe.run({ resultTypes: ["violations"] });
    });
    const serious = violations
      .filter(({ impact }) => impact === "serious" || impact === "critical")
      .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}\n${node.failureSummary}`));
    assert.deepEqual(serious, [], `axe-core on ${page.url()}, ${colorScheme}`);
  }
}
