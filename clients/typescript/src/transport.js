// Requests and their retries. This is node:http because fetch() gives up on a reply after five
// minutes, which an approval can outlast, and cannot be given a CA.
import http from "node:http";
import https from "node:https";
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { urlToHttpOptions } from "node:url";

import { Download } from "./download.js";
import { findAgain } from "./endpoint.js";
import { ApiError, ConnectionError } from "./errors.js";

/**
 * @typedef {object} Request
 * @property {string} method
 * @property {string} path
 * @property {string} [token]
 * @property {object} [query]
 * @property {object} [json]
 * @property {import("../index.js").Content} [content]
 * @property {string} [key] Its Idempotency-Key.
 * @property {boolean} [repeatable] By default, a GET or a request with a key.
 * @property {number} [retries]
 * @property {AbortSignal} [signal]
 * @property {string} [callerPath] Of a call that may wait for a person: where to ask, after a
 *   restart, whether it still does.
 * @property {number} [patienceS] How long such a call waits for the daemon to come back.
 */

/** @typedef {{lost: boolean}} Course Whether the daemon may have had a request, and went. */

const FIRST_DELAY_MS = 100;
const LONGEST_DELAY_MS = 5000;
const CONNECT_MS = 30000;
const KEEPALIVE_MS = 30000;
const LOOK_MS = 250;
export const RESTART_S = 60;

/**
 * The daemon has gone, or the one behind a proxy or another host of the fleet.
 * @param {unknown} error
 */
function isLoss(error) {
  if (!(error instanceof ApiError)) return error instanceof ConnectionError;
  return error.status === 502 && ["host_unreachable", "not_mayfly"].includes(error.code);
}

/** @param {object} query */
function encodeQuery(query) {
  const pairs = Object.entries(query).flatMap(([name, value]) =>
    [value ?? []].flat().map((item) => `${name}=${encodeURIComponent(item)}`),
  );
  return pairs.length ? `?${pairs.join("&")}` : "";
}

/**
 * @param {number} status
 * @param {string} text
 */
function parseReply(status, text) {
  let reply;
  try {
    reply = JSON.parse(text);
  } catch {
    reply = undefined;
  }
  if (status < 300 && reply) return reply;
  if (reply?.error?.code) throw new ApiError(status, reply.error.code, reply.error.message);
  throw new ApiError(status, "not_mayfly", `the reply (${status}) is not a Mayfly daemon's`);
}

export class Transport {
  #endpoint;
  #retries;
  #protocol;
  #pool;

  /**
   * @param {import("./endpoint.js").Endpoint} endpoint
   * @param {number} retries
   */
  constructor(endpoint, retries) {
    this.#endpoint = endpoint;
    this.#retries = retries;
    this.#protocol = /^https:/i.test(endpoint.url) ? https : http;
    this.#pool = new this.#protocol.Agent({ keepAlive: true });
  }

  get url() {
    return this.#endpoint.url;
  }

  get token() {
    return this.#endpoint.token;
  }

  /**
   * @param {Request} request
   * @returns {Promise<any>}
   */
  json(request) {
    return this.#resume(request, async (response) =>
      parseReply(200, await this.#text(response, request.signal)),
    );
  }

  /**
   * Nothing is sent until the download is read.
   * @param {Request} request
   */
  download(request) {
    return new Download(() => this.#stream(request));
  }

  /** @param {Request} request */
  async *#stream(request) {
    yield* this.#chunks(await this.#resume(request, async (response) => response), request.signal);
  }

  /**
   * @param {http.IncomingMessage} response
   * @param {AbortSignal} [signal]
   * @returns {AsyncGenerator<Buffer>}
   */
  async *#chunks(response, signal) {
    try {
      yield* response;
    } catch (error) {
      signal?.throwIfAborted();
      throw new ConnectionError(0, "cut_short", "the daemon's reply was cut short", error);
    }
  }

  /**
   * @param {http.IncomingMessage} response
   * @param {AbortSignal} [signal]
   */
  #text(response, signal) {
    return new Download(() => this.#chunks(response, signal)).text();
  }

  /**
   * @template T
   * @param {Request} request
   * @param {(response: http.IncomingMessage) => Promise<T>} read
   * @returns {Promise<T>}
   */
  async #resume(request, read) {
    for (let restarts = 0; ; restarts++) {
      const course = { lost: false };
      try {
        return await this.#retry(request, read, course);
      } catch (error) {
        const patient = restarts < (request.retries ?? this.#retries);
        if (!course.lost || !isLoss(error) || !patient || !(await this.#isHeld(request))) {
          throw error;
        }
      }
    }
  }

  /**
   * Waits for the daemon, and asks whether the session still has the call.
   * @param {Request} request
   */
  async #isHeld({ callerPath: path, patienceS = RESTART_S, token, key, signal }) {
    const deadline = performance.now() + patienceS * 1000;

    while (path && performance.now() < deadline) {
      await sleep(LOOK_MS, null, { signal }).catch(() => signal?.throwIfAborted());
      try {
        this.#endpoint = findAgain(this.#endpoint);
        const reply = await this.json({ method: "GET", path, token, key, signal, retries: 0 });
        return Boolean(reply.resumable);
      } catch (error) {
        signal?.throwIfAborted();
        if (!isLoss(error) && !(error instanceof ApiError && error.status === 503)) break;
      }
    }
    return false;
  }

  /**
   * @template T
   * @param {Request} request
   * @param {(response: http.IncomingMessage) => Promise<T>} read
   * @param {Course} course
   * @returns {Promise<T>}
   */
  async #retry(request, read, course) {
    const { signal, retries = this.#retries } = request;
    const repeatable = request.repeatable ?? (request.method === "GET" || Boolean(request.key));

    for (let attempt = 0; ; attempt++) {
      let delay = FIRST_DELAY_MS * 2 ** attempt;
      try {
        if (attempt > 0) this.#endpoint = findAgain(this.#endpoint);
        const response = await this.#send(request, repeatable && retries > 0, course);
        const status = response.statusCode ?? 0;
        course.lost = status === 502;
        if (status < 300) return await read(response);
        delay = Number(response.headers["retry-after"]) * 1000 || delay;
        parseReply(status, await this.#text(response, signal));
      } catch (error) {
        signal?.throwIfAborted();
        const passing =
          error instanceof ConnectionError
            ? error.code !== "bad_certificate"
            : error instanceof ApiError &&
              error.status === 503 &&
              error.code !== "host_unsupported";
        if (!passing || !repeatable || attempt >= retries) throw error;
      }
      await sleep(Math.min(delay, LONGEST_DELAY_MS), null, { signal }).catch(() => {});
    }
  }

  /**
   * @param {Request} request
   * @param {boolean} repeatable
   * @param {Course} course
   * @returns {Promise<http.IncomingMessage>}
   */
  #send(request, repeatable, course) {
    const { method, path, token = this.token, query = {}, json, content, key, signal } = request;
    const body = json ? JSON.stringify(json) : content;
    const url = new URL(this.url);
    const { hostname, port } = urlToHttpOptions(url);

    signal?.throwIfAborted();
    return new Promise((resolve, reject) => {
      // No URL: it would resolve the dots in a file's path, and Node 18's https prefers its path.
      const outgoing = this.#protocol.request({
        hostname,
        port,
        method,
        path: url.pathname.replace(/\/$/, "") + path + encodeQuery(query),
        headers: {
          Authorization: `Bearer ${token}`,
          "Content-Type": json ? "application/json" : "application/octet-stream",
          ...(key && { "Idempotency-Key": key }),
        },
        // A kept connection may have died, which only a request that can be repeated survives.
        agent: repeatable && this.#pool,
        ca: this.#endpoint.ca,
        timeout: CONNECT_MS,
      });
      const abort = () => outgoing.destroy(new Error("aborted"));

      signal?.addEventListener("abort", abort);
      outgoing.on("close", () => signal?.removeEventListener("abort", abort));
      outgoing.on("socket", (socket) => {
        const connected = () => (course.lost = true);
        socket.setKeepAlive(true, KEEPALIVE_MS);
        if (!socket.connecting) connected();
        else socket.once(this.#protocol === https ? "secureConnect" : "connect", connected);
      });
      outgoing.on("timeout", () => {
        if (outgoing.socket?.connecting) outgoing.destroy(new Error("timed out"));
      });
      outgoing.on("error", (error) => reject(this.#unreachable(error)));
      outgoing.on("response", (response) => {
        response.on("end", () => outgoing.writableEnded || outgoing.destroy());
        resolve(response);
      });
      if (body === undefined || typeof body === "string" || body instanceof Uint8Array) {
        outgoing.end(body);
        return;
      }

      const source = Readable.from(body);
      source.on("error", (error) => {
        reject(error);
        outgoing.destroy();
      });
      outgoing.on("close", () => source.destroy());
      source.pipe(outgoing);
    });
  }

  /** @param {NodeJS.ErrnoException} error */
  #unreachable(error) {
    const [code, remedy] = /CERT|SIGNATURE|ISSUER/.test(error.code ?? "")
      ? ["bad_certificate", "if its certificate is a private one, name its CA's file in MAYFLY_CA"]
      : ["unreachable", "if none runs, `mayfly serve` starts one"];
    const message = `no answer from the daemon at ${this.url}: ${error.message || error.code}`;
    return new ConnectionError(0, code, `${message}; ${remedy}`, error);
  }
}
