// What the schedule editor and the backfill form share.

import { element, find } from "./dom.js";
import { notice } from "./messages.js";

const TYPING_PAUSE = 150;

/**
 * Keeps #preview showing what `make` gives for the form as it stands. An answer that is overtaken is dropped.
 * @param {HTMLElement} form
 * @param {() => Promise<Node[]>} make
 */
export function keepPreview(form, make) {
  let [timer, latest] = [0, 0];
  const show = async () => {
    const turn = ++latest;
    const nodes = await make().catch((error) => [notice(error, "warn")]);
    if (turn === latest) find("#preview", HTMLElement).replaceChildren(...nodes);
  };
  form.addEventListener("input", () => {
    clearTimeout(timer);
    timer = window.setTimeout(show, TYPING_PAUSE);
  });
  show();
}

export function suggestZones() {
  const zones = ["UTC", ...Intl.supportedValuesOf("timeZone")];
  find("#zones", HTMLElement).append(...zones.map((value) => element("option", { value })));
}
