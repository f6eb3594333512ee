// Replay: the recording so far, with scrubbing, speed and skipping of idle time.

import { Activity } from "./activity.js";
import { button, el, fill, setText, toast } from "./dom.js";
import { clock, describeEvent } from "./words.js";

const SPEEDS = [0.5, 1, 2, 4, 8];
const MIN_SKIP_MS = 500;
const KEY_STEP_MS = 1000;
const TICKS = 200;

export class Player {
  video = el("video", { "aria-label": "The recording", playsinline: "" });
  /** @type {(event: LogEvent) => void} called for each event that playing passes */
  onPass = () => {};

  #activity = new Activity();
  #play = button("Play", () => this.#toggle(), "play");
  #scrubber = el("input", { type: "range", "aria-label": "Position", max: "0", step: "any" });
  #ticks = el("div", "ticks");
  #time = el("span", "mono quiet");
  #speed = el("select", { "aria-label": "Speed" },
    ...SPEEDS.map((speed) => el("option", { value: String(speed) }, `${speed}×`)));
  #skip = el("input", { type: "checkbox", checked: "" });
  #passedMs = 0;
  #frame = 0;
  #model;

  controls = el("div", "row player", this.#play, el("div", "scrubber", this.#ticks, this.#scrubber),
    this.#time, this.#speed, el("label", "row", this.#skip, "Skip idle"));

  /** @param {import("./model.js").Model} model */
  constructor(model) {
    this.#model = model;
    this.video.muted = true;
    this.#speed.value = "1";
    model.onEvent((event) => {
      this.#activity.add(event);
      this.#addTick(event);
    });
    model.signal.addEventListener("abort", () => this.unload());
    for (const type of ["play", "pause", "seeked", "durationchange"]) {
      this.video.addEventListener(type, () => this.#advance());
    }
    this.video.addEventListener("error", () => toast("This browser cannot play the recording."));
    this.#speed.addEventListener("change", () => {
      this.video.playbackRate = this.video.defaultPlaybackRate = Number(this.#speed.value);
    });
    this.#scrubber.addEventListener("input", () => this.#scrub(this.#scrubber.valueAsNumber));
    this.#scrubber.addEventListener("keydown", (event) => {
      const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (!direction) return;
      event.preventDefault();
      this.#scrub(this.#positionMs + direction * KEY_STEP_MS);
    });
  }

  get #positionMs() {
    return this.video.currentTime * 1000;
  }

  get #durationMs() {
    return Number.isFinite(this.video.duration) ? this.video.duration * 1000 : 0;
  }

  /**
   * Shows the moment `ms`, paused. Fetches the recording unless what is loaded reaches that far.
   * @param {number} ms
   */
  async show(ms) {
    if (!this.video.src || (ms > this.#durationMs && !this.#model.kept)) await this.#load();
    this.#scrub(ms);
  }

  async play() {
    // A pause or a new source interrupts the start, which is no failure.
    await this.video.play().catch(() => {});
  }

  unload() {
    URL.revokeObjectURL(this.video.src);
    this.video.removeAttribute("src");
    this.video.load();
  }

  async #load() {
    const url = await this.#model.api.blobUrl("/recording");
    URL.revokeObjectURL(this.video.src);
    this.video.src = url;
    await this.#next("loadedmetadata");
    if (this.video.duration === Infinity) {
      // A streamed WebM does not state its length. Seeking past its end makes the browser find it.
      this.video.currentTime = Number.MAX_SAFE_INTEGER;
      await this.#next("seeked");
    }
    fill(this.#ticks);
    for (const event of this.#model.events) this.#addTick(event);
  }

  /**
   * Waits for the video's next event of that type, or for its failure.
   * @param {string} type
   */
  #next(type) {
    return new Promise((resolve) => {
      this.video.addEventListener(type, resolve, { once: true });
      this.video.addEventListener("error", resolve, { once: true });
    });
  }

  /** @param {LogEvent} event */
  #addTick(event) {
    const tone = event.type === "action" ? "good" : describeEvent(event)?.tone;
    if (!tone || event.t_ms >= this.#durationMs) return;
    const left = `${Math.round((event.t_ms / this.#durationMs) * TICKS) * (100 / TICKS)}%`;
    const last = this.#ticks.lastElementChild;
    const drawn = last instanceof HTMLElement && last.style.left === left;
    if (drawn && last.dataset.tone === tone) return;
    this.#ticks.appendChild(el("i", { "data-tone": tone })).style.left = left;
  }

  #toggle() {
    if (!this.video.paused) return this.video.pause();
    if (this.#positionMs >= this.#durationMs - MIN_SKIP_MS) this.#seek(0);
    this.play();
  }

  /** @param {number} ms */
  #scrub(ms) {
    this.video.pause();
    this.#seek(ms);
  }

  /** @param {number} ms */
  #seek(ms) {
    this.#passedMs = Math.max(0, Math.min(ms, this.#durationMs));
    this.video.currentTime = this.#passedMs / 1000;
    this.#draw();
  }

  /** Runs on every frame of the page while playing: a still screen has no frames of its own. */
  #advance() {
    cancelAnimationFrame(this.#frame);
    this.#draw();
    if (this.video.paused) return;
    this.#frame = requestAnimationFrame(() => this.#advance());
    if (this.video.seeking) return;

    const now = this.#positionMs;
    for (const event of this.#model.events) {
      if (event.t_ms > this.#passedMs && event.t_ms <= now) this.onPass(event);
    }
    this.#passedMs = now;
    const next = Math.min(this.#activity.next(now), this.#durationMs);
    if (this.#skip.checked && next - now > MIN_SKIP_MS) this.#seek(next);
  }

  #draw() {
    const time = `${clock(this.#positionMs)} / ${clock(this.#durationMs)}`;
    setText(this.#play, this.video.paused ? "Play" : "Pause");
    setText(this.#time, time);
    this.#scrubber.max = String(this.#durationMs);
    this.#scrubber.valueAsNumber = this.#positionMs;
    this.#scrubber.setAttribute("aria-valuetext", time);
  }
}
