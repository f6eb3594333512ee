// Workers, worklets and WebAssembly.

import { add, blobUrl, event, inFrame, message, otherSite, page, probe, served } from "./kit.js";

const ANSWER = "postMessage(6 * 7)";
// (module (func (export "add") (param i32 i32) (result i32) local.get 0 local.get 1 i32.add))
const ADDER = new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0, 1, 7, 1, 96, 2, 127, 127, 1, 127, 3, 2,
  1, 0, 7, 7, 1, 3, 97, 100, 100, 0, 0, 10, 9, 1, 7, 0, 32, 0, 32, 1, 106, 11]);
const ISOLATED = { "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Embedder-Policy": "require-corp" };
const quote = JSON.stringify;
const absolute = (path) => quote(location.origin + path);
const relay = (url) => `new Worker(${url}).onmessage = ({ data }) => parent.postMessage(data, "*")`;

probe("worker.classic", () => message(new Worker(served(ANSWER))));
probe("worker.blob", () => message(new Worker(blobUrl(ANSWER))));
probe("worker.data", () => message(new Worker(`data:text/javascript,${ANSWER}`)));
probe("worker.module", () => message(new Worker(
  served(`import answer from ${quote(served("export default 42"))}; postMessage(answer)`),
  { type: "module" })));
probe("worker.importScripts", () =>
  message(new Worker(blobUrl(`importScripts(${absolute(served(ANSWER))})`))));
probe("worker.nested", () => message(new Worker(
  served(`new Worker(${quote(served(ANSWER))}).onmessage = ({ data }) => postMessage(data)`))));
probe("worker.many", () =>
  Promise.all(Array.from({ length: 12 }, () => message(new Worker(blobUrl(ANSWER))))));
probe("worker.error", async () => (await event(new Worker(blobUrl("throw 7")), "error")).message);
probe("worker.fetch", () => message(new Worker(
  served(`fetch(${quote(served("fetched"))}).then((r) => r.text()).then(postMessage)`))));
probe("worker.environment", () => message(new Worker(served(`postMessage([navigator.languages,
  navigator.userAgent, navigator.onLine, (1234.5).toLocaleString(), new Date(0).getHours(),
  ...Object.getOwnPropertyNames(self).sort()])`))));
probe("worker.inFrame", () =>
  inFrame({ src: page(`<script>${relay(quote(served(ANSWER)))}</script>`) }));
probe("worker.inOtherSite", () =>
  inFrame({ src: otherSite + page(`<script>${relay(quote(served(ANSWER)))}</script>`) }));
probe("worker.inSandbox", () => inFrame({ sandbox: "allow-scripts",
  srcdoc: `<script>${relay(`URL.createObjectURL(new Blob([${quote(ANSWER)}]))`)}</script>` }));
probe("worker.shared", () => {
  const url = served("let count = 0; onconnect = ({ ports }) => ports[0].postMessage(++count)");
  return Promise.all([new SharedWorker(url), new SharedWorker(url)].map(({ port }) => {
    port.start();
    return message(port);
  }));
});

async function serviceWorker(script, scope, options) {
  const registration =
    await navigator.serviceWorker.register(served(script), { scope, ...options });
  const worker = registration.installing;
  while (worker.state !== "activated") await event(worker, "statechange");
  return registration;
}

probe("serviceWorker.fetch", async () => {
  await serviceWorker(`onfetch = (request) => request.respondWith(new Response(
    "<script>parent.postMessage('from the worker')</script>",
    { headers: { "Content-Type": "text/html" } }))`, "/offline/");
  return inFrame({ src: "/offline/page" });
});
probe("serviceWorker.module", async () => {
  const { active } = await serviceWorker(`onmessage = async ({ source }) =>
    source.postMessage(await (await fetch(${quote(served("fetched"))})).text())`,
  "/module/", { type: "module" });
  navigator.serviceWorker.startMessages();
  active.postMessage("");
  return message(navigator.serviceWorker);
});
probe("serviceWorker.sync", async () => {
  const heard = message(new BroadcastChannel("sync"));
  const { sync } = await serviceWorker(
    `onsync = ({ tag }) => new BroadcastChannel("sync").postMessage(tag)`, "/sync/");
  await sync.register("later");
  return heard;
});
probe("serviceWorker.inOtherSite", () => inFrame({ src: otherSite + page(`<script>
  navigator.serviceWorker.register(${quote(served(""))}).then(() => navigator.serviceWorker.ready)
    .then(({ active }) => !!active, (error) => error.name).then((r) => parent.postMessage(r, "*"))
  </script>`) }));

probe("worklet.audio", async () => {
  const context = new OfflineAudioContext(1, 128, 44100);
  await context.audioWorklet.addModule(served(`registerProcessor("half",
    class extends AudioWorkletProcessor { process(_, [[out]]) { out.fill(0.5); } })`));
  new AudioWorkletNode(context, "half").connect(context.destination);
  return (await context.startRendering()).getChannelData(0)[5];
});
probe("worklet.paint", async () => {
  await CSS.paintWorklet.addModule(served(`registerPaint("plain", class { paint() {} })`));
  return getComputedStyle(add("div", { style: "background: paint(plain)" })).backgroundImage;
});

probe("wasm.streaming", async () => (await WebAssembly.instantiateStreaming(new Response(ADDER,
  { headers: { "Content-Type": "application/wasm" } }))).instance.exports.add(40, 2));
probe("wasm.largeMemory", () => {
  const bytes = new Uint8Array(new WebAssembly.Memory({ initial: 32768 }).buffer);
  bytes[bytes.length - 1] = 1;
  return bytes.length;
});
probe("wasm.threads", () => {
  const worker = served(`onmessage = ({ data }) => {
    const cells = new Int32Array(data.buffer);
    Atomics.store(cells, 0, 42);
    Atomics.notify(cells, 0);
  }`, "text/javascript", ISOLATED);
  const script = `const memory = new WebAssembly.Memory({ initial: 1, maximum: 1, shared: true });
    const cells = new Int32Array(memory.buffer);
    Atomics.waitAsync(cells, 0, 0).value.then(() => parent.postMessage(
      [crossOriginIsolated, cells[0]]));
    new Worker(${quote(worker)}).postMessage(memory)`;
  return inFrame({ src: page(`<script>${script}</script>`,
    { "Document-Isolation-Policy": "isolate-and-require-corp" }) });
});
