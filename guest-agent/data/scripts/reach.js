// Finding a point at which the pointer reaches an element.

const MISS = 0;
const INNER_CONTROL = 1; // such as the close button of a tab
const HIT = 2;

/**
 * What stands for a field that the page hides or draws over, as code editors do.
 * @param {Element} element
 */
function widgetOf(element) {
  if (!element.matches(FIELDS)) return null;
  const around = lineOf(element).slice(1, 5);
  const end = around.findIndex((each) => matches(each, "html, body, form, main, dialog"));
  const near = end < 0 ? around : around.slice(0, end);
  if (isConcealed(element)) return near.find((each) => Math.min(...sizeOf(each)) >= 8) ?? null;
  const [, height] = sizeOf(element);
  return near.findLast((each) =>
    each.querySelectorAll(FIELDS).length === 1 && sizeOf(each)[1] <= height + 48) ?? null;
}

/** @param {Element} element */
function sizeOf(element) {
  const { width, height } = element.getBoundingClientRect();
  return [width, height];
}

/** @param {Element} element */
function labelsOf(element) {
  return [...(/** @type {HTMLInputElement} */ (element).labels ?? [])];
}

/**
 * Where a person would point to use the node, the best first.
 * @param {Node} node
 * @returns {Node[]}
 */
function surfacesOf(node) {
  const element = elementOf(node);
  if (element instanceof HTMLAreaElement) {
    const map = `#${element.closest("map")?.name}`;
    return [...document.images].filter((image) => image.useMap === map);
  }
  const labels = labelsOf(element);
  const widget = widgetOf(element);
  const isTiny = Math.min(...sizeOf(element)) <= 4;
  const own = isTiny && (labels.length || widget) ? [] : [node];
  return [...own, ...labels, ...(widget ? [widget] : [])];
}

/**
 * Text has no boxes of its own, nor has an element that only holds others.
 * @param {Node} node
 */
function boxesOf(node) {
  const solid = (/** @type {Element | Range} */ source) =>
    [...source.getClientRects()].filter((box) => box.width > 0 && box.height > 0).slice(0, 20);
  const own = node instanceof Element ? solid(node) : [];
  const range = new Range();
  range.selectNodeContents(node);
  return own.length ? own : solid(range);
}

/**
 * @param {Element} element
 * @param {number} x
 * @param {number} y
 */
function topmostAt(element, x, y) {
  let hit = rootOf(element).elementFromPoint(x, y);
  for (let inner; (inner = hit?.shadowRoot?.elementFromPoint(x, y)) && inner !== hit;) hit = inner;
  return hit;
}

/**
 * How well a click on `hit` serves as one on `element`.
 * @param {Element} element
 * @param {Element | null} hit
 */
function gradeHit(element, hit) {
  if (!hit) return MISS;
  const line = lineOf(hit);
  const isPlainUpTo = (/** @type {Element | null | undefined} */ outer) =>
    !!outer && line.includes(outer) &&
    !line.slice(0, line.indexOf(outer)).some((each) => matches(each, CONTROLS));
  if (line.includes(element)) return isPlainUpTo(element) ? HIT : INNER_CONTROL;
  if (labelsOf(element).some(isPlainUpTo) || isPlainUpTo(widgetOf(element))) return HIT;

  // From outside a closed shadow root, its host and what fills its slots are all that is seen.
  const root = rootOf(element);
  const slotted = [...element.querySelectorAll("slot")].flatMap((slot) => slot.assignedElements());
  if (root instanceof ShadowRoot && (hit === root.host || slotted.some(isPlainUpTo))) return HIT;

  // A caption that lets the pointer through belongs to whatever it is written on.
  const takesPointer = (/** @type {Element} */ each) =>
    getComputedStyle(each).pointerEvents !== "none";
  if (takesPointer(element) || element.matches(CONTROLS)) return MISS;
  const holder = lineOf(element).find(takesPointer);
  return !holder?.matches("html, body") && isPlainUpTo(holder) ? HIT : MISS;
}

/**
 * Points spread over the part of a box that is in the viewport, from the middle out.
 * @param {DOMRect} box
 */
function pointsIn(box) {
  const left = Math.max(box.left, 0);
  const top = Math.max(box.top, 0);
  const width = Math.min(box.right, innerWidth) - left;
  const height = Math.min(box.bottom, innerHeight) - top;
  const parts = [0.5, 0.3, 0.7, 0.1, 0.9];
  if (width < Math.min(2, box.width) || height < Math.min(2, box.height)) return [];
  return parts.flatMap((down) => parts.map((part) => [left + width * part, top + height * down]));
}

/** @param {Node} node */
function placeOf(node) {
  return JSON.stringify(surfacesOf(node).map(boxesOf));
}

/**
 * False if it still moves after a second.
 * @param {Node} node
 */
async function comeToRest(node) {
  const isStarting = (/** @type {Animation} */ each) =>
    each.playState === "running" && each.currentTime === 0;
  for (const end = performance.now() + 1000; performance.now() < end;) {
    const before = placeOf(node);
    const starts = document.getAnimations().some(isStarting);
    await nextFrame();
    if (!starts && before === placeOf(node)) return true;
  }
  return false;
}

/**
 * Whether no scrolling would show it.
 * @param {Element} element
 */
function isPutAway(element) {
  const { right, bottom } = element.getBoundingClientRect();
  const isScrolledBy = (/** @type {Element} */ each) => each.scrollTop || each.scrollLeft;
  return !element.checkVisibility({ visibilityProperty: true }) ||
    (Math.min(right + scrollX, bottom + scrollY) <= 0 &&
      !lineOf(element).some((each) => each !== document.scrollingElement && isScrolledBy(each)));
}

/**
 * Where to point so that a menu, or a row's actions, may come out.
 * @param {Element} element
 */
async function findApproach(element) {
  const holder = lineOf(element).slice(1, 8).find((each) => !isPutAway(each));
  if (!isPutAway(element) || !holder || matches(holder, "html, body")) return [];
  holder.scrollIntoView({ block: "nearest", inline: "nearest", behavior: "instant" });
  await nextFrame();
  const box = holder.getBoundingClientRect();
  return pointsIn(new DOMRect(box.x, box.y, box.width, Math.max(box.height, 2)));
}

/**
 * Points in this frame's viewport that reach the node, the best first, and else what is in the way.
 * @param {Node} node
 * @param {ScrollLogicalPosition | null} block where to scroll it first
 */
async function findPoints(node, block) {
  if (!node.isConnected) return { gone: true };
  const element = elementOf(node);
  if (block) {
    // A link for the keyboard's users shows itself only when it has the focus.
    if (element.matches("a, button") && isConcealed(element)) element.focus();
    const drawn = surfacesOf(node).filter((each) => boxesOf(each).length).map(elementOf);
    const surface = drawn.find((each) => !isConcealed(each)) ?? drawn[0];
    if (surface && !isPutAway(surface)) {
      surface.scrollIntoView({ block, inline: block, behavior: "instant" });
    }
    await nextFrame();
  }
  const rests = await comeToRest(node);
  if (!node.isConnected) return { gone: true };

  /** @type {number[][][]} */
  const graded = [[], [], []];
  let cover;
  for (const [x, y] of surfacesOf(node).flatMap(boxesOf).flatMap(pointsIn)) {
    const hit = topmostAt(element, x, y);
    graded[gradeHit(element, hit)].push([x, y]);
    if (hit && !lineOf(element).includes(hit)) cover ??= hit;
    if (graded[HIT].length >= 25) break;
  }
  const points = graded[HIT].length ? graded[HIT] : graded[INNER_CONTROL].slice(0, 25);
  const modal = document.querySelector("dialog:modal");
  if (modal && graded[MISS].length && !lineOf(element).includes(modal)) cover = modal;
  return {
    points,
    approach: points.length ? [] : await findApproach(element),
    place: rests ? placeOf(node) : null,
    cover: cover && !points.length ? describe(cover) : null,
    ignoresPointer: getComputedStyle(element).pointerEvents === "none",
  };
}

/**
 * What would get a click at that point in place of the frame that `owner` holds, or null.
 * @param {Element} owner
 * @param {number} x
 * @param {number} y
 */
function coverOfFrame(owner, x, y) {
  const hit = topmostAt(owner, x, y);
  if (hit === owner) return null;
  return hit && !lineOf(owner).includes(hit) ? describe(hit) : "";
}

/**
 * Whether the node is where it was, and the point still reaches it now that the pointer is there.
 * @param {Node} node
 * @param {number} x
 * @param {number} y
 * @param {string | null} place
 */
function isStillAt(node, x, y, place) {
  return node.isConnected && (!place || place === placeOf(node)) &&
    gradeHit(elementOf(node), topmostAt(elementOf(node), x, y)) !== MISS;
}

/**
 * A page's own kind of modal dialog, if its backdrop lies over the element.
 * @param {Element} element
 */
function findDialogOver(element) {
  const line = lineOf(element);
  const dialogs = [...document.querySelectorAll("[aria-modal=true]")]
    .filter((each) => each.checkVisibility({ visibilityProperty: true }));
  if (!dialogs.length || dialogs.some((dialog) => line.includes(dialog))) return null;
  const { x, y, width, height } = element.getBoundingClientRect();
  const { clientWidth: right } = document.documentElement;
  const within = (/** @type {number} */ at, /** @type {number} */ end) =>
    Math.max(0, Math.min(at, end - 20));
  const hit = topmostAt(element, within(x + width / 2, right), within(y + height / 2, innerHeight));
  const isBackdrop = (/** @type {Element} */ each) => !line.includes(each) &&
    sizeOf(each)[0] >= right - 20 && sizeOf(each)[1] >= innerHeight - 20;
  return lineOf(hit).some((each) => dialogs.includes(each) || isBackdrop(each)) ? dialogs[0] : null;
}

/**
 * Why a person could not use the node however they scrolled, or null.
 * @param {Node} node
 */
function blockerOf(node) {
  const line = lineOf(elementOf(node));
  const modals = [...document.querySelectorAll("dialog:modal")];
  if (modals.length && !modals.some((modal) => line.includes(modal))) return describe(modals[0]);
  const dialog = findDialogOver(elementOf(node));
  if (dialog) return describe(dialog);
  return line.some((each) => matches(each, "[inert]")) ? "a dialog" : null;
}

/** @param {Node} node */
function scrollToMiddle(node) {
  const surface = surfacesOf(node).find((each) => boxesOf(each).length);
  if (!surface) return "is not shown: open what holds it";
  const boxed = lineOf(elementOf(surface)).find((each) => each.getClientRects().length);
  boxed?.scrollIntoView({ block: "center", inline: "nearest", behavior: "instant" });
  return null;
}
