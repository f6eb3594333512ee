// Requests, as the page and its server see them.

import {
  add, event, gesture, message, otherSite, outcome, probe, served, sleep, until,
} from "./kit.js";

const ANYONE = { "Access-Control-Allow-Origin": "*" };
const received = async (path) => (await fetch(`/received?${path}`)).json();

probe("request.headers", async () => {
  await fetch("/headers", { credentials: "omit", referrer: "" });
  return { ...Object.fromEntries((await received("/headers"))[0]), Host: "" };
});
probe("request.otherSite", async () => [
  await outcome(() => fetch(otherSite + served(""))),
  await outcome(() => fetch(otherSite + served("", "text/plain", ANYONE)))]);
probe("request.cache", async () => {
  const url = served("", "text/plain", { "Cache-Control": "max-age=600" })
    .replace("echo", "cached");
  for (let i = 0; i < 2; i++) await (await fetch(url)).text();
  return (await received("/cached")).length;
});
probe("request.synchronous", () => {
  const request = new XMLHttpRequest();
  request.open("GET", served("waited"), false);
  request.send();
  return request.responseText;
});
probe("request.closedPort", () => outcome(() => fetch("//localhost:2/", { mode: "no-cors" })));
probe("request.dropped", () => fetch("/drop").then(({ status }) => status, ({ name }) => name));
probe("request.beacon", () => navigator.sendBeacon("/beacon", "sent")
  && until(async () => (await received("/beacon")).length));
probe("request.events", () =>
  message(new EventSource(served("data: one\n\n", "text/event-stream"))));
probe("request.webSocket", () => message(new WebSocket("/socket")));
probe("request.prefetch", async () => {
  const link = add("link", { rel: "prefetch", href: served("prefetched") });
  return (await Promise.race([event(link, "load"), event(link, "error")])).type;
});
probe("request.ping", async () => {
  await gesture();
  add("a", { href: "#pinged", ping: "/ping" }).click();
  return until(async () => (await received("/ping")).length);
});
probe("request.speculation", async () => {
  add("script", { type: "speculationrules", text: `{"prefetch": [{"urls": ["/next"]}]}` });
  await sleep(1000); // nothing says that the browser has decided against it
  return (await received("/next")).length;
});
probe("compression", () => new Response(new Blob(["squeezed"]).stream()
  .pipeThrough(new CompressionStream("gzip")).pipeThrough(new DecompressionStream("gzip"))).text());

probe("webrtc.offer", async () => {
  const peer = new RTCPeerConnection();
  peer.addTransceiver("video");
  peer.addTransceiver("audio");
  return [...new Set((await peer.createOffer()).sdp.match(/(?<=rtpmap:\d+ )\w+/g))].sort();
});
