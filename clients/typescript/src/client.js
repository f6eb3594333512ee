import { findEndpoint, misuse } from "./endpoint.js";
import { openSession, Session } from "./session.js";
import { Transport } from "./transport.js";

/** @import * as Api from "../index.js" */

const DEFAULT_RETRIES = 6;

/** @implements {Api.Mayfly} */
export class Mayfly {
  #http;

  /** @param {Api.Options} options */
  constructor(options = {}) {
    this.#http = new Transport(findEndpoint(options), options.retries ?? DEFAULT_RETRIES);
  }

  get url() {
    return this.#http.url;
  }

  /** @type {Api.Mayfly["open"]} */
  open({ signal, ...json } = {}) {
    return openSession(this.#http, "/v1/sessions", json, signal);
  }

  /** @type {Api.Mayfly["session"]} */
  session(id) {
    const own = /^mf\.\w+\.([0-9a-f]+)\.\d+\./.exec(this.#http.token)?.[1];
    const chosen = id ?? own ?? process.env.MAYFLY_SESSION;
    if (!chosen) throw misuse("this token is not one session's, so give the session's id");
    return new Session(this.#http, chosen);
  }

  /** @type {Api.Mayfly["sessions"]} */
  async sessions(labels = {}) {
    const label = Object.entries(labels).map(([name, is]) =>
      is === true ? name : `${name}=${is}`,
    );
    const request = { method: "GET", path: "/v1/sessions", query: { label } };
    return (await this.#http.json(request)).sessions;
  }

  /** @type {Api.Mayfly["uploadState"]} */
  async uploadState(content, { signal } = {}) {
    return (await this.#http.json({ method: "POST", path: "/v1/saved", content, signal })).id;
  }

  /** @type {Api.Mayfly["createLauncher"]} */
  createLauncher(json) {
    return this.#http.json({ method: "POST", path: "/v1/tokens", json });
  }

  /** @type {Api.Mayfly["launchers"]} */
  async launchers() {
    return (await this.#http.json({ method: "GET", path: "/v1/tokens" })).tokens;
  }

  /** @type {Api.Mayfly["revokeLauncher"]} */
  revokeLauncher(name) {
    return this.#http.json({ method: "DELETE", path: `/v1/tokens/${encodeURIComponent(name)}` });
  }

  /** @type {Api.Mayfly["prune"]} */
  prune(json) {
    return this.#http.json({ method: "POST", path: "/v1/prune", json });
  }

  /** @type {Api.Mayfly["signingKey"]} */
  signingKey() {
    return this.#http.download({ method: "GET", path: "/v1/signing-key" }).text();
  }

  /** @type {Api.Mayfly["health"]} */
  health() {
    return this.#http.json({ method: "GET", path: "/healthz" });
  }
}
