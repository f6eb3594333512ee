// The screen, live or replayed, with the agent's clicks marked on it and its controls below.

import { messageOf } from "./api.js";
import { controlPanel } from "./control.js";
import { button, el, setText, toast } from "./dom.js";
import { Live } from "./live.js";
import { Player } from "./player.js";
import { describeAction } from "./words.js";

const MARKED_ACTIONS = ["click", "mouse_down", "drag"];
const MAX_MARKS = 8;
/** An older click is history that the page is catching up on, not news. */
const FRESH_MS = 5000;

export class Stage {
  #marks = el("div", { class: "marks", "aria-hidden": "true" });
  #caption = el("p", "caption");
  #liveButton = button("Live", () => this.#setMode("live"));
  #replayButton = button("Replay", () => this.#replayAll());
  #zoomButton = button("Zoom", () => this.#setZoomed(!this.node.classList.contains("zoomed")),
    { class: "ghost zoom", "aria-pressed": "false" });
  #model;
  #live;
  #player;

  /** @param {import("./model.js").Model} model */
  constructor(model) {
    this.#model = model;
    const live = this.#live = model.may("screen") ? new Live(model) : null;
    const player = this.#player = model.may("record") ? new Player(model) : null;
    const modes = el("div", { class: "switch", role: "group", "aria-label": "Show" },
      this.#liveButton, this.#replayButton);
    this.node = el("section", { class: "stage", "aria-label": "Screen" },
      el("div", "well", el("div", "frame", live?.node, player?.video, this.#marks)),
      el("div", "row transport", live && player && modes, this.#caption, player?.controls,
        live && this.#zoomButton),
      live && model.may("takeover") && controlPanel(model, live));

    const { width, height } = model.status.screen;
    this.node.style.setProperty("--ratio", String(width / height));
    this.node.style.setProperty("--width", `${width}px`);
    this.#setMode(live ? "live" : "replay");
    // A kept record opens on its last screen, which the bar names. Its first is an empty desktop.
    if (!live) this.replayFrom(Infinity);
    if (player) player.onPass = (event) => this.#mark(event);
    model.onEvent((event) => this.#follow(event));
    model.onStatus(() => this.#update());
  }

  /** @param {number} ms */
  async replayFrom(ms) {
    try {
      await this.#player?.show(ms);
      this.#setMode("replay");
      this.node.scrollIntoView({ block: "nearest" });
    } catch (error) {
      toast(messageOf(error));
    }
  }

  async #replayAll() {
    await this.replayFrom(0);
    this.#player?.play();
  }

  /** @param {"live" | "replay"} mode */
  #setMode(mode) {
    this.node.dataset.mode = mode;
    this.#liveButton.setAttribute("aria-pressed", String(mode === "live"));
    this.#replayButton.setAttribute("aria-pressed", String(mode === "replay"));
    this.#marks.replaceChildren();
    if (mode === "live") this.#player?.unload();
    else this.#setZoomed(false);
  }

  /** @param {boolean} zoomed */
  #setZoomed(zoomed) {
    this.node.classList.toggle("zoomed", zoomed);
    this.#zoomButton.setAttribute("aria-pressed", String(zoomed));
    this.#live?.setZoomed(zoomed);
  }

  #update() {
    const { takeover, paused_because: trouble } = this.#model.status;
    const controlling = takeover?.yours ?? false;
    if (controlling && !this.node.classList.contains("controlling")) this.#setMode("live");
    this.node.classList.toggle("controlling", controlling);
    this.#live?.setControlling(controlling);
    if (takeover) setText(this.#caption, controlling ? "" : `${takeover.by} has control`);
    else if (trouble) setText(this.#caption, `Paused: ${trouble}`);
  }

  /** @param {LogEvent} event */
  #follow(event) {
    if (["takeover", "resume"].includes(event.type)) setText(this.#caption, "");
    if (event.type === "action") {
      setText(this.#caption, `${event.by}: ${describeAction(event)}`);
    }
    const fresh = this.#model.until(event.time) > -FRESH_MS;
    if (fresh && this.node.dataset.mode === "live") this.#mark(event);
  }

  /** @param {LogEvent} event */
  #mark(event) {
    // An empty last child lets the latest mark fade like the others.
    if (["page", "takeover"].includes(event.type)) this.#addMark(el("i"));
    if (event.type !== "action" || !event.ok || !MARKED_ACTIONS.includes(event.action.type)) return;
    const { width, height } = this.#model.status.screen;
    const mark = el("i", "mark");
    mark.style.left = `${(100 * event.x) / width}%`;
    mark.style.top = `${(100 * event.y) / height}%`;
    this.#addMark(mark);
  }

  /** @param {HTMLElement} mark */
  #addMark(mark) {
    this.#marks.append(mark);
    if (this.#marks.childElementCount > MAX_MARKS) this.#marks.firstElementChild?.remove();
  }
}
