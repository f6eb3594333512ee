import { randomUUID } from "node:crypto";
import { rename, rm, writeFile } from "node:fs/promises";

/** @import * as Api from "../index.js" */

/** @implements {Api.Download} */
export class Download {
  #start;

  /** @param {() => AsyncGenerator<Uint8Array>} start */
  constructor(start) {
    this.#start = start;
  }

  [Symbol.asyncIterator]() {
    return this.#start();
  }

  async bytes() {
    const chunks = [];
    for await (const chunk of this) chunks.push(chunk);
    return Buffer.concat(chunks);
  }

  async text() {
    return (await this.bytes()).toString();
  }

  /** @param {string} path */
  async save(path) {
    const draft = `${path}.${randomUUID().slice(0, 8)}.part`;
    try {
      await writeFile(draft, this, { flag: "wx", mode: 0o600 });
      await rename(draft, path);
    } finally {
      await rm(draft, { force: true });
    }
  }
}

/**
 * @param {Download} download JSON Lines.
 * @returns {AsyncGenerator<any, void>}
 */
export async function* jsonLines(download) {
  const decoder = new TextDecoder();
  let rest = "";
  for await (const chunk of download) {
    const lines = (rest + decoder.decode(chunk, { stream: true })).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) yield JSON.parse(line);
  }
}
