// @ts-check
// For ../bench.py: takes the packed folder and some modules, and prints each one's CPU time and its result's hash.

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const ROUNDS = 5;
const WARM_UP_SECONDS = 5;
const [packed, ...paths] = process.argv.slice(2);
/** @type {typeof import("./src/index.js")} */
const { optimize } = await import(pathToFileURL(`${packed}/index.js`).href);
const modules = paths.map((path) => readFileSync(path));

/** @param {Uint8Array} module */
function seconds(module) {
  const start = process.cpuUsage();
  optimize(module);
  const { user, system } = process.cpuUsage(start);
  return (user + system) / 1e6;
}

// The engine compiles a function in earnest only once it has run for a while.
for (let spent = 0; spent < WARM_UP_SECONDS; ) for (const module of modules) spent += seconds(module);
const hashes = modules.map((module) => createHash("sha256").update(optimize(module)).digest("hex"));
const rows = modules.map((module, index) => ({
  sha256: hashes[index],
  seconds: Math.min(...Array.from({ length: ROUNDS }, () => seconds(module))),
}));
console.log(JSON.stringify(rows));
