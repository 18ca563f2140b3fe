// What a browser test needs: a real `weir solo`, projects to upload, and Chromium.
//
//   const site = await Site.start();
//   after(() => site.stop());
//
//   test("a run's page names its job", async (t) => {
//     await site.upload(new Project("sales").command("load", "echo hello"));
//     const page = await site.page(t, `/executor?execid=${await site.run("sales")}`);
//     await page.getByText("load").waitFor();
//     await checkAccessibility(page);
//   });
export { checkAccessibility, expectError } from "./browser.js";
export { answer, button, link, toast } from "./controls.js";
export { Project } from "./project.js";
export { PASSWORD, Site } from "./site.js";
export { waitFor } from "./wait.js";
export { zipOf } from "./zip.js";
