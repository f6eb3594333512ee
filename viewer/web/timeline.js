// The audit log as a list of steps and notes, newest first. Each opens the replay at its moment.

import { button, el, fill } from "./dom.js";
import { clock, count, describeAction, describeEvent } from "./words.js";

/** A step lists this many actions and counts the rest. */
const LISTED_ACTIONS = 6;

/**
 * @param {import("./model.js").Model} model
 * @param {(ms: number) => unknown} replayFrom
 */
export function timelinePanel(model, replayFrom) {
  const list = el("ol", "timeline");
  /** Hosts that have their line: a page may try one hundreds of times. */
  const blocked = new Set();
  /** @type {{text: HTMLElement, entry: HTMLElement, at: {ms: number}, actions: number} | null} */
  let step = null;
  /** @type {{url: string, item: Element} | null} */
  let page = null;
  let steps = 0;

  // Pictures are fetched when they come into view.
  const pictures = new IntersectionObserver((seen) => {
    for (const { target, isIntersecting } of seen) {
      if (!isIntersecting || !(target instanceof HTMLImageElement)) continue;
      model.api.showIn(target, `/pictures/${encodeURIComponent(target.dataset.name ?? "")}`)
        .then(() => pictures.unobserve(target), () => {});
    }
  });

  /**
   * @param {{ms: number}} at
   * @param {string} tone
   * @param {HTMLElement} text
   */
  function addEntry(at, tone, text) {
    const entry = button(el("time", "mono", clock(at.ms)), () => replayFrom(at.ms), "entry");
    entry.append(text);
    list.prepend(el("li", { "data-tone": tone }, entry));
    return entry;
  }

  /** @param {LogEvent} event */
  function currentStep(event) {
    if (step) return step;
    const at = { ms: event.t_ms };
    const text = el("span", "text",
      el("b", {}, `Step ${++steps}`, el("small", {}, ` ${event.by}`)));
    return (step = { at, text, entry: addEntry(at, "step", text), actions: 0 });
  }

  /** @param {LogEvent} event */
  function addAction(event) {
    const current = currentStep(event);
    const line = describeAction(event);
    if (!event.ok) {
      current.text.append(el("span", "failed", `${line}: ${event.error}`));
    } else if (++current.actions <= LISTED_ACTIONS) {
      current.text.append(el("span", {}, line));
    } else {
      const more = current.text.querySelector(".more") ??
        current.text.appendChild(el("span", "more"));
      fill(more, `and ${count(current.actions - LISTED_ACTIONS, "more action")}`);
    }
  }

  /** @param {LogEvent} event */
  function endStep(event) {
    const { at, entry } = currentStep(event);
    at.ms = event.t_ms;
    if (event.picture) {
      const image = el("img", { alt: "The screen after this step", "data-name": event.picture });
      pictures.observe(entry.appendChild(image));
    }
    step = null;
  }

  /** @param {LogEvent} event */
  function addNote(event) {
    const note = describeEvent(event);
    if (!note || (event.type === "request" && blocked.has(note.title))) return;
    if (event.type === "request") blocked.add(note.title);
    // A page's title arrives after its address.
    if (event.type === "page" && page && page.url === event.url) page.item.remove();
    const entry = addEntry({ ms: event.t_ms }, note.tone ?? "quiet",
      el("span", "text", el("b", {}, note.title), note.detail && el("span", {}, note.detail)));
    if (event.type === "page") page = { url: event.url, item: entry.parentElement ?? entry };
  }

  model.onEvent((event) => {
    if (event.type === "action") addAction(event);
    else if (event.type === "step") endStep(event);
    else addNote(event);
  });
  return list;
}
