import { gzipSync } from "node:zlib";

/** Little-endian numbers, each given with its size in bytes. */
function pack(...fields) {
  return Buffer.concat(fields.map(([size, value]) => Buffer.from(Uint32Array.of(value).buffer, 0, size)));
}

/** A deflated zip of `{path: text}`, as Playwright's `setInputFiles` takes a file. */
export function zipOf(files) {
  const [body, directory] = [[], []];
  for (const [path, text] of Object.entries(files)) {
    // A gzip file is ten bytes, the deflated data, its checksum and its length.
    const [name, gzip] = [Buffer.from(path), gzipSync(text)];
    const [data, checksum, length] = [gzip.subarray(10, -8), gzip.subarray(-8, -4), gzip.subarray(-4)];
    const method = pack([2, 20], [2, 0], [2, 8], [4, 0x210000]);
    const header = [method, checksum, pack([4, data.length]), length, pack([2, name.length], [2, 0])];
    const place = pack([4, 0], [2, 0], [4, 0], [4, Buffer.concat(body).length]);
    directory.push(pack([4, 0x02014b50], [2, 20]), ...header, place, name);
    body.push(pack([4, 0x04034b50]), ...header, name, data);
  }
  const [count, parts] = [Object.keys(files).length, [Buffer.concat(body), Buffer.concat(directory)]];
  const end = pack([4, 0x06054b50], [4, 0], [2, count], [2, count], [4, parts[1].length], [4, parts[0].length], [2, 0]);
  return { name: "project.zip", mimeType: "application/zip", buffer: Buffer.concat([...parts, end]) };
}
