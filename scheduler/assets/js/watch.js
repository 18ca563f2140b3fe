// What a run's page and a log's page share: following the run, and marking a job done after its end.
//
// <main> has data-going until the run ends, and data-drifts while something can change that the run does not announce.

import { find } from "./dom.js";
import { readForm, send } from "./forms.js";
import { changed, listen } from "./live.js";

const DRIFT_EVERY = 3000;

/** @typedef {Record<number, import("./graph.js").Look>} Looks */

/** @param {(looks: Looks) => void} [paint] Gets how every node looks, and after that those that change. */
export function watchRun(paint) {
  const { dataset } = find("#main", HTMLElement);
  setInterval(() => "drifts" in dataset && !document.hidden && changed(), DRIFT_EVERY);
  if (!paint && !("going" in dataset)) return;
  const stop = listen(`/ui/runs/${dataset.run}/changes?`, paint ? "0" : (dataset.event ?? "0"), (message) => {
    if (message.hasEnded) stop();
    paint?.(message.looks);
    if (message.lastEvent > Number(dataset.event) || (message.hasEnded && "going" in dataset)) changed();
  });
}

// A job's name may hold a dot, so it cannot be part of a field's name.
document.addEventListener(
  "submit",
  (event) => {
    const form = event.target;
    if (!(form instanceof HTMLFormElement) || form.id !== "done-and-rerun") return;
    event.preventDefault();
    const { job, note, ...rest } = readForm(form);
    send(form, () => ({ ...rest, done: { [job]: note } }));
  },
  { capture: true },
);
