// Makes buttons, forms and dialogs work from their attributes.
//
// On a button or a form:
//   data-api="POST /api/v1/..."  The call. A {name} in the path takes that field out of the body.
//   data-body='{"a": 1}'         The body, to which a form adds its fields.
//   data-confirm="Question?"     Asks first, with data-detail under the question.
//   data-done="Saved"            The toast. The answer's warnings are shown too.
//   data-then="/page?id={id}"    Where to go next, filled from the answer. Without it, the page is refreshed.
//   data-send="FIELD"            Sends that field's value alone.
//   data-reveal="KEY"            Shows that part of the answer in the dialog #reveal.
// The element then gets the event "done", with the answer as its detail.
//
// A field named a.b sets {"a": {"b": ...}}, and an empty one is left out unless it has data-empty. A checkbox gives
// a boolean, or with a name that ends in [] adds its value to a list. data-as is number, list (of words),
// names (which may hold spaces), or pairs (key=value lines).
//
// A form with data-filter goes to its own page with its filled fields, as soon as a choice changes.
//
// On a button: data-open="ID" opens that dialog, with its fields set from the JSON of data-fill; data-close closes
// its own; data-copy="ID" copies that element's text.

import { call } from "./api.js";
import { find, on } from "./dom.js";
import { refresh } from "./live.js";
import { confirm, goTo, notice, toast } from "./messages.js";
import { zone } from "./time.js";

/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Field */

/** @param {Element} within */
function fieldsOf(within) {
  return /** @type {Field[]} */ ([...within.querySelectorAll(":is(input, select, textarea)[name]:enabled")]);
}

/** @param {string} text */
function pairs(text) {
  const lines = text.split("\n").filter((line) => line.trim());
  return Object.fromEntries(
    lines.map((line) => {
      const at = line.indexOf("=");
      if (at < 1) throw new Error(`write "${line}" as name=value`);
      return [line.slice(0, at).trim(), line.slice(at + 1)];
    }),
  );
}

/** @type {Record<string, (text: string) => unknown>} */
const READERS = {
  number: Number,
  list: (text) => text.split(/[\s,]+/).filter(Boolean),
  names: (text) =>
    text
      .trim()
      .split(/\s*,\s*/)
      .filter(Boolean),
  pairs,
};

/** @param {any} value */
function asText(value) {
  if (typeof value !== "object") return String(value);
  return Array.isArray(value)
    ? value.join(", ")
    : Object.entries(value)
        .map((pair) => pair.join("="))
        .join("\n");
}

/**
 * @param {Element} form Or any part of one.
 * @param {Record<string, any>} [body] What the fields are added to.
 */
export function readForm(form, body = {}) {
  for (const field of fieldsOf(form)) {
    const path = field.name.replace("[]", "").split(".");
    const key = path.pop() ?? "";
    const parent = path.reduce((object, name) => (object[name] ??= {}), body);
    // Not every value survives being written as text and read again, so one that was not touched stays.
    if (field.dataset.as && key in parent && asText(parent[key] ?? "") === field.value) continue;
    const value = READERS[field.dataset.as ?? ""]?.(field.value) ?? field.value;
    const isChecked = field instanceof HTMLInputElement && field.checked;
    if (field.name.endsWith("[]")) parent[key] = [...(parent[key] ?? []), ...(isChecked ? [value] : [])];
    else if (field.type === "checkbox") parent[key] = isChecked;
    else if (field.type === "radio" && !isChecked) continue;
    else if (field.value || "empty" in field.dataset) parent[key] = value;
    else delete parent[key];
  }
  return body;
}

/**
 * @param {Element} form
 * @param {Record<string, any>} values As `readForm` gives them.
 */
export function fillForm(form, values) {
  for (const field of fieldsOf(form)) {
    const value = field.name
      .replace("[]", "")
      .split(".")
      .reduce((/** @type {any} */ object, name) => object?.[name], values);
    if (value === undefined || value === null) continue;
    if (field instanceof HTMLInputElement && ["checkbox", "radio"].includes(field.type)) {
      field.checked = value === true || [value].flat().includes(field.value);
    } else {
      field.value = asText(value);
    }
  }
}

/**
 * Shows why a form was refused, above its buttons. Without an error, it takes the last one away.
 * @param {Element} form
 * @param {unknown} [error]
 */
export function showRefusal(form, error) {
  form.querySelector(".refusal")?.remove();
  if (!error) return;
  const shown = notice(error, "bad");
  shown.classList.add("refusal");
  shown.setAttribute("role", "alert");
  const footer = form.querySelector("footer");
  if (footer) footer.before(shown);
  else form.append(shown);
  shown.scrollIntoView({ block: "nearest" });
}

/**
 * @param {string} address
 * @param {(name: string) => string} valueOf
 */
function filled(address, valueOf) {
  return address.replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(valueOf(name)));
}

/**
 * Makes the call that an element's attributes describe.
 * @param {HTMLElement} source
 * @param {() => Record<string, any>} [read] Gives the body, in place of the attributes and fields.
 */
export async function send(source, read = () => readForm(source, JSON.parse(source.dataset.body ?? "{}"))) {
  const { api = "", confirm: question, detail, done, then, send: only, reveal } = source.dataset;
  const isForm = source instanceof HTMLFormElement;
  if (source.ariaBusy) return;
  const action = (source.ariaLabel ?? source.textContent ?? "").trim();
  const isDangerous = source.classList.contains("danger");
  if (question && !(await confirm({ question, detail, action, isDangerous }))) return;
  source.ariaBusy = "true";
  try {
    const [method = "", path = ""] = api.split(" ");
    const body = read();
    const address = filled(path, (name) => {
      const value = body[name];
      delete body[name];
      return value;
    });
    const answer = await call(method, address, method === "DELETE" ? undefined : only ? body[only] : body);
    /** @type {[string, import("./messages.js").Tone][]} */
    const toasts = (answer?.warnings ?? []).map((/** @type {any} */ it) => [it.message ?? it, "warn"]);
    if (done) toasts.unshift([done, "good"]);
    if (then)
      return goTo(
        filled(then, (name) => answer[name]),
        toasts,
      );
    source.closest("dialog")?.close();
    showRefusal(source);
    source.dispatchEvent(new CustomEvent("done", { detail: answer, bubbles: true }));
    await refresh();
    if (isForm) source.reset();
    for (const [message, tone] of toasts) toast(message, tone);
    if (reveal) {
      find("#revealed", HTMLElement).textContent = answer[reveal];
      find("#reveal", HTMLDialogElement).showModal();
    }
  } catch (error) {
    if (isForm) showRefusal(source, error);
    else toast(error, "bad");
  } finally {
    source.ariaBusy = null;
  }
}

/** @param {HTMLElement} form */
function filter(form) {
  const query = new URLSearchParams(readForm(form));
  if (query.has("from") || query.has("to")) query.set("zone", zone);
  location.assign(`${location.pathname}?${query}`);
}

export function wireForms() {
  on("submit", "form[data-filter]", (form, event) => {
    event.preventDefault();
    filter(form);
  });
  on("change", "form[data-filter]", (form, event) => event.target instanceof HTMLSelectElement && filter(form));
  on("click", "button[data-api]", (button) => send(button));
  on("submit", "form[data-api]", (form, event) => {
    if (event.defaultPrevented) return;
    event.preventDefault();
    send(form);
  });
  on("click", "[data-open]", ({ dataset }) => {
    const dialog = find(`#${dataset.open}`, HTMLDialogElement);
    if (dataset.fill) {
      dialog.querySelector("form")?.reset();
      fillForm(dialog, JSON.parse(dataset.fill));
    }
    showRefusal(dialog);
    dialog.showModal();
  });
  on("click", "[data-close]", (button) => button.closest("dialog")?.close());
  on("click", "[data-copy]", async ({ dataset }) => {
    const source = find(`#${dataset.copy}`, HTMLElement);
    getSelection()?.selectAllChildren(source);
    // Only a page served over TLS or from this machine has a clipboard. Elsewhere the text stays selected.
    await navigator.clipboard?.writeText(source.textContent ?? "").then(
      () => toast("Copied"),
      () => {},
    );
  });
}
