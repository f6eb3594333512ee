// Runs each probe in turn and reports its result, until one fails. `skip` in the address leaves
// out those whose names start so.

import { options, probes, sleep } from "./kit.js";
import "./environment.js";
import "./workers.js";
import "./storage.js";
import "./network.js";
import "./graphics.js";
import "./media.js";
import "./windows.js";
import "./permissions.js";

const report = (value) => fetch("/report", { method: "POST", body: JSON.stringify(value) });
const LIMIT_MS = 30000;

for (const [name, run] of probes) {
  if (options.getAll("skip").some((start) => name.startsWith(start))) continue;
  try {
    const silence = sleep(LIMIT_MS).then(() => Promise.reject(new Error("no answer")));
    await report({ name, value: (await Promise.race([run(), silence])) ?? null });
  } catch (error) {
    await report({ name, failure: String(error?.message ?? error) });
    break;
  }
}
await fetch("/done");
