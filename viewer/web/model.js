// What is known of one session, kept fresh for as long as the page is open.

import { sleep, statusOf } from "./api.js";

const STATUS_POLL_MS = 1000;
const EVENT_POLL_MS = 400;
const RETRY_MS = 1000;

/** Refusals that no retry mends. */
export const FINAL = [401, 403, 404, 410];

/** @typedef {"screen" | "record" | "decide" | "takeover" | "close" | "extend"} Ability */

/**
 * What the page offers to each role. The daemon enforces it.
 * @type {Record<string, Ability[]>}
 */
const ABILITIES = {
  owner: ["screen", "record", "decide", "takeover", "close", "extend"],
  launcher: ["screen", "record", "close", "extend"],
  review: ["screen", "record", "decide", "takeover", "close"],
  watch: ["screen", "record"],
  live: ["screen"],
  approve: ["decide"],
  link: ["decide"],
};

/** What a webhook's link gains if the owner lets it take over. */
const TAKEOVER_ABILITIES = ["screen", "takeover"];
const NARROW_ROLES = ["live", "approve", "link"];

/** Events after which the status is stale. */
const STATUS_EVENTS = ["page", "approval", "takeover", "pause", "resume", "update", "close"];

/**
 * The status, or for the narrow roles, which may not read it, as much of one as they can learn.
 * @param {import("./api.js").Api} api
 * @param {Status["caller"]} [caller] if already known
 * @returns {Promise<Status>}
 */
export async function readStatus(api, caller) {
  if (!NARROW_ROLES.includes(caller?.role ?? "")) {
    try {
      return await api.get("");
    } catch (error) {
      if (caller || statusOf(error) !== 403) throw error;
    }
  }
  /** @type {Status} */
  const status = await api.get("/caller");
  if (status.caller?.role !== "live") {
    /** @type {{approvals: Approval[]}} */
    const { approvals } = await api.get("/approvals");
    status.approvals = approvals.filter(({ state }) => state === "pending");
    status.pending_approvals = status.approvals.map(({ id }) => id);
  }
  return status;
}

export class Model {
  /** @type {LogEvent[]} */
  events = [];
  online = true;

  /** @type {(() => void)[]} */
  #statusListeners = [];
  /** @type {((event: LogEvent) => void)[]} */
  #eventListeners = [];
  #stop = new AbortController();
  #asked = 0;
  #answered = 0;
  #clockOffset = 0;
  #onEnd;

  /**
   * @param {import("./api.js").Api} api
   * @param {Status} status
   * @param {(error: unknown) => void} onEnd the session has closed, or the token no longer works
   */
  constructor(api, status, onEnd) {
    this.api = api;
    this.status = status;
    this.#onEnd = onEnd;
    this.#take(status);
  }

  /** Aborted when the session ends. */
  get signal() {
    return this.#stop.signal;
  }

  get kept() {
    return this.status.state === "replay";
  }

  /** @param {Ability} ability */
  may(ability) {
    if (this.kept) return ability === "record";
    const role = this.status.caller?.role ?? "";
    const widened = role === "link" && this.status.takeover !== undefined;
    return ABILITIES[role]?.includes(ability) || (widened && TAKEOVER_ABILITIES.includes(ability));
  }

  /**
   * Milliseconds until `time` by the daemon's clock, since this device's may be wrong.
   * @param {string | null | undefined} time
   */
  until(time) {
    return Date.parse(time ?? "") - Date.now() - this.#clockOffset;
  }

  /** @param {() => void} listener called now, and about once a second */
  onStatus(listener) {
    this.#statusListeners.push(listener);
    listener();
  }

  /** @param {(event: LogEvent) => void} listener called once for each event, in order */
  onEvent(listener) {
    this.#eventListeners.push(listener);
  }

  /**
   * A browser keeps six connections to a host, and a followed log holds one. Frames, of which a
   * dashboard may have many, poll instead.
   * @param {boolean} follow
   */
  async run(follow) {
    if (this.may("record")) this.#readLog(follow && !this.kept);
    while (!this.signal.aborted && !this.kept) {
      await sleep(STATUS_POLL_MS);
      await this.refresh();
    }
  }

  async refresh() {
    const turn = ++this.#asked;
    const reply = await readStatus(this.api, this.status.caller).catch((error) => error);
    if (this.signal.aborted || turn < this.#answered) return;
    this.#answered = turn;
    if (FINAL.includes(statusOf(reply))) {
      this.#stop.abort();
      this.#onEnd(reply);
      return;
    }
    this.online = !(reply instanceof Error);
    if (this.online) this.#take(reply);
    for (const listener of this.#statusListeners) listener();
  }

  /** @param {Status} status */
  #take(status) {
    this.status = status;
    if (status.now) this.#clockOffset = Date.parse(status.now) - Date.now();
  }

  /** @param {boolean} follow */
  async #readLog(follow) {
    while (!this.signal.aborted) {
      // A hidden tab gives its connection back, and catches up when it is shown.
      const pass = new AbortController();
      const options = { signal: pass.signal };
      document.addEventListener("visibilitychange", () => pass.abort(), options);
      const whole = await this.#readOnce(follow && !document.hidden, pass.signal);
      pass.abort();
      if (whole && this.kept) return;
      await sleep(whole && !follow ? EVENT_POLL_MS : RETRY_MS);
    }
  }

  /**
   * @param {boolean} follow
   * @param {AbortSignal} signal
   * @returns {Promise<boolean>} whether the reply came to its end
   */
  async #readOnce(follow, signal) {
    const query = new URLSearchParams(follow ? { follow: "1" } : {});
    const last = this.events.at(-1);
    if (last) query.set("after", String(last.seq));
    try {
      const response = await this.api.send("GET", `/events?${query}`, { signal });
      const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
      let rest = "";
      for (let read; (read = await reader?.read()) && !read.done;) {
        const lines = (rest + read.value).split("\n");
        rest = lines.pop() ?? "";
        this.#add(lines.filter(Boolean).map((line) => JSON.parse(line)));
      }
      return true;
    } catch {
      return false; // the status poll reports what is wrong
    }
  }

  /** @param {LogEvent[]} events */
  #add(events) {
    for (const event of events) {
      this.events.push(event);
      for (const listener of this.#eventListeners) listener(event);
    }
    if (!this.kept && events.some((event) => STATUS_EVENTS.includes(event.type))) this.refresh();
  }
}
