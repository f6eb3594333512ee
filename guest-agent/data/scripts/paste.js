// Putting text at the focus as a paste does, with no clipboard.

/** The focused field's text, where the page lets it be seen. */
function textAtFocus() {
  const element = focusedElement();
  return element?.matches(TEXT_FIELDS) ? /** @type {HTMLInputElement} */ (element).value :
    element?.innerHTML ?? "";
}

/**
 * What an editor with a model of its own draws of it.
 * @param {HTMLElement} field
 */
function textAround(field) {
  return (widgetOf(field) ?? field.parentElement)?.textContent;
}

/**
 * A rich editor reads plain text as Markdown or HTML, and takes this for what it says.
 * @param {string} text
 */
function asMarkup(text) {
  const lines = withPlainLines(text).split("\n");
  return lines.map((line) => {
    const holder = document.createElement(lines.length > 1 ? "div" : "span");
    // As the browser marks spaces when it copies. TinyMCE collapses them under any other style.
    const kept = document.createElement("span");
    kept.style.whiteSpace = "pre";
    kept.append(line);
    holder.append(/^ | $| {2}|\t/.test(line) ? kept : line || document.createElement("br"));
    return holder.outerHTML;
  }).join("");
}

/**
 * The first of the text's last lines that the page does not show. An editor may draw no others.
 * @param {string} text
 */
function findAltered(text) {
  const plain = (/** @type {string} */ words) =>
    words.replace(/[\u200b\ufeff]/g, "").replace(/\s/g, " ");
  const root = rootOf(focusedElement() ?? document.body);
  const shown = plain((root instanceof Document ? root.body : root).textContent ?? "");
  // A tab may be drawn as any number of spaces.
  const isShown = (/** @type {string} */ line) =>
    line.split("\t").every((part) => shown.includes(plain(part).trimEnd()));
  return withPlainLines(text).split("\n").slice(-20)
    .find((line) => line.length < 1000 && !isShown(line));
}

/**
 * Offers the text to the page's own handlers. Yields {taken}, or what is wrong.
 * @param {Node} _
 * @param {string} text
 */
async function offerPaste(_, text) {
  const element = focusedElement() ?? document.documentElement;
  const isPlain = element.matches(TEXT_FIELDS) && !isEditorsField(element);
  const before = textAtFocus();
  const drawn = isEditorsField(element) && textAround(element);
  /** @type {string | undefined} */
  let wanted;
  if (element.matches(`:is(${TEXT_FIELDS})[readonly]`)) return "the focused field is read-only";
  if (isPlain) {
    const field = /** @type {HTMLInputElement} */ (element);
    const { selectionStart: start, selectionEnd: end } = field;
    if (field.matches("input") && /[\r\n]/.test(text)) {
      return "the focused field holds one line, and the text has more";
    }
    if (start !== null && end !== null) {
      wanted = before.slice(0, start) + withPlainLines(text) + before.slice(end);
    }
  }

  const clipboardData = new DataTransfer();
  const event = new ClipboardEvent("paste",
    { clipboardData, bubbles: true, cancelable: true, composed: true });
  let bubbled = false;
  let edited = false;
  const signal = AbortSignal.timeout(10000);
  clipboardData.setData("text/plain", text);
  // Quill collapses spaces in any HTML, and takes plain text as it is.
  if (element.isContentEditable && !element.matches(".ql-editor")) {
    clipboardData.setData("text/html", asMarkup(text));
  }
  addEventListener("paste", () => (bubbled = true), { once: true, signal });
  addEventListener("input", () => (edited = true), { once: true, capture: true, signal });
  element.dispatchEvent(event);
  globalThis.paste = { element, before, wanted, isPlain, edited: () => edited };

  if (isEditorsField(element)) {
    // An editor may paste a moment later, and a key that came first would cancel that.
    const end = performance.now() + 1500;
    while (event.defaultPrevented && textAround(element) === drawn && performance.now() < end) {
      await reaction();
    }
    const isIgnored = event.defaultPrevented && drawn && textAround(element) === drawn;
    if (isIgnored && findAltered(text) !== undefined) {
      return "the editor shows no change, and may be read-only: look at it before trying again";
    }
    // A terminal stops the event and leaves the rest to the browser, which it then ignores.
    return { taken: event.defaultPrevented || !bubbled };
  }
  const isEditable = isPlain || element.isContentEditable;
  const limit = isPlain ? /** @type {HTMLInputElement} */ (element).maxLength : -1;
  if (!event.defaultPrevented && limit >= 0 && (wanted ?? text).length > limit) {
    return `the focused field takes at most ${limit} characters`;
  }
  if (!event.defaultPrevented || !isEditable) return { taken: event.defaultPrevented };
  // Some fields forbid pasting, and take the same text as keys.
  for (let frames = 0; frames < 15; frames++) {
    await reaction();
    if (focusedElement() !== element || textAtFocus() !== before) {
      if (!isPlain) return checkRichText(text);
      if (focusedElement() !== element || isSpreadOverFields(element, text)) return { taken: true };
      return checkPlainText(element, text, wanted) ?? { taken: true };
    }
    if (!isPlain && getSelection()?.isCollapsed && frames === 14) return { taken: hasText(text) };
  }
  return { taken: false };
}

/**
 * A page may deal a code out to one box for each digit.
 * @param {HTMLElement} field
 * @param {string} text
 */
function isSpreadOverFields(field, text) {
  const values = [...rootOf(field).querySelectorAll("input")].map((each) => each.value);
  return !values.some((value) => value.includes(text)) && values.join("").includes(text);
}

/**
 * @param {HTMLElement} field which has the focus
 * @param {string} text
 * @param {string | undefined} wanted unknown if the field does not tell where its caret is
 */
function checkPlainText(field, text, wanted) {
  const held = textAtFocus();
  if (wanted === undefined ? held.includes(text.trim()) : held === wanted) return null;
  if (field.matches("[type=password]")) return "the page changed the text";
  return `the page changed the text: the field holds ${quote(held)}`;
}

/** @param {string} text */
async function checkRichText(text) {
  for (let frames = 0; frames < 30 && findAltered(text) !== undefined; frames++) await reaction();
  const line = findAltered(text);
  if (line === undefined) return { taken: true };
  return `the editor took the text, but changed the line ${quote(line)}: read the page`;
}

/**
 * Text that replaced its own copy has changed nothing.
 * @param {string} text
 */
function hasText(text) {
  return isSameRichText(focusedElement()?.innerText ?? "", text);
}

/**
 * After the browser has inserted the text that offerPaste's page did not take.
 * @param {Node} _
 * @param {string} text
 */
async function checkPaste(_, text) {
  await reaction();
  if (!globalThis.paste) return null;
  const { element, before, wanted, isPlain, edited } = globalThis.paste;
  globalThis.paste = undefined;
  if (focusedElement() !== element || isEditorsField(element)) return null;
  if (isPlain && (wanted !== undefined || textAtFocus() !== before || before === text)) {
    return checkPlainText(element, text, wanted);
  }
  if (isPlain || element.isContentEditable) {
    if (textAtFocus() === before && !hasText(text)) return "the focused field did not take it";
    const outcome = await checkRichText(text);
    return typeof outcome === "string" ? outcome : null;
  }
  if (edited()) return null;
  return "nothing that takes text has the focus: click a field or an editor first";
}
