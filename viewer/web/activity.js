// When something happened in a session, by its log, so that a replay can skip the rest.

const BEFORE_MS = 700;
const AFTER_MS = 1500;

/** A page that polls its server makes requests while nobody does anything. */
const BACKGROUND = ["request", "skipped", "changes", "token", "update"];

export class Activity {
  /** @type {{from: number, to: number}[]} */
  #spans = [];
  #takenAt = Infinity;

  /** @param {LogEvent} event */
  add(event) {
    if (BACKGROUND.includes(event.type)) return;
    // A person's input is not logged, so the whole of a takeover counts.
    const from = Math.min(event.t_ms, this.#takenAt) - BEFORE_MS;
    if (event.type === "takeover") this.#takenAt = event.active ? event.t_ms : Infinity;
    const last = this.#spans.at(-1);
    if (last && from <= last.to) last.to = event.t_ms + AFTER_MS;
    else this.#spans.push({ from, to: event.t_ms + AFTER_MS });
  }

  /**
   * The first moment from `ms` on that is not idle, or Infinity.
   * @param {number} ms
   */
  next(ms) {
    const span = this.#spans.find(({ to }) => to > ms);
    return Math.max(ms, Math.min(span?.from ?? Infinity, this.#takenAt));
  }
}
