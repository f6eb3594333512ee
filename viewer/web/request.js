// What a card shows of a request that waits for approval.

import { el } from "./dom.js";

/** How much a box shows before it must be opened. */
const FOLDED_HEIGHT = 240;

/**
 * A box for long text. A scroll bar alone is easy to miss, so it says when it holds more.
 * @param {string} label
 * @param {Node} content
 */
export function foldedBox(label, content) {
  const box = el("div", { class: "body", tabindex: "0", role: "group", "aria-label": label },
    content);
  const more = el("button", { class: "more", type: "button", hidden: "" },
    "There is more below. Show all");
  box.style.maxHeight = `${FOLDED_HEIGHT}px`;
  more.addEventListener("click", () => {
    box.style.maxHeight = "";
    box.focus({ preventScroll: true });
  });
  new ResizeObserver(() => {
    more.hidden = box.scrollHeight <= box.clientHeight;
  }).observe(box);
  return el("div", "folded", box, more);
}

/** @param {HeldField[]} fields */
function fieldsView(fields) {
  return el("dl", "facts", ...fields.flatMap(({ name, value, latin1 }) => [
    el("dt", {}, name),
    el("dd", {}, latin1 ?? value,
      latin1 && el("small", "quiet", `\nRead as Latin-1; sent as ${value}`)),
  ]));
}

/** @param {HeldRequest} request */
export function requestView(request) {
  const { body = "", fields, hidden = [], not_shown: omissions = [] } = request;
  const headers = Object.entries(request.headers ?? {}).map(([name, value]) => `${name}: ${value}`);
  return [
    request.websocket
      ? el("p", "target mono", el("b", {}, "WebSocket"), ` ${request.url.replace(/^http/, "ws")}`)
      : el("p", "target mono", el("b", {}, request.method), ` ${request.url}`),
    request.websocket && el("p", "warning",
      "Once it is open, its messages will pass in both directions without approval."),
    // Only a form is unpacked. Parsing JSON would hide a repeated key from the reviewer.
    body && foldedBox("Body", fields ? fieldsView(fields) : el("pre", {}, body)),
    omissions.length > 0 && el("p", "warning",
      `${omissions.join(" ")} Allowing sends all of it.`),
    hidden.length > 0 && el("p", "hint",
      `Sent, but hidden here as credentials: ${hidden.join(", ")}.`),
    el("details", {}, el("summary", {}, "Headers and raw body"),
      foldedBox("Headers and raw body", el("pre", {}, [...headers, "", body].join("\n")))),
  ];
}
