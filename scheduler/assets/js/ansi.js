// Turns a terminal's output into elements. Colours and emphasis are kept, and every other escape is dropped.

import { element } from "./dom.js";

/** A control sequence with its parameters and final letter, a title or link, or any other escape. */
// eslint-disable-next-line no-control-regex
const ESCAPE = /\x1b(?:\[([0-?]*)[ -/]*([@-~]|$)|\][^\x07\x1b\n]*\x07?|[ -/]*[0-~]?)/g;
/** @type {Record<number, "bold" | "faint" | "italic" | "underline" | undefined>} */
const EMPHASES = { 1: "bold", 2: "faint", 3: "italic", 4: "underline" };

/**
 * Colours are the eight of the palette, which the theme keeps readable.
 * @typedef {{colour?: number, ground?: number, bold?: boolean, faint?: boolean, italic?: boolean, underline?: boolean}} Style
 */

/**
 * The palette's number has a bit each for red, green and blue.
 * @param {number[]} channels
 */
function nearest(channels) {
  const middle = (Math.min(...channels) + Math.max(...channels)) / 2;
  return channels.reduce((bits, level, bit) => bits | (Number(level > middle) << bit), 0);
}

/**
 * Takes the rest of a 256-colour or true-colour code out of `codes`.
 * @param {number[]} codes
 */
function extendedColour(codes) {
  if (codes.shift() === 2) return nearest(codes.splice(0, 3));
  const number = codes.shift() ?? 0;
  if (number < 16) return number % 8;
  return number < 232 ? nearest([36, 6, 1].map((step) => Math.floor((number - 16) / step) % 6)) : 0;
}

/**
 * @param {Style} before
 * @param {string} parameters
 */
function restyled(before, parameters) {
  let style = { ...before };
  const codes = parameters.split(/;|:+/).map(Number);
  for (let code = codes.shift(); code !== undefined; code = codes.shift()) {
    const [tens, unit] = [Math.floor(code / 10), code % 10];
    const [layer, emphasis] = [tens === 3 || tens === 9 ? "colour" : "ground", EMPHASES[code % 20]];
    if (code === 0) style = {};
    else if (code === 22) style.bold = style.faint = false;
    else if (emphasis && code < 30) style[emphasis] = code < 20;
    else if (![3, 4, 9, 10].includes(tens)) continue;
    else Object.assign(style, { [layer]: unit < 8 ? unit : unit === 8 ? extendedColour(codes) : undefined });
  }
  return style;
}

/** @param {Style} style */
function classesOf({ colour, ground, ...emphases }) {
  const names = Object.entries(emphases).flatMap(([name, isOn]) => (isOn ? [name] : []));
  if (colour !== undefined) names.push(`colour-${colour}`);
  if (ground !== undefined) names.push(`ground-${ground}`);
  return names.join(" ");
}

/**
 * What a terminal would leave of a line that is redrawn, as a progress bar is.
 * @param {string} line
 */
function lastDrawn(line) {
  return line.split("\r").findLast((drawn) => drawn.replace(ESCAPE, "")) ?? "";
}

/**
 * Adds `text` to `parent`, and gives the style in which it ends.
 * @param {Element} parent
 * @param {string} text
 * @param {Style} style
 * @param {RegExp} [marked] Its one group is highlighted wherever it occurs.
 */
export function appendAnsi(parent, text, style, marked) {
  const shown = text.includes("\r") ? text.split("\n").map(lastDrawn).join("\n") : text;
  const add = (/** @type {string} */ run) => {
    if (!run) return;
    const classes = classesOf(style);
    const holder = classes ? parent.appendChild(element("span", { class: classes })) : parent;
    (marked ? run.split(marked) : [run]).forEach((it, index) =>
      holder.append(index % 2 ? element("mark", {}, it) : it),
    );
  };
  let done = 0;
  for (const { 0: escape, 1: parameters = "", 2: letter, index } of shown.matchAll(ESCAPE)) {
    add(shown.slice(done, index));
    if (letter === "m") style = restyled(style, parameters);
    done = index + escape.length;
  }
  add(shown.slice(done));
  return style;
}
