// Shows a window on a log of any size: a few blocks of whole lines around what is being read.

import { appendAnsi } from "./ansi.js";
import { element } from "./dom.js";

/** How much is asked for at a time. */
export const PIECE = 48 << 10;
const MOST_BYTES = 6 * PIECE;
const MOST_BLOCKS = 1000;
/** More is read when the window's edge is within this many screens. */
const SCREENS_AHEAD = 2;
const NEWLINE = 10;

/**
 * @typedef {{bytes: Uint8Array, next: number, isComplete: boolean}} Piece
 * @typedef {(offset: number, limit: number) => Promise<Piece>} Reader
 * @typedef {{start: number, bytes: Uint8Array, element: HTMLElement, style: import("./ansi.js").Style}} Block
 */

/** @param {number | undefined} byte */
const isWithinLetter = (byte = 0) => (byte & 0xc0) === 0x80;

/**
 * Drops the broken line that a piece from the middle starts with, or in a very long line the broken letter.
 * @param {Uint8Array} bytes
 */
function fromLineStart(bytes) {
  const lineStart = bytes.subarray(0, PIECE / 4).indexOf(NEWLINE) + 1;
  return bytes.subarray(
    lineStart ||
      Math.max(
        0,
        bytes.subarray(0, 4).findIndex((byte) => !isWithinLetter(byte)),
      ),
  );
}

export class LogWindow {
  /** The log's length, as far as it is known. */
  length = 0;
  /** The offset past what is shown. */
  end = 0;
  /**
   * What to highlight, with the offset of the occurrence that is being looked at.
   * @type {{pattern: RegExp, offset: number} | undefined}
   */
  found;
  #scroller;
  #read;
  /**
   * The last holds the line that has not ended, and may be empty.
   * @type {Block[]}
   */
  #blocks = [];
  #jumps = 0;
  #isReading = false;

  /**
   * @param {HTMLElement} scroller
   * @param {Reader} read
   */
  constructor(scroller, read) {
    this.#scroller = scroller;
    this.#read = read;
  }

  get #start() {
    return this.#blocks[0]?.start ?? 0;
  }

  /** The height of what lies below the screen. */
  get #below() {
    return this.#scroller.scrollHeight - this.#scroller.scrollTop - this.#scroller.clientHeight;
  }

  get isAtEnd() {
    return this.end >= this.length && this.#below < 8;
  }

  /** Roughly which offset is on the screen. */
  get offset() {
    const { scrollTop } = this.#scroller;
    return this.#start + (this.end - this.#start) * (scrollTop / (scrollTop + this.#below) || 0);
  }

  /**
   * Shows the line at an offset, or with Infinity the end.
   * @param {number} offset
   */
  async jumpTo(offset) {
    const turn = ++this.#jumps;
    this.#isReading = true;
    const from = offset === Infinity ? -PIECE : Math.max(0, Math.round(offset) - PIECE / 2);
    const { bytes, next } = await this.#read(from, PIECE).finally(() => (this.#isReading &&= turn !== this.#jumps));
    if (turn !== this.#jumps) return;
    this.#blocks = [];
    this.#scroller.replaceChildren();
    this.#add(next > bytes.length ? fromLineStart(bytes) : bytes, next);
    const hit = offset === this.found?.offset && this.#scroller.querySelector(".hit");
    if (hit) (hit.querySelector("mark") ?? hit).scrollIntoView({ block: "center", inline: "nearest" });
    else this.#scrollToShare(Math.min(1, (offset - this.#start) / (next - this.#start || 1)));
    await this.fill();
  }

  /** @param {number} share */
  #scrollToShare(share) {
    this.#scroller.scrollTop = share * this.#scroller.scrollHeight;
  }

  /**
   * Takes output that was written at `offset`. It is shown at once to whoever was at the end.
   * @param {number} offset
   * @param {Piece} piece
   */
  async grow(offset, { bytes, next }) {
    const wasAtEnd = this.isAtEnd;
    this.length = Math.max(this.length, next);
    if (!wasAtEnd || next <= this.end) return;
    if (offset !== this.end || bytes.length >= PIECE) return this.jumpTo(Infinity);
    this.#add(bytes, next);
    this.#scrollToShare(1);
  }

  /** Reads on in whichever direction the screen is near the window's edge. */
  async fill() {
    while (!this.#isReading) {
      const [turn, start, end] = [this.#jumps, this.#start, this.end];
      const near = SCREENS_AHEAD * this.#scroller.clientHeight;
      const isUp = start > 0 && this.#scroller.scrollTop < near;
      if (!isUp && (end >= this.length || this.#below >= near)) return;
      const from = isUp ? Math.max(0, start - PIECE) : end;
      this.#isReading = true;
      const reading = this.#read(from, isUp ? start - from : PIECE);
      const { bytes, next } = await reading.finally(() => (this.#isReading &&= turn !== this.#jumps));
      if (turn !== this.#jumps || !bytes.length || start !== this.#start || (!isUp && end !== this.end)) return;
      if (isUp) this.#addAbove(from > 0 ? fromLineStart(bytes) : bytes, start);
      else this.#add(bytes, next);
    }
  }

  /** Draws the same lines again, for when `found` has changed. */
  redraw() {
    let style = {};
    this.#blocks = this.#blocks.map((old) => {
      const block = this.#block(old.start, old.bytes, style);
      old.element.replaceWith(block.element);
      style = block.style;
      return block;
    });
  }

  /**
   * @param {Uint8Array} bytes
   * @param {number} next The offset past them.
   */
  #add(bytes, next) {
    const unended = this.#blocks.pop();
    const all = new Uint8Array((unended?.bytes.length ?? 0) + bytes.length);
    all.set(unended?.bytes ?? []);
    all.set(bytes, all.length - bytes.length);
    let cut = all.lastIndexOf(NEWLINE) + 1;
    if (all.length - cut >= PIECE)
      cut =
        all.length -
        4 +
        Math.max(
          0,
          all.subarray(-4).findLastIndex((it) => !isWithinLetter(it)),
        );
    const start = next - all.length;
    const lines = this.#block(start, all.subarray(0, cut), this.#blocks.at(-1)?.style ?? {});
    const added = [...(cut ? [lines] : []), this.#block(start + cut, all.subarray(cut), lines.style)];
    this.#scroller.append(...added.map((block) => block.element));
    unended?.element.remove();
    this.#blocks.push(...added);
    this.end = next;
    this.length = Math.max(this.length, next);
    while (this.#isTooLarge && (this.#blocks[0]?.element.offsetHeight ?? 0) < this.#spare(this.#scroller.scrollTop)) {
      this.#keepingPlace(() => this.#blocks.shift()?.element.remove());
    }
  }

  /**
   * @param {Uint8Array} bytes
   * @param {number} next
   */
  #addAbove(bytes, next) {
    const block = this.#block(next - bytes.length, bytes, {});
    this.#blocks.unshift(block);
    this.#keepingPlace(() => this.#scroller.prepend(block.element));
    while (this.#isTooLarge && (this.#blocks.at(-1)?.element.offsetHeight ?? 0) < this.#spare(this.#below)) {
      const dropped = this.#blocks.pop();
      dropped?.element.remove();
      this.end = dropped?.start ?? 0;
    }
    // `#add` draws the last block again, which should not be a whole piece.
    if (this.#blocks.at(-1)?.bytes.at(-1) === NEWLINE) this.#blocks.push(this.#block(this.end, new Uint8Array(), {}));
  }

  get #isTooLarge() {
    return this.end - this.#start > MOST_BYTES || this.#blocks.length > MOST_BLOCKS;
  }

  /**
   * How much of a height off the screen can go without being read again at once.
   * @param {number} height
   */
  #spare(height) {
    return height - SCREENS_AHEAD * this.#scroller.clientHeight;
  }

  /** @param {() => void} changeAbove */
  #keepingPlace(changeAbove) {
    const { scrollHeight, scrollTop } = this.#scroller;
    changeAbove();
    this.#scroller.scrollTop = scrollTop + this.#scroller.scrollHeight - scrollHeight;
  }

  /**
   * @param {number} start
   * @param {Uint8Array} bytes
   * @param {import("./ansi.js").Style} style
   * @returns {Block}
   */
  #block(start, bytes, style) {
    const block = element("div");
    /** @type {(parent: Element, from: number, to?: number) => void} */
    const write = (parent, from, to) => {
      // As a stream, so that a letter whose end is still to come does not show as broken.
      const text = new TextDecoder().decode(bytes.subarray(from, to), { stream: true });
      style = appendAnsi(parent, text, style, this.found?.pattern);
    };
    const hit = (this.found?.offset ?? -1) - start;
    if (hit < 0 || hit >= bytes.length) {
      write(block, 0);
    } else {
      const [lineStart, lineEnd] = [
        bytes.lastIndexOf(NEWLINE, hit) + 1,
        bytes.indexOf(NEWLINE, hit) + 1 || bytes.length,
      ];
      write(block, 0, lineStart);
      write(block.appendChild(element("div", { class: "hit" })), lineStart, lineEnd);
      write(block, lineEnd);
    }
    return { start, bytes, element: block, style };
  }
}
