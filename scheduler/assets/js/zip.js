// Reads small text files out of a zip that is in the browser, to quote them.

const LARGEST = 1 << 20;
const DIRECTORY_END = 0x06054b50;
/** The end record with the longest comment. */
const LONGEST_END = 22 + 0xffff;

/** @param {Blob} bytes */
async function view(bytes) {
  return new DataView(await bytes.arrayBuffer());
}

/**
 * Resolves to the function that gives a file's lines, or none if it is absent or large. A path may leave out a
 * folder that wraps the project. Rejects if this is no plain zip.
 * @param {Blob} zip
 * @returns {Promise<(path: string) => Promise<string[]>>}
 */
export async function openZip(zip) {
  const tail = await view(zip.slice(-LONGEST_END));
  let end = tail.byteLength - 22;
  while (tail.getUint32(end, true) !== DIRECTORY_END) end -= 1;
  const [length, start] = [tail.getUint32(end + 12, true), tail.getUint32(end + 16, true)];
  const directory = await view(zip.slice(start, start + length));
  /** @type {{name: string, at: number}[]} */
  const entries = [];
  for (let at = 0; at < length;) {
    const nameLength = directory.getUint16(at + 28, true);
    entries.push({ name: new TextDecoder().decode(new Uint8Array(directory.buffer, at + 46, nameLength)), at });
    at += 46 + nameLength + directory.getUint16(at + 30, true) + directory.getUint16(at + 32, true);
  }
  entries.sort((a, b) => a.name.length - b.name.length);

  return async (path) => {
    const at = entries.find(({ name }) => `/${name}`.endsWith(`/${path}`))?.at;
    if (at === undefined || directory.getUint32(at + 24, true) > LARGEST) return [];
    const headerStart = directory.getUint32(at + 42, true);
    const header = await view(zip.slice(headerStart, headerStart + 30));
    const dataStart = headerStart + 30 + header.getUint16(26, true) + header.getUint16(28, true);
    const data = zip.slice(dataStart, dataStart + directory.getUint32(at + 20, true)).stream();
    const isDeflated = directory.getUint16(at + 10, true) !== 0;
    const text = await new Response(
      isDeflated ? data.pipeThrough(new DecompressionStream("deflate-raw")) : data,
    ).text();
    return text.split(/\r\n?|\n/);
  };
}
