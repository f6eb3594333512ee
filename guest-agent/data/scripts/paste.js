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
  if (isPlain) {
    const field = /** @type {HTMLInputElement} */ (element);
    const { selectionStart: start, selectionEnd: end } = field;
    if (field.readOnly) return "the focused field is read-only";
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
    if (focusedElement() !== element || textAtFocus() !== before) return { taken: true };
    if (!isPlain && getSelection()?.isCollapsed && frames === 14) return { taken: hasText(text) };
  }
  return { taken: false };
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
  if (wanted !== undefined) {
    if (textAtFocus() === wanted) return null;
    if (element.matches("[type=password]")) return "the page changed the text";
    return `the page changed the text: the field holds ${quote(textAtFocus())}`;
  }
  if (isPlain || element.isContentEditable) {
    return textAtFocus() !== before || hasText(text) ? null : "the focused field did not take it";
  }
  if (edited()) return null;
  return "nothing that takes text has the focus: click a field or an editor first";
}
