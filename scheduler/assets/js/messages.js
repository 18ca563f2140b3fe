// Toasts, notices and questions.

import { element, find, icon } from "./dom.js";

const ICONS = { good: "succeeded", warn: "warning", bad: "failed" };
const KEPT = "weir.toasts";

/** @typedef {keyof typeof ICONS} Tone */

/**
 * @param {unknown} message Text or an error.
 * @param {Tone} tone
 */
export function notice(message, tone) {
  const text = element("p", { class: "sentence" }, message instanceof Error ? message.message : String(message));
  return element("div", { class: `notice ${tone}` }, icon(ICONS[tone]), text);
}

/**
 * @param {unknown} message Text or an error.
 * @param {Tone} [tone]
 */
export function toast(message, tone = "good") {
  const shown = find("#toasts", HTMLElement).appendChild(notice(message, tone));
  shown.addEventListener("click", () => getSelection()?.isCollapsed && shown.remove());
  setTimeout(() => shown.remove(), tone === "good" ? 5000 : 15000);
}

/**
 * Goes to another page, and shows the toasts there.
 * @param {string} address
 * @param {[string, Tone][]} [toasts]
 */
export function goTo(address, toasts = []) {
  sessionStorage.setItem(KEPT, JSON.stringify(toasts));
  location.assign(address);
}

export function showKeptToasts() {
  for (const [message, tone] of JSON.parse(sessionStorage.getItem(KEPT) ?? "[]")) toast(message, tone);
  sessionStorage.removeItem(KEPT);
}

/**
 * Asks before something that is hard to undo.
 * @param {{question: string, detail?: string, action: string, isDangerous?: boolean}} wording
 * @returns {Promise<boolean>}
 */
export function confirm({ question, detail = "", action, isDangerous = false }) {
  const dialog = find("#confirm", HTMLDialogElement);
  find("h2", HTMLElement, dialog).textContent = question;
  Object.assign(find("p", HTMLElement, dialog), { textContent: detail, hidden: !detail });
  const yes = find(".primary", HTMLElement, dialog);
  yes.textContent = action;
  yes.classList.toggle("danger", isDangerous);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}
