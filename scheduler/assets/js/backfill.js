// The backfill form: shows the dates that it would run.

import { call } from "./api.js";
import { element, find, on } from "./dom.js";
import { readForm } from "./forms.js";
import { notice } from "./messages.js";
import { keepPreview, suggestZones } from "./preview.js";

/** At each end of a long list. */
const SHOWN = 20;

const form = find("#backfill", HTMLFormElement);

function showOwnTimes() {
  const fields = find("#own-times", HTMLFieldSetElement);
  fields.hidden = fields.disabled = Boolean(form.querySelector("select")?.value);
}

async function dates() {
  const count = find("#count", HTMLElement);
  count.textContent = "";
  const request = readForm(form, { preview: true });
  if (!request.from || !request.to) throw new Error("choose the first and the last date");
  const { dates, zone, warnings = [] } = await call("POST", form.dataset.api?.split(" ")[1] ?? "", request);
  count.textContent = `${dates.length} ${dates.length === 1 ? "run" : "runs"} · ${zone}`;
  // Swedish writes dates as the rest of Weir does.
  const clock = new Intl.DateTimeFormat("sv", { dateStyle: "short", timeStyle: "short", timeZone: zone });
  const item = (/** @type {{time: string}} */ { time }) =>
    element("span", {}, clock.format(new Date(time)).replace(" 00:00", ""));
  const between = dates.length - 2 * SHOWN;
  const items =
    between > 1
      ? [
          ...dates.slice(0, SHOWN).map(item),
          element("p", { class: "hint" }, `${between} more`),
          ...dates.slice(-SHOWN).map(item),
        ]
      : dates.map(item);
  return [
    ...warnings.map((/** @type {string} */ warning) => notice(warning, "warn")),
    element("div", { class: "dates" }, ...items),
  ];
}

on("input", "#backfill select", showOwnTimes);
showOwnTimes();
suggestZones();
keepPreview(form, dates);
