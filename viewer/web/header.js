// The bar above a session: what it shows, its state, its time left, and what a person can do to it.

import { brand, button, dialog, el, plain, setText, toast } from "./dom.js";
import { clock, describeState } from "./words.js";

const EXTEND_S = 15 * 60;
const SHORT_MS = 2 * 60 * 1000;

/** @typedef {import("./model.js").Model} Model */

/**
 * A button that changes the session, then shows the result.
 * @param {Model} model
 * @param {string} label
 * @param {(event: MouseEvent) => Promise<unknown>} change
 * @param {string} [style]
 */
function changeButton(model, label, change, style = "") {
  return button(label, (event) => change(event).finally(() => model.refresh()), style);
}

/** @param {Model} model */
function extendButton(model) {
  return changeButton(model, `+${EXTEND_S / 60} min`, () => {
    const left = Math.max(0, Math.ceil(model.until(model.status.expires_at) / 1000));
    return model.api.send("PATCH", "", { body: { ttl_s: left + EXTEND_S } });
  }, "ghost");
}

/** @param {Model} model */
function takeoverButton(model) {
  const node = changeButton(model, "", async (event) => {
    const { takeover, pending_approvals: waiting } = model.status;
    // The second half of a double click would undo the first.
    if (event.detail > 1) return;
    await model.api.send(takeover?.yours ? "DELETE" : "POST", "/takeover");
    if (takeover?.yours && waiting?.length) toast("Handed back. A card still needs your decision.");
  });
  node.addEventListener("keydown", (event) => {
    if (event.repeat && event.key === "Enter") event.preventDefault();
  });
  model.onStatus(() => {
    setText(node, model.status.takeover?.yours ? "Hand back" : "Take over");
    node.className = model.status.takeover?.yours ? "human" : "";
  });
  return node;
}

/** @param {Model} model */
function closeButton(model) {
  return button("Close", () => dialog("Close this session", (close) => [
    el("h2", {}, "Close this session?"),
    el("p", {}, "Its key is destroyed. The desktop, its logins and its files are gone for good, " +
      "and so is the recording unless the session keeps one."),
    el("div", "row end", button("Cancel", close),
      changeButton(model, "Close session", () => model.api.send("DELETE", "").finally(close),
        "danger")),
  ]), "ghost");
}

/** @param {Model} model */
export function header(model) {
  const title = el("h1");
  const url = el("p", "mono");
  const state = el("span", { class: "pill", role: "status" });
  const left = el("span", { class: "left mono", role: "timer" });
  const life = el("div", "life");

  model.onStatus(() => {
    const { status } = model;
    const name = status.page?.title || (model.kept ? "Replay" : "Desktop");
    const waiting = status.pending_approvals?.length;
    document.title = `${waiting ? `(${waiting}) ` : ""}${plain(name)} · Mayfly`;
    setText(title, name);
    setText(url, status.page?.url || status.id);

    const [word, tone] = model.online ? describeState(status) : ["Reconnecting…", "bad"];
    setText(state, word);
    state.dataset.tone = tone;

    const ms = model.until(status.expires_at);
    left.hidden = life.hidden = model.kept || Number.isNaN(ms);
    setText(left, `${clock(ms)} left`);
    left.classList.toggle("short", ms < SHORT_MS);
    life.style.setProperty("--left", String(ms / (ms - model.until(status.created_at))));
  });

  const home = model.may("extend") && self === top;
  return el("header", "bar",
    home ? el("a", { href: "/", "aria-label": "All sessions" }, brand()) : brand(),
    el("div", "page", title, url),
    state,
    el("div", "row tools", left,
      model.may("extend") && extendButton(model),
      model.may("takeover") && takeoverButton(model),
      model.may("close") && closeButton(model)),
    life);
}
