// Calls the REST API with the browser's session.

/** @typedef {{file: string, line?: number, message: string, help?: string}} Diagnostic */

/** The server's refusal, or a failure to reach it. */
export class Problem extends Error {
  /** @param {{status: number, detail: string, code?: string, errors?: Diagnostic[]}} problem */
  constructor({ status, detail, code, errors }) {
    super(detail);
    this.status = status;
    this.code = code;
    this.errors = errors ?? [];
  }
}

/**
 * Resolves to the answer's JSON, or to null if it has none. Rejects with a Problem.
 * @param {string} method
 * @param {string} path
 * @param {unknown} [body] A file is sent as it is, and anything else as JSON.
 * @returns {Promise<any>}
 */
export async function call(method, path, body) {
  const isFile = body instanceof Blob;
  const headers = {
    "Content-Type": isFile ? "application/zip" : "application/json",
    "Weir-CSRF": document.documentElement.dataset.csrf ?? "",
  };
  const response = await fetch(path, { method, headers, body: isFile ? body : JSON.stringify(body) }).catch(() => {
    throw new Problem({ status: 0, detail: "the server cannot be reached" });
  });
  const answer = await response.json().catch(() => null);
  if (response.ok) return answer;
  const { status } = response;
  if (status === 401) throw new Problem({ status, detail: "your session has ended; reload the page to log in again" });
  throw new Problem({ status, detail: `the server answered ${status}`, ...answer });
}
