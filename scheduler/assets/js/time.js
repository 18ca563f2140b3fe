// Shows <time data-as="time|relative|elapsed"> in the viewer's zone.

const DAY = 86_400_000;
const clock = new Intl.DateTimeFormat("en-GB", { hour: "2-digit", minute: "2-digit" });
const day = new Intl.DateTimeFormat("en-GB", { weekday: "short", day: "numeric", month: "short" });
const dayAndYear = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", year: "numeric" });
const inFull = new Intl.DateTimeFormat("en-GB", { dateStyle: "full", timeStyle: "long" });

export const zone = clock.resolvedOptions().timeZone;

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = Math.floor(Math.max(0, milliseconds) / 1000);
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  const rest = (/** @type {number} */ count) => String(count % 60).padStart(2, "0");
  if (seconds < 1) return `${Math.max(0, Math.round(milliseconds))}ms`;
  if (minutes < 1) return `${seconds}s`;
  if (hours < 1) return `${minutes}m ${rest(seconds)}s`;
  return hours < 24 ? `${hours}h ${rest(minutes)}m` : `${Math.floor(hours / 24)}d ${hours % 24}h`;
}

/** @param {Date} at */
export function time(at) {
  const now = new Date();
  const days = Math.round((new Date(at).setHours(0, 0, 0, 0) - new Date(now).setHours(0, 0, 0, 0)) / DAY);
  const date = (at.getFullYear() === now.getFullYear() ? day : dayAndYear).format(at);
  return `${["Yesterday", "Today", "Tomorrow"][days + 1] ?? date} ${clock.format(at)}`;
}

/** @param {Date} at */
export function relative(at) {
  const ahead = at.getTime() - Date.now();
  const minutes = Math.floor(Math.abs(ahead) / 60_000);
  if (minutes < 1) return ahead > 5000 ? "in under a minute" : "just now";
  const hours = Math.round(minutes / 60);
  const length = minutes < 60 ? `${minutes} min` : hours < 48 ? `${hours} h` : `${Math.round(hours / 24)} days`;
  return ahead > 0 ? `in ${length}` : `${length} ago`;
}

/** @type {Record<string, (at: Date) => string>} */
const FORMS = {
  time,
  relative,
  precise: (at) => at.toLocaleTimeString("en-GB"),
  elapsed: (at) => duration(Math.max(1000, Date.now() - at.getTime())),
};

/**
 * @param {ParentNode} within
 * @param {string} [selector]
 */
export function showTimes(within, selector = "time[data-as]") {
  for (const shown of within.querySelectorAll(selector)) {
    if (!(shown instanceof HTMLTimeElement)) continue;
    const at = new Date(shown.dateTime);
    const text = FORMS[shown.dataset.as ?? ""]?.(at) ?? "";
    if (shown.textContent !== text) shown.textContent = text;
    shown.title ||= inFull.format(at);
  }
}

export function keepTimesCurrent() {
  showTimes(document);
  setInterval(() => document.hidden || showTimes(document, "time[data-as=elapsed]"), 1000);
  setInterval(() => showTimes(document), 30_000);
}
