// What a page learns about its browser without doing anything.

import { event, otherSite, inFrame, page, probe, setOf, sleep } from "./kit.js";

function namesOf(object) {
  const names = [];
  for (const name in object) names.push(name);
  return setOf(names);
}

// First, so that the others see whatever an agent's step leaves in the page.
probe("script.timerIds", async () => {
  const before = setTimeout(() => {});
  await fetch("/step");
  return setTimeout(() => {}) === before + 1 ? "consecutive" : "skipped";
});
probe("window.names", () => setOf(Object.getOwnPropertyNames(window)));
probe("window.members", () => setOf(Object.getOwnPropertyNames(window).flatMap((name) => {
  const prototype = /^[A-Z]/.test(name) && window[name]?.prototype;
  return prototype ? Object.getOwnPropertyNames(prototype).map((key) => `${name}.${key}`) : [];
})));
probe("window.chrome", () => namesOf(window.chrome));
probe("window.bars", () => [locationbar, menubar, statusbar, toolbar].map((bar) => bar.visible));
probe("window.width", () => [innerWidth, devicePixelRatio, visualViewport.scale]);
probe("window.native", () => [fetch, setTimeout, WebSocket, XMLHttpRequest.prototype.send, open,
  print, alert, console.log, Worker, addEventListener, history.pushState].map(String));
probe("window.withoutGesture", () => open("about:blank") === null);
probe("document.names", () => namesOf(document));
probe("document.state", () => [document.visibilityState, document.hasFocus(), isSecureContext]);
probe("document.features", () => document.featurePolicy.allowedFeatures().sort());
probe("navigator.names", () => namesOf(navigator));
for (const name of ["webdriver", "userAgent", "platform", "vendor", "language", "languages",
  "onLine", "cookieEnabled", "doNotTrack", "pdfViewerEnabled", "hardwareConcurrency",
  "deviceMemory", "maxTouchPoints"]) {
  probe(`navigator.${name}`, () => navigator[name]);
}
probe("navigator.plugins", () => [...navigator.plugins].map((plugin) => plugin.name));
probe("navigator.userAgentData", () => navigator.userAgentData.getHighEntropyValues(
  ["architecture", "bitness", "fullVersionList", "formFactors", "platformVersion"]));
probe("navigator.connection", () => navigator.connection.saveData);
probe("navigator.keyboard", async () => [...await navigator.keyboard.getLayoutMap()]
  .filter(([code]) => /^(Key|Digit)/.test(code)).sort());
probe("navigator.getBattery", async () => (await navigator.getBattery()).charging);
probe("navigator.getGamepads", () => navigator.getGamepads());
probe("screen", () => ["width", "height", "availWidth", "availHeight", "colorDepth", "isExtended"]
  .map((name) => screen[name]).concat(screen.orientation.type));

for (const query of ["prefers-color-scheme: dark", "prefers-reduced-motion: reduce",
  "prefers-reduced-transparency: reduce", "prefers-contrast: more", "forced-colors: active",
  "hover: hover", "pointer: fine", "color-gamut: srgb", "dynamic-range: high",
  "display-mode: browser", "update: fast"]) {
  probe(`css.${query.split(":")[0]}`, () => matchMedia(`(${query})`).matches);
}
probe("css.properties", () => [...getComputedStyle(document.body)]);
probe("css.scrollbar", () => innerWidth - document.documentElement.clientWidth);

probe("intl.defaults", () => new Intl.DateTimeFormat().resolvedOptions());
probe("intl.values", () => ["calendar", "collation", "currency", "timeZone", "numberingSystem"]
  .flatMap((kind) => Intl.supportedValuesOf(kind)));
probe("intl.formats", () => ["en-US", "de", "ja", "ar", "hi", "th"].map((locale) => [
  new Intl.DateTimeFormat(locale, { dateStyle: "full", timeZone: "Asia/Tokyo" }).format(0),
  new Intl.NumberFormat(locale, { style: "currency", currency: "EUR" }).format(1234567.8),
  new Intl.RelativeTimeFormat(locale).format(-2, "day"),
  ["ä", "z", "a"].sort(new Intl.Collator(locale).compare)]));
probe("intl.segmenter", () => [...new Intl.Segmenter("ja", { granularity: "word" })
  .segment("今日は図書館に行きます")].map((part) => part.segment));
probe("text.decoder", () => new TextDecoder("shift_jis").decode(new Uint8Array([0x82, 0xa0])));

probe("script.debugger", () => new Function("debugger; return 'not paused'")());
probe("script.console", async () => {
  let read = false;
  console.debug(Object.defineProperty(new Error(), "stack", { get: () => (read = true) }));
  await sleep(0);
  return read;
});
probe("script.stack", () => [Error.stackTraceLimit, typeof Error.prepareStackTrace]);
probe("script.errors", async () => {
  const caught = [event(window, "error"), event(window, "unhandledrejection")];
  setTimeout(() => JSON.parse("{"));
  Promise.reject(new RangeError());
  const [thrown, rejected] = await Promise.all(caught);
  return [thrown.error.name, rejected.reason.name];
});
probe("script.scheduling", () => Promise.all([
  scheduler.postTask(() => "task", { priority: "background" }),
  new Promise((resolve) => requestIdleCallback(() => resolve("idle"))),
  new Promise((resolve) => requestAnimationFrame(() => resolve("frame")))]));
probe("script.performance", () => PerformanceObserver.supportedEntryTypes);
probe("script.otherSite", () => inFrame({ src: otherSite + page(`<script>parent.postMessage(
  [navigator.webdriver, navigator.languages, navigator.onLine, Object.keys(document)], "*")
  </script>`) }));
probe("crypto", async () => {
  const { privateKey, publicKey } = await crypto.subtle.generateKey("Ed25519", false,
    ["sign", "verify"]);
  const data = crypto.getRandomValues(new Uint8Array(32));
  const signature = await crypto.subtle.sign("Ed25519", privateKey, data);
  return crypto.subtle.verify("Ed25519", publicKey, signature, data);
});
