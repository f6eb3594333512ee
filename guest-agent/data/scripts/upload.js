// Finding how an element takes files.

/**
 * The file field that the node is, labels or holds; or what is wrong with it; or null.
 * @param {Node} node
 * @param {number} count
 */
function findFileField(node, count) {
  const element = elementOf(node);
  const inside = (element.shadowRoot ?? element).querySelectorAll("input[type=file]");
  const field = element.matches("input") ? element :
    element.closest("label")?.control ?? (inside.length === 1 ? inside[0] : null);
  if (!(field instanceof HTMLInputElement) || field.type !== "file") return null;
  if (field.matches(":disabled")) return "is disabled";
  return count > 1 && !field.multiple ? "takes one file" : field;
}

/**
 * Notes who accepts the files that are about to be dragged over the node. Many pages accept them
 * everywhere only to throw them away, so the whole page's word counts for less.
 * @param {Node} node
 */
function watchDrag(node) {
  const options = { signal: AbortSignal.timeout(10000) };
  /** @type {NonNullable<typeof globalThis.drag>} */
  const drag = globalThis.drag = { byPage: false };
  const isOpen = (/** @type {DragEvent} */ event) => event.dataTransfer?.dropEffect !== "none";
  addEventListener("dragover", (event) => {
    drag.over = event;
    drag.byPage = false;
  }, { ...options, capture: true });
  lineOf(elementOf(node)).find((each) => each.parentElement === document.body)
    ?.addEventListener("dragover", (event) => (drag.byPage = !event.defaultPrevented), options);
  addEventListener("dragover", (event) => (drag.refused = !isOpen(event)), options);
  addEventListener("drop", () => (drag.dropped = true), { ...options, capture: true });
}

/**
 * Whether a click would do something else than ask for files.
 * @param {Element} element
 */
function hasOtherUse(element) {
  const button = element.closest("button");
  return !!(element.closest(FIELDS)?.matches(":not([type=button])") ||
    element.closest("a[href]:not([href^='#'], [href^='javascript:'])") ||
    (button?.form && button.type !== "button"));
}

/** @param {Node} node */
function isPlainButton(node) {
  return !!elementOf(node).closest(CONTROLS) && !hasOtherUse(elementOf(node));
}

/**
 * "drop" if the node takes the dragged files, "click" if it may ask for files, or else null.
 * @param {Node} node
 */
async function wayToUpload(node) {
  for (let frames = 0; frames < 30 && !globalThis.drag?.over; frames++) await nextFrame();
  const element = elementOf(node);
  const { over, byPage, refused } = globalThis.drag ?? {};
  const isAccepted = over?.defaultPrevented && !refused;
  if (isAccepted && !byPage) return "drop";
  if (element.closest(CONTROLS)) return null;
  if (getComputedStyle(element).cursor === "pointer") return "click";
  return isAccepted ? "drop" : null;
}

async function sawDrop() {
  for (let frames = 0; frames < 60 && !globalThis.drag?.dropped; frames++) await nextFrame();
  return !!globalThis.drag?.dropped;
}
