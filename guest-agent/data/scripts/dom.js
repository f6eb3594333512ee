// What the other scripts share. All run together, in a world that the page cannot see.

const FIELDS = "input:not([type=hidden]), textarea, select, [role=textbox], [contenteditable='']," +
  "[contenteditable=true], [contenteditable=plaintext-only]";
const CONTROLS = `${FIELDS}, a[href], button, summary, [role=button], [role=link], ` +
  "[role=checkbox], [role=switch], [role=menuitem], [role=option], [role=tab]";
const FRAME_OWNERS = "iframe, frame, object, embed";

// What one call leaves for the next. Until it is set, such a name means the element with that id.
for (const name of ["press", "paste", "drag", "probed"]) {
  if (!Object.hasOwn(globalThis, name)) Object.defineProperty(globalThis, name, { writable: true });
}

/**
 * A form's fields hide those of its properties that have their names, in our world too.
 * @template {Node} T
 * @template {keyof T} K
 * @param {T} node
 * @param {K} name
 * @returns {T[K]}
 */
function builtIn(node, name) {
  return Reflect.get(Object.getPrototypeOf(node), name, node);
}

/**
 * For an element that may be a form.
 * @param {Element} element
 * @param {string} selector
 */
function matches(element, selector) {
  return Element.prototype.matches.call(element, selector);
}

/**
 * The element that a node is drawn in, through slots and shadow roots.
 * @param {Node} node
 * @returns {Element | null}
 */
function parentOf(node) {
  const slot = builtIn(/** @type {Element} */ (node), "assignedSlot");
  const parent = builtIn(node, "parentNode");
  return slot ?? (parent instanceof ShadowRoot ? parent.host : builtIn(node, "parentElement"));
}

/**
 * The element and those around it, from the inside out.
 * @param {Element | null} element
 */
function lineOf(element) {
  const line = [];
  for (; element; element = parentOf(element)) line.push(element);
  return line;
}

/** @param {Node} node */
function elementOf(node) {
  return /** @type {HTMLElement} */ (node instanceof Element ? node : parentOf(node));
}

/** @param {Element} element */
function rootOf(element) {
  return /** @type {Document | ShadowRoot} */ (element.getRootNode());
}

/** The innermost element that has this frame's focus. */
function focusedElement() {
  let element = document.activeElement;
  while (element?.shadowRoot?.activeElement) element = element.shadowRoot.activeElement;
  return /** @type {HTMLElement | null} */ (element);
}

/** The frame's element, if the focus is in a frame inside this one. */
function focusedFrame() {
  const element = focusedElement();
  return element?.matches(FRAME_OWNERS) ? element : null;
}

/**
 * Takes no timer, since the count of the page's timers would include it.
 * @param {number} ms
 * @returns {Promise<void>}
 */
function pause(ms) {
  return scheduler.postTask(() => {}, { delay: ms });
}

/** A page that is hidden, or waits for its style sheets, draws nothing: hence the limit. */
function nextFrame() {
  return Promise.race([new Promise(requestAnimationFrame), pause(200)]);
}

/** By then a page has usually drawn what it makes of an event. */
async function reaction() {
  await nextFrame();
  await pause(0);
}

/**
 * Whether the page hides a control, and draws something else in its place.
 * @param {Element} element
 */
function isConcealed(element) {
  const style = getComputedStyle(element);
  const box = element.getBoundingClientRect();
  const holder = element.parentElement;
  return (
    !element.checkVisibility({ opacityProperty: true, visibilityProperty: true }) ||
    Math.min(box.width, box.height) <= 4 ||
    box.right + scrollX <= 0 && style.position === "absolute" ||
    box.bottom + scrollY <= 0 && style.position === "absolute" ||
    style.clip !== "auto" ||
    style.color === "rgba(0, 0, 0, 0)" ||
    Number(style.zIndex) < 0 ||
    !!holder && holder.clientHeight === 0 && getComputedStyle(holder).overflowY === "hidden"
  );
}

/**
 * A few words by which the agent can find an element.
 * @param {Element} element
 */
function describe(element) {
  const wordsOf = (/** @type {Element} */ each) =>
    (each.ariaLabel || (each instanceof HTMLElement ? each.innerText : each.textContent) ||
      each.getAttribute("title") || "").trim().split("\n")[0].slice(0, 60);
  const dialog = lineOf(element).find((each) => matches(each, "dialog, [role$=dialog]"));
  const named = dialog ?? element;
  const name = dialog ? "dialog" : element.localName;
  const mark = wordsOf(named) || [...named.classList].slice(0, 2).map((c) => `.${c}`).join("");
  return `<${name}> ${mark}`.trim().slice(0, 100);
}

/** @param {Node} node */
function isConnected(node) {
  return node.isConnected;
}
