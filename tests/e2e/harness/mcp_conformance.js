// Runs the official MCP conformance suite: mcp_conformance.js DAEMON_URL TOKEN ARGUMENT...
import { once } from "node:events";
import http from "node:http";
import { register } from "node:module";

const [daemon, token, ...rest] = process.argv.slice(2);

// The suite cannot be given a token, so this adds one and changes nothing else.
const relay = http.createServer((request, response) => {
  const headers = [...request.rawHeaders, "Authorization", `Bearer ${token}`];
  const onward = http.request(daemon + request.url, { method: request.method, headers });
  onward.on("response", (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers)));
  onward.on("error", () => response.destroy());
  request.pipe(onward);
});
await once(relay.listen(0, "127.0.0.1").unref(), "listening");

// It imports fs.globSync, which Node 20 lacks and the server scenarios do not use.
const source = (text) => `data:text/javascript,${encodeURIComponent(text)}`;
const fs = source("export * from 'node:fs'; export const globSync = undefined;");
register(
  source(`export const resolve = (name, context, next) =>
    name === "fs" && context.parentURL.includes("/conformance/dist/")
      ? { url: ${JSON.stringify(fs)}, shortCircuit: true } : next(name, context);`),
);

const url = `http://127.0.0.1:${relay.address().port}/mcp`;
process.argv.splice(2, Infinity, "server", "--url", url, ...rest);
await import("@modelcontextprotocol/conformance/dist/index.js");
