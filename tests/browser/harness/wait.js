import { setTimeout as sleep } from "node:timers/promises";

/** Long, because a busy machine must not fail a test. */
export const PATIENCE_MS = 60_000;

/** Gives the first result of `look` that is truthy. */
export async function waitFor(what, look) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    const seen = await look();
    if (seen) return seen;
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${what}`);
    await sleep(20);
  }
}
