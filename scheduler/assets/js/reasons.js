// Says why each waiting run on the page waits. The leader has to be asked, so the page does not wait for this.

import { call } from "./api.js";

const MOST_ASKED = 20;
const ASK_EVERY = 10_000;

/** @type {WeakMap<Element, number>} */
const askedAt = new WeakMap();

async function explain() {
  if (document.hidden) return;
  for (const place of [...document.querySelectorAll("[data-why]")].slice(0, MOST_ASKED)) {
    if (!place.isConnected || Date.now() - (askedAt.get(place) ?? 0) < ASK_EVERY) continue;
    askedAt.set(place, Date.now());
    const why = await call("GET", `/api/v1/runs/${place.getAttribute("data-why")}/why`).catch(() => null);
    const [job, wait] = Object.entries(why?.jobs ?? {}).find(([, { reason }]) => reason !== "dependency") ?? [];
    if (why?.run || wait) place.textContent = why.run?.message ?? `${job}: ${wait.message}`;
  }
}

document.addEventListener("refreshed", explain);
setInterval(explain, ASK_EVERY / 2);
explain();
