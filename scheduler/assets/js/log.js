// A log's page: follows an attempt's output, and moves and searches within it.

import { call } from "./api.js";
import { find } from "./dom.js";
import { LogWindow, PIECE } from "./log-window.js";
import { toast } from "./messages.js";
import { watchRun } from "./watch.js";

const PACE = 80;
const RETRY_AFTER = 3000;

const { dataset } = find("#main", HTMLElement);
const job = encodeURIComponent(dataset.job ?? "");
const text = find("#text", HTMLElement);
const place = find("#place", HTMLInputElement);
const search = find("#log-tools input", HTMLInputElement);

/** @param {number} milliseconds */
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
/** @param {unknown} error */
const complain = (error) => (error instanceof DOMException && error.name === "AbortError") || toast(error, "bad");

/** @param {number} bytes */
function size(bytes) {
  if (bytes < 1024) return `${bytes} bytes`;
  return bytes < 1 << 20 ? `${Math.round(bytes / 1024)} KiB` : `${(bytes / (1 << 20)).toFixed(1)} MiB`;
}

/** One attempt's log, for as long as the page shows it. */
class AttemptLog {
  window = new LogWindow(text, (offset, limit) => this.#read(offset, limit));
  #closed = new AbortController();
  #isComplete = false;
  /** @type {{text: string, length: number, total: number, offsets: number[], kept: number, at: number} | undefined} */
  #found;

  /** @param {string} attempt */
  constructor(attempt) {
    this.attempt = attempt;
    find("#download", HTMLAnchorElement).search = `job=${job}&attempt=${attempt}`;
    this.#follow();
  }

  close() {
    this.#closed.abort();
  }

  /**
   * @param {number} offset
   * @param {number} limit
   * @returns {Promise<import("./log-window.js").Piece>}
   */
  async #read(offset, limit, wait = 0) {
    const query = `attempt=${this.attempt}&offset=${offset}&limit=${limit}&wait=${wait}`;
    const answer = await fetch(`/api/v1/runs/${dataset.run}/jobs/${job}/log?${query}`, { signal: this.#closed.signal });
    if (!answer.ok) throw new Error((await answer.json()).detail);
    const bytes = new Uint8Array(await answer.arrayBuffer());
    const [next, complete] = ["weir-next-offset", "weir-log-complete"].map((name) => answer.headers.get(name));
    return { bytes, next: Number(next), isComplete: complete === "true" };
  }

  async #follow() {
    for (let isOpen = false; !this.#isComplete && !this.#closed.signal.aborted;) {
      try {
        if (!isOpen) await this.window.jumpTo(Infinity);
        isOpen = true;
        this.describe();
        const offset = this.window.length;
        let piece = await this.#read(offset, PIECE, 25);
        // In a flood, what matters is where the end is now.
        if (piece.bytes.length === PIECE) piece = await this.#read(-PIECE, PIECE);
        await this.window.grow(offset, piece);
        this.#isComplete = piece.isComplete;
        this.describe();
        await pause(PACE);
      } catch {
        if (this.#closed.signal.aborted) return;
        find("#state", HTMLElement).textContent = "Cannot read the log. Trying again";
        await pause(RETRY_AFTER);
      }
      // A browser has only six connections for a host.
      if (document.hidden) await new Promise((go) => document.addEventListener("visibilitychange", go, { once: true }));
    }
  }

  describe() {
    const { length, offset, isAtEnd } = this.window;
    const state = find("#state", HTMLElement);
    state.dataset.state = this.#isComplete ? "complete" : isAtEnd ? "following" : "live";
    state.textContent = `${this.#isComplete ? "Complete" : isAtEnd ? "Following" : "Still being written"} · ${size(length)}`;
    text.dataset.empty = length ? "" : this.#isComplete ? "This attempt wrote nothing." : "No output yet.";
    if (!place.matches(":active")) place.valueAsNumber = isAtEnd ? 1000 : (1000 * offset) / length;
  }

  /**
   * Goes to the next occurrence, or the one before. A new search starts from the last.
   * @param {string} wanted
   * @param {number} step
   */
  async search(wanted, step) {
    const count = find("#found", HTMLElement);
    const { length } = this.window;
    let found = this.#found;
    if (wanted && (found?.text !== wanted || found.length !== length)) {
      count.textContent = "Searching";
      const query = `job=${job}&attempt=${this.attempt}&text=${encodeURIComponent(wanted)}`;
      const { total, first, last } = await call("GET", `/ui/runs/${dataset.run}/log/search?${query}`);
      if (wanted !== search.value) return;
      const offsets = [...first, ...last];
      const at = found?.text === wanted ? offsets.indexOf(found.offsets[found.at]) : -1;
      found = { text: wanted, length, total, offsets, kept: first.length, at: at < 0 ? offsets.length - 1 - step : at };
    }
    this.#found = wanted ? found : undefined;
    if (!this.#found?.total) {
      count.textContent = wanted && "No match";
      this.window.found = undefined;
      return this.window.redraw();
    }
    const { offsets, total, kept } = this.#found;
    const at = (this.#found.at = (this.#found.at + step + offsets.length) % offsets.length);
    count.textContent = `${at + 1 + (at < kept ? 0 : total - offsets.length)} of ${total}`;
    const pattern = new RegExp(`(${wanted.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");
    this.window.found = { pattern, offset: offsets[at] ?? 0 };
    await this.window.jumpTo(this.window.found.offset);
  }
}

/** @type {AttemptLog | undefined} */
let log;

/** Unless its address names one, the page goes on to each new attempt. */
function openAttempt() {
  if (dataset.attempt === undefined) text.dataset.empty = "This job has not started, so it has no log.";
  if (dataset.attempt === log?.attempt || dataset.attempt === undefined) return;
  log?.close();
  log = new AttemptLog(dataset.attempt);
}

/** @param {number} offset */
const jumpTo = (offset) => log?.window.jumpTo(offset).then(() => log?.describe(), complain);

text.addEventListener("scroll", () => {
  log?.describe();
  log?.window.fill().catch(complain);
});
text.addEventListener("keydown", (event) => {
  if (event.key !== "Home" && event.key !== "End") return;
  event.preventDefault();
  jumpTo(event.key === "Home" ? 0 : Infinity);
});
place.addEventListener("change", () => {
  jumpTo(place.value === place.max ? Infinity : ((log?.window.length ?? 0) * place.valueAsNumber) / 1000);
});
find("#to-start", HTMLElement).addEventListener("click", () => jumpTo(0));
find("#to-end", HTMLElement).addEventListener("click", () => jumpTo(Infinity));
find("#wrap", HTMLElement).addEventListener("change", () => {
  const wasAtEnd = log?.window.isAtEnd;
  text.classList.toggle("wrapped");
  if (wasAtEnd) jumpTo(Infinity);
});
find("#log-tools form", HTMLElement).addEventListener("submit", (event) => {
  event.preventDefault();
  log?.search(search.value, Number(event.submitter?.getAttribute("value") ?? -1)).catch(complain);
});
search.addEventListener("input", () => search.value || log?.search("", 0));
document.addEventListener("refreshed", openAttempt);
openAttempt();
watchRun();
