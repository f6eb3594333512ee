// Watching the click that is meant for an element. The page can change between the last look and
// the press, and the browser can keep a press from the page.

const CLICK_EVENTS = [
  "pointerdown", "mousedown", "pointerup", "mouseup", "click", "auxclick", "dblclick",
  "contextmenu",
];

/**
 * Until endWatch, a click that begins anywhere but on the node is kept from the page.
 * @param {Node} node
 */
function watchPress(node) {
  const element = elementOf(node);
  const ending = new AbortController();
  const signal = AbortSignal.any([ending.signal, AbortSignal.timeout(10000)]);
  /** @type {string | undefined} */
  let first;
  endWatch();
  const outcome = new Promise((report) => {
    const judge = (/** @type {Event} */ event) => {
      if (!event.isTrusted || !(event instanceof MouseEvent)) return;
      if (!first && event.type !== "pointerdown") return;
      first ??= gradeHit(element, topmostAt(element, event.x, event.y)) ? "hit" : "missed";
      report(first);
      if (first === "hit") return ending.abort();
      event.preventDefault();
      event.stopImmediatePropagation();
    };
    for (const type of CLICK_EVENTS) addEventListener(type, judge, { capture: true, signal });
    signal.onabort = () => report("unseen");
  });
  globalThis.press = { outcome, ending, count: performance.eventCounts.get("pointerdown") };
}

/**
 * Null if the point no longer reaches the node. A press on a frame is not seen from outside it.
 * @param {Node} node
 * @param {number} x
 * @param {number} y
 * @param {string | null} place
 */
function preparePress(node, x, y, place) {
  if (!isStillAt(node, x, y, place)) return null;
  const watched = !topmostAt(elementOf(node), x, y)?.matches(FRAME_OWNERS);
  if (watched) watchPress(node);
  return { watched, expected: expectedOfStandIn(node, x, y) };
}

function awaitPress() {
  return globalThis.press?.outcome;
}

/** A listener that came before ours can hide a press from us, but not from the browser's count. */
function pressWasCounted() {
  return performance.eventCounts.get("pointerdown") !== globalThis.press?.count;
}

function endWatch() {
  globalThis.press?.ending.abort();
}

/**
 * What shows that a click on a field's stand-in has worked: its tick, or its having the focus.
 * @param {Node} node
 * @param {number} x
 * @param {number} y
 */
function expectedOfStandIn(node, x, y) {
  const element = elementOf(node);
  const line = lineOf(topmostAt(element, x, y));
  if (![element, ...labelsOf(element)].every((each) => !line.includes(each))) return null;
  if (element instanceof HTMLInputElement && ["checkbox", "radio"].includes(element.type)) {
    return element.type === "radio" || !element.checked;
  }
  return element.matches("textarea, [role=textbox]") ? "focus" : null;
}

/**
 * @param {Node} node
 * @param {boolean | "focus"} expected
 */
async function standInWorked(node, expected) {
  const element = /** @type {HTMLInputElement} */ (elementOf(node));
  const worked = () => !element.isConnected || element.checked === expected ||
    (expected === "focus" && rootOf(element).activeElement === element);
  for (let frames = 0; frames < 30 && !worked(); frames++) await nextFrame();
  return worked();
}

/** Swallows the key that Mayfly is about to send, to learn whether input reaches the page. */
function expectProbe() {
  if (globalThis.probed === undefined) {
    addEventListener("keyup", (event) => {
      if (event.key !== "Unidentified" || globalThis.probed) return;
      event.stopImmediatePropagation();
      globalThis.probed = true;
    }, true);
  }
  globalThis.probed = false;
}

async function sawProbe() {
  if (!globalThis.probed) await pause(0);
  return globalThis.probed;
}
