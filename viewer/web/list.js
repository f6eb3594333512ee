// The list of open sessions, with a thumbnail of each.

import { messageOf, sleep, statusOf } from "./api.js";
import { brand, el, fill, setText, showPage } from "./dom.js";
import { askForToken } from "./notice.js";
import { clock, count, describeState } from "./words.js";

const POLL_MS = 2000;
const THUMBNAIL_WIDTH = 560;

class Card {
  image = el("img", { alt: "" });
  title = el("h2");
  url = el("p", "mono");
  state = el("span", "pill");
  left = el("span", "mono");
  labels = el("p", "chips");

  /** @param {Status} status */
  constructor(status) {
    this.id = status.id;
    const path = `/view/${status.id}`;
    // A copied link only watches. A plain click keeps this tab's token.
    this.node = el("a", { class: "card", href: status.viewer_url ?? path },
      el("div", "thumbnail", this.image, this.state),
      this.title, this.url, this.labels,
      el("footer", {}, el("span", "mono", status.id), this.left));
    this.node.addEventListener("click", (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      sessionStorage.removeItem(path);
      location.assign(path);
    });
    const labels = Object.entries(status.labels ?? {});
    fill(this.labels, ...labels.map(([name, value]) => el("span", "chip", `${name}: ${value}`)));
  }

  /** @param {Status} status */
  update(status) {
    const [word, tone] = describeState(status);
    setText(this.state, word);
    this.state.dataset.tone = tone;
    setText(this.title, status.page?.title || "Desktop");
    setText(this.url, status.page?.url ?? "");
    const left = Date.parse(status.expires_at ?? "") - Date.parse(status.now ?? "");
    setText(this.left, Number.isNaN(left) ? "" : `${clock(left)} left`);
  }

  /** @param {import("./api.js").Api} api */
  async refreshThumbnail(api) {
    const box = this.node.getBoundingClientRect();
    if (document.hidden || box.bottom < 0 || box.top > innerHeight) return;
    // A paused or taken-over session gives no picture; the last one stays.
    const query = `format=jpeg&width=${THUMBNAIL_WIDTH}&passive=true`;
    await api.showIn(this.image, `/${this.id}/screenshot?${query}`).catch(() => {});
  }
}

/** @param {import("./api.js").Api} api */
export async function showList(api) {
  /** @type {Map<string, Card>} */
  const cards = new Map();
  const summary = el("span", { class: "quiet", role: "status" });
  const grid = el("div", "grid");
  const empty = el("div", { class: "empty", hidden: "" },
    el("h2", {}, "No desktop is open"),
    el("p", {}, "Open one with ", el("code", {}, "mayfly open https://example.com"), "."));
  showPage(el("header", "bar", brand()),
    el("main", "list", el("div", "row", el("h1", {}, "Sessions"), summary), grid, empty));

  /** @param {Status[]} sessions */
  function show(sessions) {
    for (const [id, card] of cards) {
      if (sessions.some((status) => status.id === id)) continue;
      URL.revokeObjectURL(card.image.src);
      card.node.remove();
      cards.delete(id);
    }
    for (const status of sessions) {
      const card = cards.get(status.id) ?? new Card(status);
      if (!cards.has(status.id)) grid.append(card.node);
      cards.set(status.id, card);
      card.update(status);
    }
    empty.hidden = sessions.length > 0;
    setText(summary, count(sessions.length, "open desktop"));
  }

  for (;; await sleep(POLL_MS)) {
    try {
      show((await api.get("")).sessions);
      for (const card of cards.values()) await card.refreshThumbnail(api);
    } catch (error) {
      if ([401, 403].includes(statusOf(error))) return askForToken(messageOf(error));
      setText(summary, "Reconnecting…");
    }
  }
}
