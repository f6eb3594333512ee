// A card for each approval that waits for a person.

import { button, dialog, el, setText, toast } from "./dom.js";
import { foldedBox, requestView } from "./request.js";
import { clock } from "./words.js";

const MAX_ANSWER = 1000;

/** @type {Record<string, string>} */
const HEADINGS = {
  request: "Send this request?",
  action: "Allow this action?",
  ask_human: "The agent asks",
  safety: "The model raised a safety check",
};

/**
 * @param {import("./api.js").Api} api
 * @param {string} path
 */
function pictureButton(api, path) {
  const alt = "The screen when this was asked";
  const image = el("img", { alt });
  const node = button(image, () => dialog(alt, (close) => [
    el("img", { src: image.src, alt }),
    el("div", "row end", button("Done", close)),
  ]), "picture");
  api.showIn(image, path).catch(() => node.remove());
  return node;
}

class Card {
  expiry = el("span", "mono");

  /**
   * @param {import("./model.js").Model} model
   * @param {Approval} approval
   */
  constructor(model, approval) {
    this.approval = approval;
    const path = `/approvals/${encodeURIComponent(approval.id)}`;
    const heading = approval.request?.websocket
      ? "Open this WebSocket?" : HEADINGS[approval.kind] ?? "Allow this?";
    const answer = el("input", { "aria-label": "Answer", maxlength: String(MAX_ANSWER),
      placeholder: approval.kind === "ask_human" ? "Your answer" : "Note (optional)",
      autocomplete: "off" });

    /** @param {string} decision */
    const decide = (decision) => async (/** @type {MouseEvent} */ event) => {
      // The second half of a double click would land on the card that moved up.
      if (event.detail > 1) return;
      const body = answer.value ? { decision, answer: answer.value } : { decision };
      await model.api.send("POST", path, { body }).finally(() => model.refresh());
      // With no timeline, the card would only vanish.
      if (!model.may("record")) {
        toast(`${decision === "allow" ? "Allowed" : "Denied"}: ${approval.summary}`);
      }
    };

    const { request, message, action } = approval;
    this.node = el("article", { class: "approval", "aria-label": heading },
      el("header", {},
        el("div", {}, el("h2", {}, heading), this.expiry),
        approval.picture && pictureButton(model.api, `${path}/picture`)),
      (message || !request?.url) && el("p", "message", message || approval.summary),
      ...(request?.url ? requestView(request) : []),
      Boolean(request && !request.url) && el("p", "target mono",
        `Allowing lets one request through: ${request?.method} ${request?.host}${request?.path}`),
      Boolean(action) && foldedBox("Action", el("pre", {}, JSON.stringify(action, null, 1))),
      model.may("decide")
        ? el("div", "row", answer, button("Deny", decide("deny")),
          button("Allow", decide("allow"), "primary"))
        : el("p", "hint", "This link only watches. A reviewer must decide."));
  }

  remove() {
    for (const image of this.node.querySelectorAll("img")) URL.revokeObjectURL(image.src);
    this.node.remove();
  }
}

/** @param {import("./model.js").Model} model */
export function approvalsPanel(model) {
  /** @type {Map<string, Card>} */
  const cards = new Map();
  const node = el("section",
    { class: "approvals", "aria-label": "Approvals", "aria-live": "polite" });
  const pending = () => model.status.pending_approvals ?? [];

  function draw() {
    for (const [id, card] of cards) {
      const left = model.until(card.approval.expires_at);
      setText(card.expiry, Number.isNaN(left) ? "" : `expires in ${clock(left)}`);
      if (pending().includes(id)) continue;
      card.remove();
      cards.delete(id);
    }
  }

  async function addNew() {
    /** @type {{approvals: Approval[]}} */
    const { approvals } = await model.api.get("/approvals");
    for (const approval of approvals) {
      if (!pending().includes(approval.id) || cards.has(approval.id)) continue;
      const card = new Card(model, approval);
      card.expiry.setAttribute("aria-live", "off");
      cards.set(approval.id, card);
      node.append(card.node);
    }
    draw();
  }

  model.onStatus(() => {
    draw();
    // If this fails, the next status tries again.
    if (pending().some((id) => !cards.has(id))) addNew().catch(() => {});
  });
  return node;
}
