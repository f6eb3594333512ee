// What a page can keep.

import { event, inFrame, message, otherSite, page, probe, served } from "./kit.js";

probe("storage.web", () => [localStorage, sessionStorage].map((area) => {
  area.big = "x".repeat(4 << 20);
  const { length } = area.big;
  area.clear();
  return length;
}));
probe("storage.cookies", async () => {
  await fetch(served("", "text/plain", { "Set-Cookie": "server=1; SameSite=Strict" }));
  await cookieStore.set("script", "2");
  return document.cookie;
});
probe("storage.otherSite", () => inFrame({ src: otherSite + page(`<script>
  document.cookie = "plain=1; SameSite=None; Secure";
  document.cookie = "partitioned=1; SameSite=None; Secure; Partitioned";
  localStorage.kept = 1;
  document.hasStorageAccess().then((has) =>
    parent.postMessage([document.cookie, localStorage.kept, has], "*"))</script>`) }));
probe("storage.indexedDB", async () => {
  const opening = indexedDB.open("probe");
  opening.onupgradeneeded = () =>
    opening.result.createObjectStore("files").put(new Blob([new Uint8Array(3 << 20)]), "key");
  await event(opening, "success");
  const reading = opening.result.transaction("files").objectStore("files").get("key");
  await event(reading, "success");
  return (await reading.result.arrayBuffer()).byteLength;
});
probe("storage.caches", async () => {
  await (await caches.open("probe")).add(served("cached"));
  return (await caches.match(served("cached"))).text();
});
probe("storage.files", async () => {
  const root = await navigator.storage.getDirectory();
  const file = await root.getFileHandle("a", { create: true });
  await new Blob(["written"]).stream().pipeTo(await file.createWritable());
  await file.move("b");
  return (await (await root.getFileHandle("b")).getFile()).text();
});
probe("storage.syncFiles", () => message(new Worker(served(`
  const root = await navigator.storage.getDirectory();
  const file = await (await root.getFileHandle("c", { create: true })).createSyncAccessHandle();
  file.write(new Uint8Array(5), { at: 1000 });
  file.flush();
  postMessage(file.getSize())`), { type: "module" })));
probe("storage.legacyFiles", async () => {
  const system = await new Promise((...ends) => window.webkitRequestFileSystem(0, 1000, ...ends));
  return system.root.toURL().split(":")[0];
});
probe("storage.buckets", async () => (await navigator.storageBuckets.open("probe")).name);
probe("storage.quota", async () => (await navigator.storage.estimate()).quota > 100e6);
probe("storage.persist", () => navigator.storage.persist());
probe("storage.largeBlob", async () => {
  const blob = new Blob(Array(40).fill(new Uint8Array(1 << 20).fill(7)));
  return [...new Uint8Array(await blob.slice(-2).arrayBuffer())];
});
probe("locks", () => navigator.locks.request("probe", () =>
  navigator.locks.request("probe", { ifAvailable: true }, (lock) => lock === null)));
probe("broadcast", () => {
  const heard = message(new BroadcastChannel("probe"));
  new Worker(served(`new BroadcastChannel("probe").postMessage("heard")`));
  return heard;
});
