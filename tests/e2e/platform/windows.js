// Frames, windows, navigation, and what needs a user's gesture.

import {
  add, blobUrl, event, gesture, inFrame, message, outcome, page, posted, probe, until,
} from "./kit.js";

const HELLO = `<script>parent.postMessage(location.protocol, "*")</script>`;

async function inWindow(url, features) {
  await gesture();
  const child = open(url, "", features);
  const said = await posted(() => child);
  child.close();
  await until(() => child.closed && document.hasFocus());
  return said;
}

probe("frame.srcdoc", () => inFrame({ srcdoc: HELLO }));
probe("frame.blob", () => inFrame({ src: blobUrl(HELLO, "text/html") }));
probe("frame.data", () => inFrame({ src: `data:text/html,${HELLO}` }));
probe("frame.javascript", () => inFrame({ src: `javascript:${JSON.stringify(HELLO)}` }));
probe("frame.blankWithQuery", async () => {
  const frame = add("iframe", { src: page("") });
  await event(frame, "load");
  frame.src = "about:blank?query#part";
  await event(frame, "load");
  return frame.contentWindow.location.href;
});
probe("frame.pdf", async () => {
  const frame = add("iframe", { src: "/document.pdf" });
  await event(frame, "load");
  const type = frame.contentDocument?.contentType;
  frame.remove();
  return type;
});
probe("link.javascript", () => {
  add("a", { href: "javascript:postMessage('ran')" }).click();
  return posted(() => window);
});
probe("history", async () => {
  history.pushState("first", "");
  history.pushState("second", "");
  history.back();
  return (await event(window, "popstate")).state;
});
probe("window.tab", () => inWindow(page(`<script>opener.postMessage(toolbar.visible)</script>`)));
probe("window.popup", () => inWindow(page(`<script>opener.postMessage(toolbar.visible)</script>`),
  "width=520,height=300"));
probe("window.backForwardCache", async () => {
  const away = page("<body onload='setTimeout(() => history.back(), 100)'>");
  const told = message(new BroadcastChannel("cache"));
  await gesture();
  // A page that has an opener is never kept.
  open(page(`<script>onpageshow = ({ persisted }) => {
    if (history.state) return new BroadcastChannel("cache").postMessage(persisted) ?? close();
    history.replaceState(1, "");
    setTimeout(() => location = ${JSON.stringify(away)}, 100);
  }</script>`), "", "noopener");
  const kept = await told;
  await until(() => document.hasFocus());
  return kept;
});
probe("fullscreen", async () => {
  const before = innerHeight;
  await gesture();
  await document.documentElement.requestFullscreen();
  await until(() => innerHeight === screen.height);
  const size = [innerWidth, innerHeight];
  await document.exitFullscreen();
  await until(() => innerHeight === before);
  return size;
});
probe("pointerLock", async () => {
  await gesture();
  const result = await outcome(() => document.body.requestPointerLock());
  document.exitPointerLock();
  return result;
});
probe("wakeLock", () => outcome(async () => (await navigator.wakeLock.request()).release()));
probe("clipboard.write", async () => {
  await gesture();
  getSelection().selectAllChildren(add("p", { textContent: "copied" }));
  return [document.execCommand("copy"), await outcome(() => navigator.clipboard.writeText("a"))];
});
probe("payment", () => new PaymentRequest([{ supportedMethods: "secure" }],
  { total: { label: "", amount: { currency: "EUR", value: "1" } } }).canMakePayment());
probe("credentials.passkeys", () => PublicKeyCredential.getClientCapabilities());
probe("credentials.password", () =>
  navigator.credentials.get({ password: true, mediation: "silent" }));
