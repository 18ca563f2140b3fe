// The schedule editor. It changes the definition that the page came with, so options that it does not show are kept.

import { call } from "./api.js";
import { element, find, on } from "./dom.js";
import { fillForm, readForm, send } from "./forms.js";
import { keepPreview, suggestZones } from "./preview.js";
import { relative } from "./time.js";

const KINDS = ["cron", "every", "at"];

const form = find("#editor", HTMLFormElement);
const when = find("#when", HTMLElement);
const options = find("#options", HTMLElement);
const rules = find("#rules", HTMLElement);
const stored = JSON.parse(form.dataset.definition ?? "");

function showKind() {
  const { kind } = readForm(find("#kind", HTMLElement));
  for (const name of KINDS) {
    const fields = find(`[data-kind=${name}]`, HTMLFieldSetElement);
    fields.hidden = fields.disabled = name !== kind;
  }
}

/** @param {Record<string, any>} rule */
function addRule(rule) {
  const row = rules.appendChild(
    document.importNode(find("fieldset", Element, find("#rule", HTMLTemplateElement).content), true),
  );
  fillForm(row, { ...rule, limit: rule.by ? "by" : "within", time: rule.by ?? rule.within });
  return row;
}

/** @param {Element} row */
function readRule(row) {
  const { limit, time, ...rule } = readForm(row);
  return { ...rule, [limit]: time };
}

function definition() {
  const changed = structuredClone(stored);
  for (const kind of KINDS) delete changed[kind];
  readForm(options, readForm(when, changed));
  changed.options.slas = [...rules.children].map(readRule);
  changed.options.pipeline_level =
    changed.options.concurrency === "pipeline" ? (stored.options.pipeline_level ?? 1) : null;
  return changed;
}

async function firings() {
  const answer = await call("GET", `/ui/firings?${new URLSearchParams(readForm(when))}`);
  if (!answer?.firings) throw new Error(answer?.refusal ?? "your session has ended; reload the page");
  const item = (/** @type {[string, string]} */ [at, clock]) =>
    element(
      "li",
      {},
      element("div", {}, clock.replace(/:00$/, "")),
      element("span", { class: "hint" }, relative(new Date(at))),
    );
  const rhythm = element("li", {}, element("b", {}, answer.rhythm));
  return [element("ul", { class: "items" }, rhythm, ...answer.firings.map(item))];
}

on("input", "#kind", showKind);
on("input", ".rule [name=limit]", (limit) => {
  const row = limit.closest(".rule") ?? rules;
  find("[name=time]", HTMLInputElement, row).placeholder = readForm(row).limit === "by" ? "07:00" : "2h";
});
on("click", "[data-preset]", ({ dataset }) => {
  fillForm(when, { cron: dataset.preset });
  form.dispatchEvent(new Event("input"));
});
on("click", "#add-rule", () => find("[name=time]", HTMLElement, addRule({})).focus());
on("click", ".rule button", (button) => button.closest(".rule")?.remove());
form.addEventListener("submit", (event) => {
  event.preventDefault();
  send(form, definition);
});

fillForm(form, { ...stored, kind: KINDS.find((kind) => stored[kind]) });
stored.options.slas.forEach(addRule);
showKind();
suggestZones();
keepPreview(form, firings);
