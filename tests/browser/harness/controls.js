export const button = (within, name) => within.getByRole("button", { name, exact: true });
export const link = (within, name) => within.getByRole("link", { name, exact: true });
export const toast = (page, text) => page.locator("#toasts").getByText(text).waitFor();

/** Fills in the open dialog's fields by their names, with `true` to tick the box of that value, and sends it. */
export async function answer(page, fields = {}) {
  const dialog = page.locator("dialog[open]");
  for (const [name, value] of Object.entries(fields)) {
    if (value === true) await dialog.locator(`input[value="${name}"]`).check();
    else await dialog.locator(`[name="${name}"]`).fill(value);
  }
  await dialog.locator(".primary").click();
}
