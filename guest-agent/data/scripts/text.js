// The text that a frame shows. innerText alone stops at shadow roots and frames.

/**
 * Pieces of text in reading order, with the elements of the shown frames in their places.
 * @param {Node} _
 * @param {{limit: number, outputs: boolean}} options `outputs` adds what read-only fields show
 * @param {Node[]} secluded a node from each closed shadow root
 */
function readText(_, { limit, outputs }, ...secluded) {
  const roots = secluded.map((node) => node.getRootNode()).filter((root) => root !== document);
  const closed = new Map(/** @type {ShadowRoot[]} */ (roots).map((root) => [root.host, root]));
  const shadowOf = (/** @type {Element} */ element) => element.shadowRoot ?? closed.get(element);
  const isOutput = (/** @type {Element} */ element) =>
    outputs && matches(element, `:is(${TEXT_FIELDS}):read-only:not([type=password])`);

  // What innerText would read wrongly, with all that holds it.
  const mixed = new Set();
  const survey = (/** @type {Document | ShadowRoot} */ root) => {
    for (const element of root.querySelectorAll("*")) {
      const shadow = shadowOf(element);
      if (shadow) survey(shadow);
      if (!shadow && !matches(element, `slot, ${FRAME_OWNERS}`) && !isOutput(element)) continue;
      /** @type {Node | null} */
      let node = element;
      while (node && !mixed.has(node)) {
        mixed.add(node);
        node = node instanceof ShadowRoot ? node.host : builtIn(node, "parentNode");
      }
    }
  };

  /** @type {(string | Element)[]} */
  const pieces = [];
  let text = "";
  let gap = "";
  const add = (/** @type {string} */ words) => {
    if (!words || (words === " " && (gap || !text))) return;
    text += (text ? gap : "") + (gap === "\n" ? words.replace(/^ (?! )/, "") : words);
    gap = "";
  };

  /** @type {(node: Node, holder: Element) => void} */
  const read = (node, holder) => {
    if (text.length > limit) return;
    if (node instanceof Text) {
      const style = getComputedStyle(holder);
      if (style.visibility !== "visible" || matches(holder, "details:not([open])")) return;
      const keepsSpaces = style.getPropertyValue("white-space-collapse") !== "collapse";
      add(keepsSpaces ? node.data : node.data.replace(/[ \t\r\n]+/g, " "));
    }
    if (!(node instanceof Element)) return;
    const { display } = getComputedStyle(node);
    if (display !== "contents" && !node.checkVisibility()) return;
    const parting = display === "table-cell" ? "\t" :
      /^(inline|contents|ruby)/.test(display) && !matches(node, "br") ? "" : "\n";
    if (gap !== "\n") gap = parting || gap;
    if (matches(node, FRAME_OWNERS)) {
      if (node.checkVisibility({ visibilityProperty: true }) && Math.min(...sizeOf(node)) > 1) {
        pieces.push(text, node);
        limit -= text.length;
        text = "";
      }
    } else if (isOutput(node)) {
      add(/** @type {HTMLInputElement} */ (node).value);
    } else if (!mixed.has(node) && node instanceof HTMLElement && display !== "contents") {
      add(node.innerText);
    } else {
      const assigned = node instanceof HTMLSlotElement ? node.assignedNodes() : [];
      const children = builtIn(shadowOf(node) ?? node, "childNodes");
      for (const child of assigned.length ? assigned : children) read(child, node);
    }
    if (gap !== "\n") gap = parting || gap;
  };

  survey(document);
  const top = document.body ?? document.documentElement;
  if (top) read(top, top);
  return [...pieces, text.slice(0, limit + 1)];
}

/**
 * Whether one of the texts in `row` is exactly that. Style sheets may have changed its case.
 * @param {Node} row
 * @param {string} text
 * @returns {boolean}
 */
function showsText(row, text) {
  const plain = (/** @type {string} */ words) => words.replace(/\s+/g, " ").trim().toUpperCase();
  if (row instanceof Text) return plain(row.data) === plain(text);
  const shadow = row instanceof Element && row.shadowRoot ? [row.shadowRoot] : [];
  const assigned = row instanceof HTMLSlotElement ? row.assignedNodes() : [];
  return [...shadow, ...assigned, ...builtIn(row, "childNodes")]
    .some((child) => showsText(child, text));
}
