// The dialog that starts a run: which jobs are enabled, and the run's options.

import { find, on } from "./dom.js";
import { fillForm, readForm, send } from "./forms.js";
import { Graph } from "./graph.js";

/** @typedef {import("./graph.js").Node} Node */

/**
 * What must end before a node starts, or what cannot start until it has ended.
 * @param {Node[]} nodes
 * @param {number} from
 * @param {"ancestors" | "descendants"} kind
 */
function relatives(nodes, from, kind) {
  const around = new Set([from]);
  for (const node of around) around.add(nodes[node]?.container ?? from);
  /** @type {Set<number>} */
  const found = new Set();
  if (kind === "ancestors") {
    for (const steps of [around, found]) for (const node of steps) nodes[node]?.parents.forEach((it) => found.add(it));
  } else {
    nodes.forEach(({ parents }, node) => parents.some((it) => around.has(it) || found.has(it)) && found.add(node));
  }
  return found;
}

/** Lets jobs be switched on and off on a graph. An embedded flow is off when all in it is. */
class Picker {
  /**
   * The nested ids of the outermost nodes that are off.
   * @type {string[]}
   */
  disabled;
  /** @type {boolean[]} */
  #isOff = [];
  #dialog;
  #graph;

  /**
   * @param {HTMLDialogElement} dialog
   * @param {string[]} disabled
   */
  constructor(dialog, disabled) {
    this.disabled = disabled;
    this.#dialog = dialog;
    this.#graph = new Graph(find(".graph", HTMLElement, dialog), {
      activate: (node) => this.#turn([node], !this.#isOff[node]),
      lookOf: (node) =>
        this.#isOff[node]
          ? { icon: "disabled", tone: "idle", words: "disabled", note: "Disabled" }
          : { icon: "play", tone: "", words: "enabled" },
      loaded: () => {
        const ids = new Set(this.disabled);
        this.#isOff = [];
        this.#turn(
          this.#graph.nodes.flatMap(({ id }, node) => (ids.has(id) ? [node] : [])),
          true,
        );
      },
      moved: () => this.#describe(),
    });
    this.#graph.start();
    on("click", ".picker > footer button", (button) => this.#command(button.getAttribute("value")));
    find(".canvas", HTMLElement, dialog).addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
      if (!ctrlKey && !metaKey) this.#command(key.toLowerCase());
    });
  }

  /** @param {string | null} key */
  #command(key) {
    const { nodes, current } = this.#graph;
    const isOff = Boolean(this.#isOff[current]);
    if (key === "a" || key === "d")
      this.#turn(relatives(nodes, current, key === "a" ? "ancestors" : "descendants"), isOff);
    if (key === "o" || key === "e") this.#turn(nodes.keys(), key === "o");
    if (key === "o") this.#turn([current], false);
  }

  /**
   * @param {Iterable<number>} chosen
   * @param {boolean} off
   */
  #turn(chosen, off) {
    const [{ nodes }, isOff, all] = [this.#graph, this.#isOff, new Set(chosen)];
    nodes.forEach(({ container, isFlow }, node) => {
      if (container !== null && all.has(container)) all.add(node);
      isOff[node] = isFlow || (all.has(node) ? off : Boolean(isOff[node]));
    });
    for (const [node, { container }] of [...nodes.entries()].reverse()) {
      if (container !== null && !isOff[node]) isOff[container] = false;
    }
    this.disabled = nodes.filter(({ container }, node) => isOff[node] && !isOff[container ?? -1]).map(({ id }) => id);
    const jobs = nodes.flatMap(({ isFlow }, node) => (isFlow ? [] : [node]));
    const enabled = jobs.filter((node) => !isOff[node]).length;
    find("#enabled", HTMLElement).textContent = `${enabled} of ${jobs.length} jobs will run`;
    this.#graph.repaint(nodes.keys());
    this.#describe();
  }

  #describe() {
    const { nodes, current } = this.#graph;
    const verb = this.#isOff[current] ? "Disable" : "Enable";
    this.#graph.select(current);
    find("#picked", HTMLElement).textContent = nodes[current]?.id ?? "";
    find("[value=a] span", HTMLElement, this.#dialog).textContent = `${verb} ancestors`;
    find("[value=d] span", HTMLElement, this.#dialog).textContent = `${verb} descendants`;
  }
}

/**
 * As a datetime-local field takes it.
 * @param {string} time
 */
function onTheClock(time) {
  const at = new Date(time);
  return new Date(at.getTime() - at.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}

/**
 * The field is in the viewer's zone and jobs are in the site's, where it may be another day.
 * @param {HTMLInputElement} field
 */
function asJobsSeeIt({ value, dataset: { zone } }) {
  if (!value) return "The date that jobs see. Empty means now.";
  const seen = new Date(value).toLocaleString("sv-SE", { timeZone: zone });
  return `In your time zone. Jobs see ${seen} (${zone}).`;
}

/** @param {HTMLDialogElement} dialog */
export function wireExecute(dialog) {
  const form = find("form", HTMLFormElement, dialog);
  const fields = find("#options", HTMLElement, form);
  const time = find("#logical-time", HTMLInputElement, form);
  const options = JSON.parse(form.dataset.options ?? "{}");

  const concurrency = find("[name=concurrency]", HTMLSelectElement, form);
  const level = find("[name=pipeline_level]", HTMLSelectElement, form);
  const showLevel = () => (find("#pipeline", HTMLElement).hidden = level.disabled = concurrency.value !== "pipeline");
  concurrency.addEventListener("change", showLevel);

  // A value of several lines cannot be edited here, and is kept as it is.
  const params = Object.entries(options.params);
  const isEditable = (/** @type {[string, string]} */ [, value]) => form.params && !/[\r\n]/.test(value);
  fillForm(fields, {
    ...options,
    params: params
      .filter(isEditable)
      .map((pair) => pair.join("="))
      .join("\n"),
  });
  showLevel();
  if (options.time) time.value = onTheClock(options.time);
  const givenTime = time.value;
  const describeTime = () => (find("#time-seen", HTMLElement).textContent = asJobsSeeIt(time));
  time.addEventListener("input", describeTime);
  describeTime();
  find("#notifications", HTMLDetailsElement).open = Boolean(options.failure_emails ?? options.success_emails);

  /** @type {Picker | undefined} */
  let picker;
  new MutationObserver(() => (picker ??= new Picker(dialog, options.disabled))).observe(dialog, {
    attributeFilter: ["open"],
  });

  const read = () => {
    const chosen = readForm(fields, { ...options, params: {}, pipeline_level: undefined });
    chosen.params = { ...Object.fromEntries(params.filter((pair) => !isEditable(pair))), ...chosen.params };
    chosen.disabled = picker?.disabled ?? options.disabled;
    if (time.value !== givenTime) chosen.time = time.value ? new Date(time.value).toISOString() : undefined;
    // An empty list means that nobody is mailed, which an empty field cannot say.
    for (const list of ["failure_emails", "success_emails"]) if (options[list]?.length === 0) chosen[list] ??= [];
    return "repeats" in form.dataset ? { options: chosen } : chosen;
  };
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    send(form, read);
  });

  const { searchParams } = new URL(location.href);
  if (searchParams.has("again") || searchParams.has("execute")) dialog.showModal();
}
