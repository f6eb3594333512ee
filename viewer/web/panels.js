// The tabs beside the screen, and the two that list facts: the network and the details.

import { button, el, facts, fill, save, setText, toast } from "./dom.js";
import { count, isBlock } from "./words.js";

/** @typedef {import("./model.js").Model} Model */
/** @typedef {{name: string, panel: HTMLElement, badge?: HTMLElement}} Tab */

/** A page can make up names without end, so each list of hosts stops here. */
const MAX_HOSTS = 500;

/** @param {Tab[]} list */
export function tabs(list) {
  const panels = list.map(({ name, panel }) => el("div",
    { role: "tabpanel", id: `panel-${name}`, "aria-label": name, tabindex: "0" }, panel));
  const buttons = list.map(({ name, badge }, index) => button(el("span", {}, name, badge),
    () => select(index), { role: "tab", "aria-controls": `panel-${name}` }));

  /** @param {number} chosen */
  function select(chosen) {
    buttons.forEach((tab, index) => {
      tab.setAttribute("aria-selected", String(index === chosen));
      tab.tabIndex = index === chosen ? 0 : -1;
      panels[index].hidden = index !== chosen;
    });
  }

  buttons.forEach((tab, index) => tab.addEventListener("keydown", (event) => {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction) return;
    const next = (index + direction + list.length) % list.length;
    select(next);
    buttons[next].focus();
  }));
  select(0);
  return el("section", "tabs", el("div", { role: "tablist" }, ...buttons), ...panels);
}

class HostList {
  /** @type {Map<string, {requests: number, node: HTMLElement}>} */
  hosts = new Map();

  /** @param {string} tone */
  constructor(tone) {
    this.node = el("ul", { class: "hosts", "data-tone": tone });
  }

  /**
   * @param {string} host
   * @param {number} requests how many more were seen
   */
  add(host, requests) {
    let row = this.hosts.get(host);
    if (!row) {
      if (this.hosts.size >= MAX_HOSTS) return;
      row = { requests: 0, node: el("span", "quiet") };
      this.hosts.set(host, row);
      this.node.append(el("li", {}, el("span", "mono", host), row.node));
    }
    row.requests += requests;
    if (row.requests) setText(row.node, count(row.requests, "request"));
  }
}

/**
 * @param {Model} model
 * @returns {Tab}
 */
export function networkPanel(model) {
  const [blocked, reached] = [new HostList("bad"), new HostList("good")];
  const badge = el("span", "badge");
  const rules = el("p", "mono");
  const showBadge = () => setText(badge, blocked.hosts.size ? `${blocked.hosts.size} blocked` : "");

  model.onEvent((event) => {
    if (!isBlock(event) && !(event.type === "request" && event.allowed)) return;
    (isBlock(event) ? blocked : reached).add(`${event.host}:${event.port}`, 1);
    showBadge();
  });
  model.onStatus(() => {
    for (const host of model.status.blocked ?? []) blocked.add(host, 0);
    showBadge();
    const { allow = [], deny = [] } = model.status.network ?? {};
    const lines = [...allow.map((rule) => `allow ${rule}`), ...deny.map((rule) => `deny ${rule}`)];
    setText(rules, lines.join("\n") || "Only the host that the session opened on");
  });
  const panel = el("div", "panel", el("h2", {}, "Blocked"), blocked.node,
    el("h2", {}, "Reached"), reached.node, el("h2", {}, "Rules"), rules);
  return { name: "Network", panel, badge };
}

/** @param {Model} model */
export function detailsPanel(model) {
  const { api, status } = model;
  const list = el("div");
  let shown = "";

  model.onStatus(() => {
    const { caller, grants, labels, screen, watchers, created_at: created } = model.status;
    /** @type {[string, string | undefined][]} */
    const rows = [
      ["Session", status.id],
      ["Opened", created && new Date(created).toLocaleString()],
      ["Screen", `${screen.width} × ${screen.height}`],
      ["Grants", grants?.join(", ") || "none"],
      ["Watching", watchers?.toString()],
      ["Your role", caller && [...new Set([caller.role, caller.name])].join(", ")],
      ...Object.entries(labels ?? {}),
    ];
    if (shown !== JSON.stringify(rows)) fill(list, facts(rows));
    shown = JSON.stringify(rows);
  });

  /**
   * @param {string} label
   * @param {string} path
   * @param {string} extension
   */
  const saveButton = (label, path, extension) => button(label, async () =>
    save(await (await api.send("GET", path)).blob(), `${status.id}.${extension}`));

  const link = status.viewer_url;
  return el("div", "panel", list, el("div", "row",
    saveButton("Save video", "/recording", "webm"),
    saveButton("Save log", "/events", "jsonl"),
    link && isSecureContext && button("Copy watch link", async () => {
      await navigator.clipboard.writeText(link);
      toast("Copied. That link only watches.");
    })));
}
