// A flow's page.

import { find } from "./dom.js";
import { wireExecute } from "./execute.js";
import { Graph } from "./graph.js";

const { dataset } = find("#main", HTMLElement);
const frame = document.getElementById("graph");
if (frame) {
  const graph = new Graph(frame, {
    activate: (node) => location.assign(dataset.jobPage + encodeURIComponent(graph.nodes[node]?.id ?? "")),
  });
  graph.start();
  let { version } = dataset;
  document.addEventListener("refreshed", () => {
    if (version !== dataset.version) graph.start();
    version = dataset.version;
  });
}

// The latest runs are on the right.
document.getElementById("grid")?.scrollTo({ left: 1e6 });

const dialog = document.getElementById("execute");
if (dialog instanceof HTMLDialogElement) wireExecute(dialog);
