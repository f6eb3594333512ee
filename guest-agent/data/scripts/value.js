// Setting a field's value, and reading it back. A function that can fail yields what is wrong.

const TEXT_FIELDS = "textarea, input:not([type=button], [type=submit], [type=reset], " +
  "[type=image], [type=checkbox], [type=radio], [type=file])";

const VALUE_FORMS = new Map([
  ["date", "2024-12-31"], ["time", "23:59"], ["datetime-local", "2024-12-31T23:59"],
  ["month", "2024-12"], ["week", "2024-W52"], ["color", "#ff8800"], ["number", "-1234.5"],
]);

/**
 * The node itself, the field that it labels, or the only field in it.
 * @param {Node} node
 */
function fieldOf(node) {
  const element = elementOf(node);
  if (element.matches(`${FIELDS}, [aria-checked]`) || element.isContentEditable) return element;
  const inside = (element.shadowRoot ?? element).querySelectorAll(FIELDS);
  return element.closest("label")?.control ??
    (inside.length === 1 ? /** @type {HTMLElement} */ (inside[0]) : element);
}

/**
 * Whether the text lives in the page's own model, and the field only takes the keys.
 * @param {Node} field
 */
function isEditorsField(field) {
  return field instanceof HTMLElement &&
    (!!field.editContext || (field.matches("textarea") && isConcealed(field)));
}

/** @param {string} text */
function withPlainLines(text) {
  return text.replace(/\r\n?/g, "\n");
}

/** @param {string} text */
function quote(text) {
  return JSON.stringify(text.length > 200 ? `${text.slice(0, 200)}…` : text);
}

/** @param {Element} field */
function announce(field) {
  field.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  field.dispatchEvent(new Event("change", { bubbles: true }));
}

/**
 * The text of the list that a page draws in place of a hidden one, or null.
 * @param {HTMLSelectElement} list
 */
function shownInPlaceOf(list) {
  const next = list.nextElementSibling;
  if (!isConcealed(list) || !(next instanceof HTMLElement)) return null;
  if (!matches(next, "[role=combobox], :has([role=combobox])")) return null;
  return [next.innerText, ...[...next.querySelectorAll("input")].map((each) => each.value)].join();
}

/**
 * @param {HTMLSelectElement} list
 * @param {HTMLOptionElement} option
 */
async function choose(list, option) {
  const { value } = option;
  const before = [...list.selectedOptions];
  const shown = before.includes(option) ? null : shownInPlaceOf(list);
  const isIgnored = () => shown !== null && shownInPlaceOf(list) === shown;
  if (shown === null) list.focus();
  list.selectedIndex = option.index;
  announce(list);
  await reaction();
  for (let frames = 0; frames < 30 && isIgnored(); frames++) await nextFrame();
  if (isIgnored()) {
    for (const each of list.options) each.selected = before.includes(each);
    announce(list);
    return "is hidden behind a list that the page draws: click that, then choose from what opens";
  }
  if (!list.isConnected || list.value === value) return null;
  return `did not keep that option: it shows ${quote(list.selectedOptions[0]?.label ?? "")}`;
}

/**
 * The list of an option that is drawn only in the browser's own menu, or null.
 * @param {Node} node
 */
function dropDownOf(node) {
  const list = elementOf(node)?.closest("option")?.closest("select");
  return list && !list.multiple && list.size <= 1 ? list : null;
}

/** @param {Node} node */
function isInDropDown(node) {
  return !!dropDownOf(node);
}

/** @param {Node} node */
function chooseOption(node) {
  const list = dropDownOf(node);
  const option = elementOf(node).closest("option");
  if (!list || !option || option.matches(":disabled") || list.matches(":disabled")) {
    return "is disabled";
  }
  return choose(list, option);
}

/**
 * @param {HTMLSelectElement} list
 * @param {string} text
 */
function setOption(list, text) {
  const options = [...list.options].filter((each) => !each.matches(":disabled"));
  const plain = (/** @type {string} */ words) => words.trim().toLowerCase();
  const option = options.find((each) => each.value === text) ??
    options.find((each) => plain(each.label) === plain(text));
  if (option) return choose(list, option);
  return `has no such option. It has ${JSON.stringify(options.slice(0, 30).map((o) => o.label))}`;
}

/**
 * @param {HTMLElement} box
 * @param {string} text
 */
async function setTick(box, text) {
  const state = () => String(box instanceof HTMLInputElement ? box.checked : box.ariaChecked);
  if (text !== "true" && text !== "false") return "takes true or false";
  if (state() === text) return null;
  if (box.matches("[type=radio], [role=radio]") && text === "false") {
    return "is a radio button: set another of its group to true";
  }
  box.click();
  await reaction();
  for (let frames = 0; frames < 30 && box.isConnected && state() !== text; frames++) {
    await nextFrame();
  }
  return !box.isConnected || state() === text ? null : "did not take the change";
}

/**
 * @param {HTMLInputElement} field
 * @param {string} text
 */
async function setText(field, text) {
  const before = field.value;
  if (field.maxLength >= 0 && text.length > field.maxLength) {
    return `takes at most ${field.maxLength} characters`;
  }
  field.focus();
  field.value = text;
  const taken = field.value;
  const wanted = field.type === "datetime-local" ?
    text.replace(" ", "T").replace(/(T\d\d:\d\d):00(\.0+)?$/, "$1") : withPlainLines(text);
  if (taken.toLowerCase() !== wanted.toLowerCase() &&
      !(field.type === "range" && field.valueAsNumber === Number(text))) {
    field.value = before;
    const form = VALUE_FORMS.get(field.type);
    return `does not take that value, as a field of type ${field.type}` +
      (form ? `: write it like ${form}` : "");
  }
  announce(field);
  await reaction();
  if (!field.isConnected || field.value === taken) return null;
  return `was set, but the page changed it${field.type === "password" ? "" :
    ` to ${quote(field.value)}`}`;
}

/**
 * Yields {editor} if the rest must go through the keyboard: it has the focus by then.
 * @param {Node} node
 * @param {string} text
 */
async function setValue(node, text) {
  const field = fieldOf(node);
  if (field.matches(":disabled, [readonly], [aria-disabled=true], [aria-readonly=true]")) {
    return "is disabled or read-only";
  }
  const isShown = (/** @type {Element} */ each) =>
    each.checkVisibility({ visibilityProperty: true });
  if (![elementOf(node), field, ...labelsOf(field)].some(isShown)) {
    return "is not shown: open what holds it";
  }
  if (field instanceof HTMLSelectElement) return setOption(field, text);
  if (field.matches("input:is([type=checkbox], [type=radio]), [aria-checked]")) {
    return setTick(field, text);
  }
  if (field.matches("input[type=file]")) return "takes files: upload to it";
  if (field.closest(".xterm")) return "is a terminal: click it, then use insert_text";
  if (!isEditorsField(field) && field.matches(TEXT_FIELDS)) {
    return setText(/** @type {HTMLInputElement} */ (field), text);
  }
  if (!isEditorsField(field) && !field.isContentEditable) {
    return "is no form field: click it, then choose from what opens or use insert_text";
  }
  return focusEditor(node);
}

/**
 * The key that selects all would take the whole editor, so a part of one is selected here.
 * @param {Node} node
 */
async function focusEditor(node) {
  const field = fieldOf(node);
  const host = lineOf(field)
    .find((each) => !builtIn(each, "parentElement")?.isContentEditable) ?? field;
  /** @type {HTMLElement} */ (host).focus();
  if (host !== field) getSelection()?.selectAllChildren(field);
  await reaction();
  if (rootOf(host).activeElement !== host) return "does not take the focus: click it first";
  return { editor: host === field ? "whole" : "part" };
}

/**
 * Rich text has no one way to write a paragraph's end or a run of spaces.
 * @param {string} one
 * @param {string} other
 */
function isSameRichText(one, other) {
  const plain = (/** @type {string} */ text) => withPlainLines(text).replace(/\u00a0/g, " ")
    .replace(/[\u200b\ufeff]/g, "").split("\n").map((line) => line.trimEnd()).filter(Boolean);
  return plain(one).join("\n") === plain(other).join("\n");
}

/**
 * What the editor, with all selected, would put on the clipboard. It may draw only a part of that.
 * @param {HTMLElement} field
 */
function copyFrom(field) {
  const clipboardData = new DataTransfer();
  const options = { clipboardData, bubbles: true, cancelable: true, composed: true };
  const handled = !field.dispatchEvent(new ClipboardEvent("copy", options));
  if (handled) return clipboardData.getData("text/plain");
  return field instanceof HTMLTextAreaElement ? field.value : null;
}

/**
 * @param {Node} node
 * @param {string} text
 * @param {boolean} allSelected
 */
async function checkEditor(node, text, allSelected) {
  await reaction();
  const field = node.isConnected ? fieldOf(node) : focusedElement();
  if (!field) return "has gone from the page";
  const held = (allSelected ? copyFrom(field) : null) ??
    (isEditorsField(field) ? null : field.innerText);
  if (held === null) return "took the text, but does not let it be read back: look at it";
  const isExact = withPlainLines(held).trimEnd() === withPlainLines(text).trimEnd();
  if (isExact || (!isEditorsField(field) && isSameRichText(held, text))) return null;
  return `did not keep the text as it was given: it holds ${quote(held)}`;
}
