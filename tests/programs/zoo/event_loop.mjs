// Optimised code, timers, and work on the thread pool. See zoo.h for what it says.
import assert from "node:assert";
import console from "node:console";
import process from "node:process";
import readline from "node:readline";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import zlib from "node:zlib";

function work() {
  return JSON.stringify(Array.from({ length: 5000 }, (_, number) => ({ root: Math.sqrt(number) })));
}

function measure() {
  return Math.min(...Array.from({ length: 20 }, () => {
    const start = process.cpuUsage();
    work();
    const spent = process.cpuUsage(start);
    return 1000 * (spent.user + spent.system);
  }));
}

readline.createInterface({ input: process.stdin })
  .on("line", () => console.log(measure()))
  .on("close", () => process.exit(0));

const expected = work();
console.log("ready");
for (;;) {
  const packed = await promisify(zlib.deflate)(work());
  assert.equal((await promisify(zlib.inflate)(packed)).toString(), expected);
  await setTimeout(2);
}
