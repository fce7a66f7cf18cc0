// Importing the package loads spirel.wasm from beside it, so that every function can be synchronous.

import { start } from "./engine.js";

export * from "./calls.js";
export type { Binary } from "./engine.js";
export { type Diagnostic, SpirelError } from "./errors.js";

async function read(url: URL): Promise<BufferSource> {
  // Unlike an import, this does not trouble a browser's bundler.
  const files = url.protocol === "file:" ? globalThis.process?.getBuiltinModule("node:fs/promises") : undefined;
  if (files) return files.readFile(url);
  const response = await fetch(url);
  if (!response.ok) throw new Error(`cannot load ${url}: status ${response.status}`);
  return response.arrayBuffer();
}

await start(await read(new URL("./spirel.wasm", import.meta.url)));
