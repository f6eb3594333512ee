// Choosing the part of a large document that a read needs, so that only that part is read.

const MAX_EXCERPT_NODES = 4000;
const MAX_MATCHES = 50;
const SMALL_SUBTREE = 100;

/**
 * How many elements a snapshot of this frame's process would hold, near enough.
 * @param {Document} top
 * @returns {number}
 */
function countElements(top) {
  const inner = [...top.querySelectorAll("iframe")].map((frame) => frame.contentDocument);
  return inner.reduce((sum, each) => sum + (each ? countElements(each) : 0),
    top.getElementsByTagName("*").length);
}

/**
 * The nodes that are drawn in it, through slots and shadow roots.
 * @param {Element} element
 * @returns {Node[]}
 */
function drawnChildrenOf(element) {
  const assigned = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
  const children = assigned;
  if (!assigned.length) {
    for (let node = (element.shadowRoot ?? element).firstChild; node; node = node.nextSibling) {
      children.push(node);
    }
  }
  return children.filter((node) => node instanceof Text ? /\S/.test(node.data) :
    node instanceof Element && !/^(script|style|head|template|noscript)$/.test(node.localName));
}

/** @param {Node} node */
function boundsOf(node) {
  if (node instanceof Element) return node.getBoundingClientRect();
  const range = new Range();
  range.selectNode(node);
  return range.getBoundingClientRect();
}

/** @param {Node} node */
function isUndisplayed(node) {
  return node instanceof Element && !node.checkVisibility() &&
    getComputedStyle(node).display === "none";
}

/** What is fixed to the screen may belong to an element that is far from it. */
function chooseOnScreen() {
  const forced = new Set();
  for (let x = 8; x < innerWidth; x += 100) {
    for (let y = 8; y < innerHeight; y += 100) {
      if (y > 100 && x > 100 && (x + y) % 300 !== 16) continue;
      for (const each of lineOf(document.elementFromPoint(x, y))) forced.add(each);
    }
  }
  return (/** @type {Node} */ node) => {
    if (!(node instanceof Element) || forced.has(node)) return true;
    const { left, top, right, bottom, width, height } = node.getBoundingClientRect();
    return !width || !height || (right > 0 && bottom > 0 && left < innerWidth && top < innerHeight);
  };
}

/**
 * @param {string} words
 * @param {{more: number}} notes
 */
function chooseMatches(words, notes) {
  const wanted = new RegExp(words.trim().split(/\s+/)
    .map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("\\s+"), "i");
  const chosen = new Set();
  const whole = new Set();
  const wordsOf = (/** @type {Node} */ node) => node instanceof Text ? node.data :
    node instanceof Element && node.hasAttributes() ?
      ["aria-label", "title", "placeholder", "alt", "value"].map((name) =>
        node.getAttribute(name) ?? "").join("\n") : "";
  /** @type {(root: Node) => void} */
  const search = (root) => {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT | NodeFilter.SHOW_TEXT);
    for (let node; (node = walker.nextNode());) {
      if (node instanceof Element && node.shadowRoot) search(node.shadowRoot);
      if (!wanted.test(wordsOf(node)) && !(node instanceof HTMLIFrameElement)) continue;
      const element = elementOf(node);
      if (!element.checkVisibility()) continue;
      const row = element.closest("tr, li, article, [role=row], [role=listitem]");
      const context = [row, element.closest(CONTROLS), element].find((each) =>
        each && each.getElementsByTagName("*").length < SMALL_SUBTREE) ?? node;
      if (whole.size >= MAX_MATCHES && !whole.has(context)) {
        notes.more++;
        continue;
      }
      whole.add(context);
      for (const each of lineOf(element)) chosen.add(each);
    }
  };
  search(document);
  return (/** @type {Node} */ node, /** @type {Node} */ parent) => {
    if (whole.has(parent)) whole.add(node);
    return chosen.has(node) || whole.has(node);
  };
}

/**
 * Nodes from `anchor` on, or with `isRoot` only those inside it.
 * @param {Node} anchor
 * @param {boolean} isRoot
 */
function chooseFrom(anchor, isRoot) {
  const path = new Set([anchor, ...lineOf(parentOf(anchor))]);
  let reached = false;
  return (/** @type {Node} */ node) => {
    reached ||= node === anchor;
    return path.has(node) || (isRoot ? lineOf(parentOf(node)).some((each) => each === anchor) :
      reached);
  };
}

/**
 * The chosen nodes in reading order, after a text that describes them as a DOMSnapshot would.
 * @param {Document} _
 * @param {{visible: boolean, find: string | null, isRoot: boolean, zoom: number}} wanted
 * @param {Node} [anchor]
 */
function takeExcerpt(_, { visible, find, isRoot, zoom }, anchor) {
  const notes = { more: 0, isCut: false };
  const isChosen = find ? chooseMatches(find, notes) : anchor ? chooseFrom(anchor, isRoot) :
    visible ? chooseOnScreen() : () => true;
  /** @type {Node[]} */
  const taken = [];
  /** @type {string[]} */
  const strings = [];
  const name = (/** @type {string} */ text) => strings.push(text) - 1;
  /** @type {Record<string, unknown[]>} */
  const nodes = { parentIndex: [], nodeName: [], attributes: [] };
  /** @type {Record<string, unknown[]>} */
  const layout = { nodeIndex: [], bounds: [], styles: [] };

  /** @type {(node: Node, parent: number) => void} */
  const take = (node, parent) => {
    const index = taken.push(node) - 1;
    const style = getComputedStyle(elementOf(node));
    const { x, y, width, height } = boundsOf(node);
    nodes.parentIndex.push(parent);
    nodes.nodeName.push(name(node.nodeName));
    nodes.attributes.push(node instanceof Element ? [...node.attributes].flatMap((each) =>
      [name(each.name), name(each.value.slice(0, 200))]) : []);
    if (style.display !== "contents" || node instanceof Text) {
      layout.nodeIndex.push(index);
      layout.bounds.push([x, y, width, height].map((each) => each * zoom));
      layout.styles.push([style.cursor, style.overflowY, style.position, style.display].map(name));
    }
    for (const child of node instanceof Element ? drawnChildrenOf(node) : []) {
      // A row is taken whole, so that the next part can begin with one.
      if (taken.length > MAX_EXCERPT_NODES * (elementOf(node).closest("tr, li") ? 2 : 1)) {
        notes.isCut = true;
        return;
      }
      if (isChosen(child, node) && !isUndisplayed(child)) take(child, index);
    }
  };
  take(document.documentElement, -1);
  return [JSON.stringify({ strings, documents: [{ nodes, layout }], ...notes },
    (key, value) => typeof value === "string" ? value.toWellFormed().replaceAll("\0", "") : value),
  ...taken];
}

/**
 * The lines that a code editor or a terminal draws for its field, which it hides from the tree.
 * @param {Node} field
 */
function drawnLinesOf(field) {
  const widget = elementOf(field)
    .closest(".monaco-editor, .ace_editor, .CodeMirror, .cm-editor, .xterm");
  const lines = [...widget?.querySelectorAll(
    ".view-line, .ace_line, .CodeMirror-line, .cm-line, .xterm-rows > div") ?? []];
  if (!lines.length) return null;
  return lines.map((line) => ({ top: line.getBoundingClientRect().top, text: line.textContent }))
    .sort((one, other) => one.top - other.top)
    .map(({ text }) => (text ?? "").replace(/\u00a0/g, " ").replace(/\u200b/g, "").trimEnd())
    .join("\n").trimEnd();
}
