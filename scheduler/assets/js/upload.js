// Uploads a zip that is chosen or dropped on the page, and shows each error or warning at its line.

import { Problem, call } from "./api.js";
import { element, find, icon } from "./dom.js";
import { refresh } from "./live.js";
import { notice, toast } from "./messages.js";
import { openZip } from "./zip.js";

const MOST_SHOWN = 100;
const LONGEST_LINE = 300;

const dialog = find("#upload", HTMLDialogElement);
const form = find("form", HTMLFormElement, dialog);
const picker = find("input", HTMLInputElement, form);
const chosen = find("#chosen", HTMLElement);
const findings = find("#findings", HTMLElement);
const invitation = chosen.textContent;

/**
 * @param {string[]} lines
 * @param {number} number From 1.
 */
function excerpt(lines, number) {
  const quote = (/** @type {number} */ at) =>
    element(at === number ? "mark" : "span", { "data-line": String(at) }, (lines[at - 1] ?? "").slice(0, LONGEST_LINE));
  const around = [number - 1, number, number + 1].filter((at) => at === number || lines[at - 1]);
  return element("pre", { class: "excerpt" }, ...around.map(quote));
}

/**
 * @param {Blob} zip
 * @param {Element} summary
 * @param {import("./api.js").Diagnostic[]} diagnostics
 * @param {"bad" | "warn"} tone
 */
async function report(zip, summary, diagnostics, tone) {
  const linesOf = await openZip(zip).catch(() => null);
  const shown = [summary];
  for (const { file, line, message, help } of diagnostics.slice(0, MOST_SHOWN)) {
    const lines = (line && (await linesOf?.(file).catch(() => []))) || [];
    const place = element("h3", {}, icon(tone === "bad" ? "failed" : "warning"), line ? `${file}:${line}` : file);
    const finding = element(
      "article",
      { class: `finding ${tone}` },
      place,
      element("p", { class: "sentence" }, message),
    );
    if (line && lines.length >= line) finding.append(excerpt(lines, line));
    if (help) finding.append(element("p", { class: "hint sentence" }, help));
    shown.push(finding);
  }
  const more = diagnostics.length - MOST_SHOWN;
  if (more > 0) shown.push(element("p", { class: "hint" }, `And ${more} more, which weir validate lists.`));
  findings.replaceChildren(...shown);
}

function showChoice() {
  chosen.textContent = picker.files?.[0]?.name ?? invitation;
  if (picker.files?.length) findings.replaceChildren();
}

/** @param {File} zip */
async function upload(zip) {
  form.ariaBusy = "true";
  findings.replaceChildren(element("progress", { "aria-label": "Uploading" }));
  try {
    const { version, warnings } = await call("POST", form.dataset.to ?? "", zip);
    await refresh();
    if (warnings.length)
      return await report(zip, notice(`version ${version} is live, with warnings`, "good"), warnings, "warn");
    dialog.close();
    toast(`Version ${version} is live`);
  } catch (error) {
    await report(zip, notice(error, "bad"), error instanceof Problem ? error.errors : [], "bad");
  } finally {
    // A browser does not read a file again once it has changed on disk, so a mended zip must be chosen anew.
    form.reset();
    showChoice();
    form.ariaBusy = null;
  }
}

picker.addEventListener("change", showChoice);
dialog.addEventListener("close", () => findings.replaceChildren());
form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (picker.files?.[0] && !form.ariaBusy) upload(picker.files[0]);
});
document.addEventListener("dragover", (event) => {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  if (!dialog.open) dialog.showModal();
});
document.addEventListener("drop", (event) => {
  if (!event.dataTransfer?.files.length) return;
  event.preventDefault();
  picker.files = event.dataTransfer.files;
  showChoice();
  if (!dialog.open) dialog.showModal();
  find(".primary", HTMLElement, form).focus();
});
