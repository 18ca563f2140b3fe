// Keeps a page current.
//
// <main data-live="project=P&type=run"> is rendered again whenever the site has an event that passes that filter,
// and also every data-every seconds if that is given. An element with data-keep is left as it is, and one with an id
// is never taken for another. After a refresh, the document gets the event "refreshed".

import { find } from "./dom.js";
import { showTimes } from "./time.js";

const RETRY_AFTER = 3000;

/**
 * Hears the site's events from the moment that the page was made.
 * @param {string} filter The query of /api/v1/events/stream.
 * @param {(event: any) => void} hear Gets each CloudEvent.
 */
export function follow(filter, hear) {
  listen(`/api/v1/events/stream?${filter}`, document.documentElement.dataset.feed ?? "0", hear);
}

/**
 * Hears a stream, and gives the function that stops that. A hidden tab gives up its connection, since a browser has
 * only six for a host, and catches up when it is shown.
 * @param {string} address With a query, to which `after` is added.
 * @param {string} after The id of the last message already seen.
 * @param {(message: any) => void} hear
 */
export function listen(address, after, hear) {
  const offline = find("#offline", HTMLElement);
  /** @type {EventSource | undefined} */
  let source;
  const connect = () => {
    source?.close();
    if (document.hidden) return;
    const opened = (source = new EventSource(`${address}&after=${after}`));
    opened.onopen = () => (offline.hidden = true);
    opened.onmessage = (message) => {
      after = message.lastEventId;
      hear(JSON.parse(message.data));
    };
    opened.onerror = () => {
      // The server ends every stream after a while, so only a second failure means trouble.
      setTimeout(
        () => (offline.hidden = document.hidden || source?.readyState !== EventSource.CONNECTING),
        2 * RETRY_AFTER,
      );
      if (opened.readyState !== EventSource.CLOSED) return;
      offline.hidden = false;
      setTimeout(() => refresh().then(connect), RETRY_AFTER);
    };
  };
  document.addEventListener("visibilitychange", connect);
  connect();
  return () => {
    source?.close();
    document.removeEventListener("visibilitychange", connect);
  };
}

/**
 * Changes only what differs, so that focus, scrolling, ticked boxes and open details stay.
 * @param {Element} old
 * @param {Element} fresh
 */
export function morph(old, fresh) {
  if (old.hasAttribute("data-keep") || old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const idOf = (/** @type {Node} */ node) => (node instanceof Element ? node.id : "");
  const wanted = new Set([...fresh.children].map(idOf));
  for (const child of [...old.children]) if (child.id && !wanted.has(child.id)) child.remove();
  const named = new Map([...old.children].map((child) => [child.id, child]));
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const twin = idOf(child) ? named.get(idOf(child)) : next && !idOf(next) ? next : undefined;
    const kept = twin?.nodeName === child.nodeName ? twin : child;
    if (kept === next) next = next.nextSibling;
    else old.insertBefore(kept, next);
    if (kept === child) continue;
    if (kept instanceof Element && child instanceof Element) morph(kept, child);
    else if (kept.nodeValue !== child.nodeValue) kept.nodeValue = child.nodeValue;
  }
  while (next) {
    const stale = next;
    next = next.nextSibling;
    stale.remove();
  }
}

let latest = 0;

/** Renders <main> again. */
export async function refresh() {
  const turn = ++latest;
  const html = await fetch(location.href).then(
    (answer) => (answer.status < 500 ? answer.text() : ""),
    () => "",
  );
  if (!html || turn !== latest) return;
  const page = new DOMParser().parseFromString(html, "text/html");
  const main = page.getElementById("main");
  if (!main) return location.reload();
  // Another tab may have logged in anew.
  document.documentElement.dataset.csrf = page.documentElement.dataset.csrf;
  showTimes(main);
  morph(find("#main", HTMLElement), main);
  document.dispatchEvent(new Event("refreshed"));
}

let [isStale, isBusy, leastPause] = [false, false, 100];

/** Refreshes at once, or after the refresh under way and a pause. */
export async function changed() {
  isStale = true;
  if (isBusy) return;
  isBusy = true;
  while (isStale) {
    isStale = false;
    const start = performance.now();
    await refresh();
    // On a busy site, a page takes no more than a fifth of the time of whatever serves it.
    await new Promise((resolve) => setTimeout(resolve, Math.max(leastPause, 4 * (performance.now() - start))));
  }
  isBusy = false;
}

export function keepPageCurrent() {
  const { live, every } = find("#main", HTMLElement).dataset;
  if (live !== undefined) {
    // A list that hears of a whole site would be too restless to read.
    leastPause = 1000;
    follow(live, changed);
  }
  if (every) setInterval(() => document.hidden || changed(), Number(every) * 1000);
}
