// A run's page: its live graph, and the panel of the job that is chosen.

import { on } from "./dom.js";
import { Graph } from "./graph.js";
import { refresh } from "./live.js";
import { watchRun } from "./watch.js";

/** What most deserves a first look, by its icon. */
const NOTABLE = ["failed", "killed", "running", "waiting"];

const shownJob = () => new URL(location.href).searchParams.get("show");

/** @param {string} job Empty to close the panel. */
async function showJob(job) {
  const address = new URL(location.href);
  if (job) address.searchParams.set("show", job);
  else address.searchParams.delete("show");
  history.replaceState(null, "", address);
  await refresh();
  document.dispatchEvent(new Event("job-shown"));
}

/** @param {HTMLElement} frame */
function drawLiveGraph(frame) {
  /** @type {import("./watch.js").Looks} */
  const looks = {};
  const shownNode = () => graph.nodes.findIndex(({ id }) => id === shownJob());
  const graph = new Graph(frame, {
    activate(node) {
      graph.select(node);
      showJob(graph.nodes[node]?.id ?? "");
    },
    lookOf: (node) => looks[node] ?? { icon: "ready", tone: "idle", words: "Ready" },
    loaded: () => graph.select(shownNode()),
  });
  const mostNotable = () => {
    const having = (/** @type {string} */ icon) =>
      graph.nodes.findIndex((it, node) => !it.isFlow && looks[node]?.icon === icon);
    return [shownNode(), ...NOTABLE.map(having)].find((node) => node >= 0);
  };
  const painted = new Promise((resolve) => {
    watchRun((changed) => {
      Object.assign(looks, changed);
      graph.repaint(Object.keys(changed).map(Number));
      resolve(undefined);
    });
  });
  graph.start(() => painted.then(mostNotable));
  document.addEventListener("job-shown", () => {
    graph.select(shownNode());
    // The panel may have covered it.
    if (shownJob()) graph.goTo(shownNode());
  });
}

on("click", "[data-show]", async ({ dataset }, event) => {
  if (event instanceof MouseEvent && (event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  await showJob(dataset.show ?? "");
  document.getElementById("panel")?.focus({ preventScroll: true });
});
document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape" && shownJob() && !document.querySelector("dialog[open]")) showJob("");
});

const frame = document.getElementById("graph");
if (frame) drawLiveGraph(frame);
else watchRun();
