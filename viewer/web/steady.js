// Keeps clicks and keys from a card that has just appeared, moved or changed: they were meant for
// whatever was in its place before.

import { toast } from "./dom.js";

/** Longer than a double click, and than it takes to notice a change and hold back. */
const STEADY_MS = 1000;

/**
 * Guards the card's controls until `signal` is aborted.
 * @param {HTMLElement} card
 * @param {AbortSignal} signal
 */
export function requireSteady(card, signal) {
  let layout = "";
  let since = Infinity;
  let pressedEarly = false;

  /** @param {number} time */
  function isSteadyAt(time) {
    const buttons = [...card.querySelectorAll("button")];
    const now = JSON.stringify([document.hidden, ...[card, ...buttons].map((node) => {
      const { x, y, width, height } = node.getBoundingClientRect();
      return [...[x, y, width, height].map(Math.round), node !== card && node.textContent];
    })]);
    if (now !== layout) [layout, since] = [now, performance.now()];
    const waiting = String(performance.now() - since < STEADY_MS);
    for (const node of buttons) if (node.ariaDisabled !== waiting) node.ariaDisabled = waiting;
    return time - since >= STEADY_MS;
  }

  /** @param {PointerEvent | KeyboardEvent} event */
  function onPress(event) {
    pressedEarly = !isSteadyAt(event.timeStamp) || ("repeat" in event && event.repeat);
  }

  /** @param {MouseEvent} event */
  function onClick(event) {
    const early = !isSteadyAt(event.timeStamp) || pressedEarly;
    pressedEarly = false;
    if (!(event.target instanceof Element && event.target.closest("button, summary"))) return;
    if (!early && event.detail <= 1) return;
    event.preventDefault();
    event.stopPropagation();
    if (early) toast("That card had just appeared or moved. Check it, and press again.");
  }

  const look = () => isSteadyAt(0);

  function lookEachFrame() {
    if (signal.aborted) return;
    look();
    requestAnimationFrame(lookEachFrame);
  }

  const options = { capture: true, signal };
  document.addEventListener("visibilitychange", look, options);
  card.addEventListener("pointerdown", onPress, options);
  card.addEventListener("keydown", onPress, options);
  card.addEventListener("click", onClick, options);
  lookEachFrame();
}
