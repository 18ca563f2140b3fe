import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const root = mkdtempSync(join(tmpdir(), "weir-browser-"));
chmodSync(root, 0o755);
process.on("exit", () => rmSync(root, { recursive: true, force: true, maxRetries: 5 }));

/** A new folder that lasts as long as this process. Jobs and Postgres may run as other accounts, so all can enter. */
export function scratch() {
  const folder = mkdtempSync(join(root, "s"));
  chmodSync(folder, 0o755);
  return folder;
}
