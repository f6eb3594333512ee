// When something happened in a session, by its log, so that a replay can skip the rest.

const BEFORE_MS = 700;
const AFTER_MS = 1500;
const MS_A_CHARACTER = 5;

/** A page that polls its server makes requests while nobody does anything. */
const BACKGROUND = ["request", "skipped", "changes", "token", "update"];

/**
 * An action is logged when it ends, and typing or holding a key may have begun long before.
 * @param {LogEvent} event
 */
function startOf({ t_ms: end, action }) {
  if (action?.type === "hold_key") return end - action.ms;
  return end - (action?.length ?? action?.text?.length ?? 0) * MS_A_CHARACTER;
}

export class Activity {
  /** @type {{from: number, to: number}[]} */
  #spans = [];
  #takenAt = Infinity;

  /** @param {LogEvent} event */
  add(event) {
    if (BACKGROUND.includes(event.type)) return;
    // A person's input is not logged, so the whole of a takeover counts.
    const from = Math.min(startOf(event), this.#takenAt) - BEFORE_MS;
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
