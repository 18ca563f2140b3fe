// Sends the job page's dialog as a change of one property.

import { find } from "./dom.js";
import { readForm, send } from "./forms.js";

document.querySelector("#property form")?.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = find("#property form", HTMLFormElement);
  const { key, value } = readForm(form);
  send(form, () => ({ set: { [key.trim()]: value } }));
});
