// What the probes share. A probe is a named function whose result is compared between browsers.
// Each member of an object that it returns counts as a result of its own.

export const probes = new Map();
export const options = new URLSearchParams(location.search);
export const otherSite = options.get("other");

export function probe(name, run) {
  probes.set(name, run);
}

export const event = (target, type) =>
  new Promise((resolve) => target.addEventListener(type, resolve, { once: true }));
export const message = async (target) => (await event(target, "message")).data;
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const blobUrl = (text, type = "text/javascript") =>
  URL.createObjectURL(new Blob([text], { type }));

// The test's server echoes the text, so a script or page can come from any origin.
export const served = (text, type = "text/javascript", more = {}) =>
  `/echo?${new URLSearchParams({ text, "Content-Type": type, ...more })}`;
export const page = (html, more) => served(`<!doctype html>${html}`, "text/html", more);

// For a call whose refusal is a result.
export async function outcome(call) {
  try {
    await call();
    return "ok";
  } catch (error) {
    return error.name ?? `code ${error.code}`;
  }
}

// As members, so that the docs can list one name without excusing the others.
export const setOf = (names) => Object.fromEntries(names.map((name) => [name, true]));

export async function until(condition) {
  while (!(await condition())) await sleep(20);
  return true;
}

export function add(tag, properties = {}) {
  return document.body.appendChild(Object.assign(document.createElement(tag), properties));
}

// The first message that a frame or window posts to this page.
export function posted(source) {
  return new Promise((resolve) =>
    addEventListener("message", (got) => got.source === source() && resolve(got.data)));
}

export function inFrame(properties) {
  const frame = add("iframe", properties);
  return posted(() => frame.contentWindow).finally(() => frame.remove());
}

// Resolves after a real click, which the test makes, so that what follows has a user's gesture.
export async function gesture() {
  const clicked = event(document, "click");
  await fetch("/click");
  await clicked;
}

export async function digest(data) {
  const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", data));
  return btoa(String.fromCharCode(...hash.slice(0, 12)));
}
