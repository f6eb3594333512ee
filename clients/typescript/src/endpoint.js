// Finds the daemon, as the command line does.
import { X509Certificate } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";

import { ConnectionError, MayflyError } from "./errors.js";

/** @typedef {{url: string, token: string, ca?: string[], folder?: string}} Endpoint */

const env = process.env;

/** @param {string} message */
export function misuse(message) {
  return new MayflyError(0, "invalid_setting", message);
}

/**
 * A daemon that crashed leaves its file, and its port may be another user's by now. A live one
 * keeps the folder locked. Node has no flock(), so ask the kernel's list.
 * @param {string} folder
 */
function isServed(folder) {
  const { ino } = statSync(folder, { bigint: true });
  const lock = new RegExp(`: FLOCK +ADVISORY +WRITE +\\d+ \\w+:\\w+:${ino} `);
  return lock.test(readFileSync("/proc/locks", "latin1"));
}

/**
 * @param {string} folder
 * @returns {Endpoint}
 */
function readEndpoint(folder) {
  let cause;
  try {
    const { url, token } = JSON.parse(readFileSync(join(folder, "endpoint.json"), "utf8"));
    if (url && token && isServed(folder)) return { url, token };
  } catch (error) {
    cause = /** @type {NodeJS.ErrnoException} */ (error);
  }
  if (cause?.code === "EACCES") throw misuse(`the state folder ${folder} is another user's`);
  const remedy = "start one with `mayfly serve`, or set MAYFLY_URL and MAYFLY_TOKEN";
  throw new ConnectionError(0, "no_daemon", `no daemon serves ${folder}; ${remedy}`, cause);
}

/** @param {string} address */
function checkUrl(address) {
  try {
    const { protocol, origin, pathname, href } = new URL(address);
    const plain = /^https?:$/.test(protocol) && href === origin + pathname;
    if (plain) return href.replace(/\/+$/, "");
  } catch {
    // Refused below, without quoting what may hold a password.
  }
  throw misuse("the daemon's URL must be an address such as https://HOST:7420");
}

/**
 * The file's certificates in strict PEM, whatever its indentation, line ends and comments.
 * @param {string} path
 */
function readAuthorities(path) {
  try {
    const blocks = readFileSync(path, "latin1").split("-----BEGIN CERTIFICATE-----").slice(1);
    if (!blocks.length) throw new Error("it holds no certificate; it must be a PEM file in UTF-8");
    return blocks.map((block) => {
      if (!block.includes("-----END CERTIFICATE-----")) throw new Error("it is cut short");
      return new X509Certificate(Buffer.from(block.split("-----END")[0], "base64")).toString();
    });
  } catch (error) {
    throw misuse(`cannot read the CA file ${path}: ${/** @type {Error} */ (error).message}`);
  }
}

/**
 * @param {import("../index.js").Options} options
 * @returns {Endpoint}
 */
export function findEndpoint(options) {
  const url = options.url || (options.stateDir ? undefined : env.MAYFLY_URL);
  const usual = join(env.XDG_STATE_HOME || join(homedir(), ".local", "state"), "mayfly");
  const folder = resolve(options.stateDir || env.MAYFLY_STATE_DIR || usual);
  const found = url ? { url } : readEndpoint(folder);
  const token = options.token ?? (env.MAYFLY_TOKEN || ("token" in found ? found.token : ""));
  const ca = options.ca || env.MAYFLY_CA;

  if (!token) throw misuse("a token is needed: pass `token`, or set MAYFLY_TOKEN");
  if (!/^[!-~]+$/.test(token.trim())) throw misuse("the token holds a character that no token has");
  return {
    url: checkUrl(found.url),
    token: token.trim(),
    ca: ca ? readAuthorities(ca) : undefined,
    folder: url ? undefined : folder,
  };
}

/**
 * A local daemon may have come back on another port.
 * @param {Endpoint} endpoint
 * @returns {Endpoint}
 */
export function findAgain(endpoint) {
  const { folder } = endpoint;
  return folder ? { ...endpoint, url: checkUrl(readEndpoint(folder).url) } : endpoint;
}
