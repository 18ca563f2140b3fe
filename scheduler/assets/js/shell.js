// What every page runs.

import { find, on } from "./dom.js";
import { wireForms } from "./forms.js";
import { keepPageCurrent } from "./live.js";
import { showKeptToasts } from "./messages.js";
import { keepTimesCurrent, zone } from "./time.js";

/** @param {EventTarget | null} clicked */
function closeMenus(clicked) {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    const isInside = clicked instanceof Element && menu.contains(clicked) && !clicked.closest("a, button");
    if (!isInside) menu.removeAttribute("open");
  }
}

document.addEventListener("click", (event) => closeMenus(event.target));
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") closeMenus(null);
  const isTyping = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
  if (event.key !== "/" || isTyping || event.defaultPrevented) return;
  event.preventDefault();
  const search = document.querySelector("main input[type=search]") ?? document.querySelector(".jump input");
  if (search instanceof HTMLElement) search.focus();
});

on("change", "#theme", (choices) => {
  const theme = find(":checked", HTMLInputElement, choices).value;
  document.documentElement.dataset.theme = theme;
  document.cookie = `weir.theme=${theme}; path=/; max-age=31536000; samesite=lax`;
});

find("#zone", HTMLElement).textContent = zone;
keepTimesCurrent();
wireForms();
keepPageCurrent();
showKeptToasts();
