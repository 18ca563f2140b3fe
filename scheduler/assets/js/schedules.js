// Narrows the list of schedules, and pauses or resumes those that are chosen.

import { call } from "./api.js";
import { find, on } from "./dom.js";
import { refresh } from "./live.js";
import { toast } from "./messages.js";

/** @param {string} [state] */
function boxes(state = "") {
  const shown = document.querySelectorAll(`#schedules tbody tr:not([hidden]) input${state}`);
  return /** @type {HTMLInputElement[]} */ ([...shown]);
}

function update() {
  const narrow = document.getElementById("narrow");
  const wanted = narrow instanceof HTMLInputElement ? narrow.value.trim().toLowerCase() : "";
  for (const name of document.querySelectorAll("#schedules tbody .name")) {
    name.closest("tr")?.toggleAttribute("hidden", !name.textContent?.toLowerCase().includes(wanted));
  }
  if (!document.getElementById("chosen")) return;
  const [chosen, shown] = [boxes(":checked").length, boxes().length];
  find("#chosen", HTMLElement).textContent = chosen ? `${chosen} chosen` : "";
  for (const button of document.querySelectorAll("[data-bulk]")) button.toggleAttribute("disabled", !chosen);
  for (const button of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-all]"))) {
    const { all, verb } = button.dataset;
    button.dataset.body = wanted ? JSON.stringify({ ids: boxes().map((box) => Number(box.value)) }) : all;
    button.dataset.confirm = `${verb} ${wanted ? `the ${shown} shown` : "all of these schedules"}?`;
    button.toggleAttribute("disabled", Boolean(wanted) && !shown);
  }
  const every = find("#every", HTMLInputElement);
  [every.checked, every.indeterminate] = [chosen > 0 && chosen === shown, chosen > 0 && chosen < shown];
}

on("input", "#schedules input", (input) => {
  if (input.id === "every") for (const box of boxes()) box.checked = input.matches(":checked");
  update();
});

on("click", "[data-bulk]", async ({ dataset }) => {
  const ids = boxes(":checked").map((box) => Number(box.value));
  try {
    const { length } = await call("POST", `/api/v1/schedules/${dataset.bulk}`, { ids });
    await refresh();
    toast(`${length} ${length === 1 ? "schedule" : "schedules"} ${dataset.bulk}d`);
  } catch (error) {
    toast(error, "bad");
  }
});

document.addEventListener("refreshed", update);
update();
