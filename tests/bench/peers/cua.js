// Calls Cua's driver through its SDK. A line in names a tool, and a line out counts its pictures.
import { createInterface } from "node:readline";

import { CuaDriver } from "@trycua/cua-driver";

const driver = CuaDriver.create(undefined);
for await (const name of createInterface({ input: process.stdin })) {
  console.log((await driver.callTool(name, "{}")).images.length);
}
await driver.shutdown();
process.exit();
