// Node's part of servers.py. The arguments are its folder and three ports.
import { createHash } from "node:crypto";
import { readFile, readFileSync } from "node:fs";
import http from "node:http";
import http2 from "node:http2";
import https from "node:https";

const [folder, ...ports] = process.argv.slice(2);
const TYPES = { html: "text/html", txt: "text/plain", svg: "image/svg+xml" };

async function echo(request, response) {
  const hash = createHash("sha256");
  for await (const piece of request) hash.update(piece);
  const { cookie, "x-note": note, "content-type": type, "content-length": size } = request.headers;
  response.end(JSON.stringify([request.method, request.url, cookie, note, type, size,
    hash.digest("hex")]));
}

function answer(request, response) {
  const path = request.url.split("?")[0];
  if (path === "/app/cookies") {
    response.writeHead(200, { "set-cookie": ["a=1; Path=/app", "b=2; Path=/app; HttpOnly"] }).end();
  } else if (path === "/app/moved") {
    response.writeHead(307, { location: "/app/echo" }).end();
  } else if (path === "/app/empty") {
    response.writeHead(204).end();
  } else if (path === "/app/events") {
    response.writeHead(200, { "content-type": "text/event-stream" }).write("data: first\n\n");
  } else if (path.startsWith("/app/")) {
    echo(request, response).catch(() => response.destroy());
  } else {
    readFile(`${folder}/www${path}`, (error, data) => response
      .writeHead(error ? 404 : 200, { "content-type": TYPES[path.split(".").pop()] ?? "a/b" })
      .end(data));
  }
}

const pem = readFileSync(`${folder}/site.pem`);
const options = { key: pem, cert: pem, allowHTTP1: true, maxHeaderSize: 1 << 17 };
[http.createServer, https.createServer, http2.createSecureServer].forEach(
  (create, index) => create(options, answer).listen(Number(ports[index]), "127.0.0.1"));
